package runner

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/sluice-fleet/sluice/internal/redact"
	"github.com/sluice-fleet/sluice/internal/runner/state"
)

// tofu runs OpenTofu in one folder. It does not use terraform-exec, which cannot give variables to `init` and `show`.
type tofu struct {
	dir     string
	secrets *redact.Values
	// variables are flags. Every command needs them: for modules' sources, for encryption, or because they are ephemeral.
	variables []string
	planFile  string
}

// run interrupts a command when ctx ends, so that it saves the state.
func (t *tofu) run(ctx context.Context, stdout io.Writer, env []string, command string, args ...string) error {
	program, err := exec.LookPath("tofu")
	if err != nil {
		return fmt.Errorf("the image in --runner-image must have tofu: %w", err)
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, slices.Concat([]string{command, "-no-color"}, t.variables, args)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = t.dir, stdout, &stderr
	// A log would have secrets in it, and the backend has only one workspace.
	cmd.Env = slices.Concat(os.Environ(), env, []string{"TF_IN_AUTOMATION=1", "TF_LOG=", "TF_LOG_CORE=", "TF_LOG_PROVIDER=", "TF_WORKSPACE="})
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, state.GracePeriod
	// A signal to the runner's group would be a second one, at which OpenTofu quits without saving.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("tofu %s: %w %s", command, err, strings.TrimSpace(stderr.String()))
	}
	return nil
}

func exitCode(err error) int {
	if exit, exited := errors.AsType[*exec.ExitError](err); exited {
		return exit.ExitCode()
	}
	return -1
}

func (t *tofu) stream() *stream { return &stream{log: os.Stdout, secrets: t.secrets} }

func (t *tofu) init(ctx context.Context, env []string, args ...string) error {
	output := t.stream()
	return output.explain(t.run(ctx, output, env, "init", append(args, "-json", "-input=false")...))
}

// plan reports whether there is anything to change.
func (t *tofu) plan(ctx context.Context, request state.Request) (bool, error) {
	const hasChanges = 2
	output := t.stream()
	err := t.run(ctx, output, nil, "plan", "-json", "-input=false", "-detailed-exitcode", "-out="+t.planFile,
		fmt.Sprint("-destroy=", request.Operation == state.Destroy), fmt.Sprint("-refresh=", !request.WithoutRefresh))
	if exitCode(err) == hasChanges {
		return true, nil
	}
	return false, output.explain(err)
}

func (t *tofu) readPlan(ctx context.Context) (*tfjson.Plan, error) {
	var output bytes.Buffer
	if err := t.run(ctx, &output, nil, "show", "-json", t.planFile); err != nil {
		return nil, err
	}
	plan := &tfjson.Plan{}
	plan.UseJSONNumber(true)
	return plan, json.Unmarshal(output.Bytes(), plan)
}

// planText has the values that OpenTofu does not know to be sensitive.
func (t *tofu) planText(ctx context.Context) (string, error) {
	var output strings.Builder
	err := t.run(ctx, &output, nil, "show", t.planFile)
	return output.String(), err
}

// apply carries out the plan. Its end is orderly if every create that began had its answer.
func (t *tofu) apply(ctx context.Context, onCreate createFunc) (orderly bool, err error) {
	output := t.stream()
	output.onCreate = onCreate
	err = t.run(ctx, output, nil, "apply", "-json", "-input=false", t.planFile)
	return err == nil || exitCode(err) == 1 && ctx.Err() == nil && !output.lostProvider, output.explain(err)
}

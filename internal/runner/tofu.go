package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"

	"github.com/hashicorp/terraform-exec/tfexec"
	tfjson "github.com/hashicorp/terraform-json"

	"github.com/sluice-fleet/sluice/internal/redact"
	"github.com/sluice-fleet/sluice/internal/runner/state"
)

// tofu runs OpenTofu in one folder. It uses terraform-exec, which interrupts a cancelled command.
// OpenTofu's own fork kills it, and so loses the state.
type tofu struct {
	cli      *tfexec.Terraform
	secrets  *redact.Values
	inputs   []tfexec.PlanOption
	planFile string
}

func newTofu(dir string, secrets *redact.Values) (*tofu, error) {
	program, err := exec.LookPath("tofu")
	if err != nil {
		return nil, fmt.Errorf("the image in --runner-image must have tofu: %w", err)
	}
	cli, err := tfexec.NewTerraform(dir, program)
	if err != nil {
		return nil, err
	}
	// The pod's grace period is the only limit.
	return &tofu{cli: cli, secrets: secrets}, cli.SetWaitDelay(0)
}

func (t *tofu) stream() *stream { return &stream{log: os.Stdout, secrets: t.secrets} }

func (t *tofu) init(ctx context.Context, options ...tfexec.InitOption) error {
	output := t.stream()
	return output.explain(t.cli.InitJSON(ctx, output, options...))
}

// plan reports whether there is anything to change.
func (t *tofu) plan(ctx context.Context, operation state.Operation) (bool, error) {
	output := t.stream()
	options := append([]tfexec.PlanOption{tfexec.Out(t.planFile), tfexec.Destroy(operation == state.Destroy)}, t.inputs...)
	changes, err := t.cli.PlanJSON(ctx, output, options...)
	return changes, output.explain(err)
}

func (t *tofu) readPlan(ctx context.Context) (*tfjson.Plan, error) {
	t.cli.SetStdout(io.Discard) // What follows has every secret in it.
	return t.cli.ShowPlanFile(ctx, t.planFile, tfexec.JSONNumber(true))
}

// apply carries out the plan. Its end is orderly if every create that began had its answer.
func (t *tofu) apply(ctx context.Context, onCreate createFunc) (orderly bool, err error) {
	output := t.stream()
	output.onCreate = onCreate
	err = t.cli.ApplyJSON(ctx, output, tfexec.DirOrPlan(t.planFile))
	exit, exited := errors.AsType[*exec.ExitError](err)
	return err == nil || exited && exit.ExitCode() == 1 && ctx.Err() == nil && !output.lostProvider, output.explain(err)
}

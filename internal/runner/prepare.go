package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/terraform-exec/tfexec"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/runner/state"
)

// Of several override files, the last by name wins.
const backendFile = "zzz_sluice_override.tf"

// prepare lays out the module and its inputs, and initializes it.
func (r *runner) prepare(ctx context.Context, backendAddress string) (*tofu, error) {
	if err := r.setEnvironment(); err != nil {
		return nil, err
	}
	inputs, err := r.writeInputs()
	if err != nil {
		return nil, err
	}
	dir, err := r.fetchModule(ctx)
	if err != nil {
		return nil, err
	}
	backend := fmt.Sprintf("terraform {\n  backend \"http\" {\n    address = %q\n  }\n}\n", backendAddress)
	if err := os.WriteFile(filepath.Join(dir, backendFile), []byte(backend), 0o600); err != nil {
		return nil, err
	}
	t, err := newTofu(dir, &r.secrets)
	if err != nil {
		return nil, err
	}
	t.inputs, t.planFile = inputs, filepath.Join(r.options.Dir, "plan")
	return t, t.init(ctx, tfexec.Reconfigure(true))
}

// setEnvironment changes this process's own, because tfexec would refuse TF_VAR_ names in any other.
func (r *runner) setEnvironment() (err error) {
	for _, entry := range os.Environ() {
		if entry, found := strings.CutPrefix(entry, state.SecretEnvPrefix); found {
			name, value, _ := strings.Cut(entry, "=")
			r.secrets.Add(value)
			err = errors.Join(err, os.Unsetenv(state.SecretEnvPrefix+name), os.Setenv(name, value))
		}
	}
	for name, value := range r.run.Config.Env {
		err = errors.Join(err, os.Setenv(name, value))
	}
	return err
}

func (r *runner) writeInputs() (inputs []tfexec.PlanOption, err error) {
	mounted := r.options.SecretVarFiles
	for i, file := range r.run.Config.VarFiles {
		content := []byte(file.Content)
		if file.Secret != nil {
			if len(mounted) == 0 {
				return nil, fmt.Errorf("Secret %s is not mounted", file.Secret.Name) //nolint:staticcheck // Secret is a kind.
			}
			if content, err = os.ReadFile(mounted[0]); err != nil {
				return nil, err
			}
			mounted = mounted[1:]
			r.secrets.Add(secretsIn(string(content))...)
		}
		path := filepath.Join(r.options.Dir, fmt.Sprintf("varFiles-%d.tfvars", i))
		if file.Format == infrav1.VarFileFormatJSON {
			path += ".json"
		}
		if err := os.WriteFile(path, content, 0o600); err != nil {
			return nil, err
		}
		inputs = append(inputs, tfexec.VarFile(path))
	}
	// Unlike a file, -var takes a string as it is, and a list or a map as HCL.
	for _, v := range r.run.Config.Vars {
		inputs = append(inputs, tfexec.Var(v.Key+"="+v.Value))
	}
	return inputs, nil
}

// fetchModule returns the folder to run in.
func (r *runner) fetchModule(ctx context.Context) (string, error) {
	config, dir := r.run.Config, filepath.Join(r.options.Dir, "module")
	if err := os.Mkdir(dir, 0o700); err != nil {
		return "", err
	}
	if config.Source == infrav1.ModuleSourceInline {
		return dir, os.WriteFile(filepath.Join(dir, "main.tf"), []byte(config.Module), 0o600)
	}
	t, err := newTofu(dir, &r.secrets)
	if err != nil {
		return "", err
	}
	if err := t.init(ctx, tfexec.FromModule(strings.TrimSpace(config.Module)), tfexec.Backend(false)); err != nil {
		return "", err
	}
	dir = filepath.Join(dir, config.Entrypoint)
	// A folder without code would be a plan to delete everything.
	for _, pattern := range []string{"*.tf", "*.tf.json", "*.tofu", "*.tofu.json"} {
		if files, _ := filepath.Glob(filepath.Join(dir, pattern)); len(files) > 0 {
			return dir, nil
		}
	}
	return "", fmt.Errorf("the module has no OpenTofu files at the entrypoint %q", config.Entrypoint)
}

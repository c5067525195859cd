package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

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
	t := &tofu{dir: filepath.Join(r.options.Dir, "module"), secrets: &r.secrets, planFile: filepath.Join(r.options.Dir, "plan")}
	gitDir := filepath.Join(r.options.Dir, "git")
	var err error
	t.variables, err = r.writeInputs()
	if err := errors.Join(err, r.writeFiles(), os.Mkdir(t.dir, 0o700), os.Mkdir(gitDir, 0o700)); err != nil {
		return nil, err
	}
	var git gitConfig
	if r.run.Operation == state.Destroy {
		git = r.pinCommits(ctx, gitDir, r.run.Config.Commits)
	} else if git, err = noteCheckouts(gitDir); err != nil {
		return nil, err
	}
	if err := r.fetchModule(ctx, t, git); err != nil {
		return nil, err
	}
	backend := fmt.Sprintf("terraform {\n  backend \"http\" {\n    address = %q\n  }\n}\n", backendAddress)
	if err := os.WriteFile(filepath.Join(t.dir, backendFile), []byte(backend), 0o600); err != nil {
		return nil, err
	}
	if err := t.init(ctx, git.env(), "-reconfigure"); err != nil || r.run.Operation == state.Destroy {
		return t, err
	}
	r.run.Config.Commits, err = notedCommits(gitDir)
	return t, err
}

// setEnvironment changes this process's own, which OpenTofu and git inherit.
func (r *runner) setEnvironment() (err error) {
	for _, entry := range os.Environ() {
		if entry, found := strings.CutPrefix(entry, state.SecretEnvPrefix); found {
			name, value, _ := strings.Cut(entry, "=")
			r.secrets.Add(secretsIn(value)...)
			err = errors.Join(err, os.Unsetenv(state.SecretEnvPrefix+name), os.Setenv(name, value))
		}
	}
	for name, value := range r.run.Config.Env {
		err = errors.Join(err, os.Setenv(name, value))
	}
	return err
}

// writeFiles copies the runner's files home, since a mounted one is readable by a group, which ssh may refuse.
func (r *runner) writeFiles() error {
	files := r.run.Config.Runner.Files
	if len(files) != len(r.options.HomeFiles) {
		return errors.New("the Secrets in runner.files are not mounted")
	}
	for i, file := range files {
		content, err := os.ReadFile(r.options.HomeFiles[i])
		path := filepath.Join(r.options.Dir, file.Path)
		if err := cmp.Or(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600)); err != nil {
			return fmt.Errorf("runner.files: %w", err)
		}
		r.secrets.Add(secretsIn(string(content))...)
	}
	return nil
}

// writeInputs returns the flags that give OpenTofu the variables.
func (r *runner) writeInputs() (inputs []string, err error) {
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
		inputs = append(inputs, "-var-file="+path)
	}
	// Unlike a file, -var takes a string as it is, and a list or a map as HCL.
	for _, v := range r.run.Config.Vars {
		inputs = append(inputs, "-var="+v.Key+"="+v.Value)
	}
	return inputs, nil
}

// fetchModule fills t's folder, and moves t to the entrypoint.
func (r *runner) fetchModule(ctx context.Context, t *tofu, git gitConfig) error {
	config := r.run.Config
	if config.Source == infrav1.ModuleSourceInline {
		return os.WriteFile(filepath.Join(t.dir, "main.tf"), []byte(config.Module), 0o600)
	}
	if err := t.init(ctx, git.env(), "-from-module="+strings.TrimSpace(config.Module), "-backend=false"); err != nil {
		return err
	}
	t.dir = filepath.Join(t.dir, config.Entrypoint)
	// A folder without code would be a plan to delete everything.
	for _, pattern := range []string{"*.tf", "*.tf.json", "*.tofu", "*.tofu.json"} {
		if files, _ := filepath.Glob(filepath.Join(t.dir, pattern)); len(files) > 0 {
			return nil
		}
	}
	return fmt.Errorf("the module has no OpenTofu files at the entrypoint %q", config.Entrypoint)
}

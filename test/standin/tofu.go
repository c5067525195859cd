package standin

import (
	"os"
	"path/filepath"

	"github.com/sluice-fleet/sluice/test/controlplane"
	"github.com/sluice-fleet/sluice/test/subprocess"
)

// provideTofu returns the environment that stands for the runner's image. Without a tofu, the
// runner says so itself.
func (p *pod) provideTofu() (env []string, cleanUp func(), err error) {
	env = []string{"AWS_EC2_METADATA_DISABLED=true", "CHECKPOINT_DISABLE=1"}
	if config := filepath.Join(controlplane.OpenTofu(), "tofurc"); exists(config) {
		env = append(env, "TF_CLI_CONFIG_FILE="+config)
	}
	tofu, err := controlplane.Tofu()
	if err != nil {
		return env, func() {}, nil //nolint:nilerr // See above.
	}
	// The runner gives tofu a process group of its own, which would outlive a killed pod.
	supervisor, err := subprocess.NewSupervisor(p.dir)
	if err != nil {
		return nil, nil, err
	}
	cleanUp = func() { _ = supervisor.Close() }
	if tofu, err = supervisor.Wrap(tofu); err != nil {
		cleanUp()
		return nil, nil, err
	}
	return append(env, "PATH="+filepath.Dir(tofu)+":"+os.Getenv("PATH")), cleanUp, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

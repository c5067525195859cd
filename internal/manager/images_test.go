package manager

import "testing"

func TestRunnerImageOf(t *testing.T) {
	for image, want := range map[string]string{
		"sluice":                       "sluice-runner",
		"localhost:5000/sluice":        "localhost:5000/sluice-runner",
		"localhost:5000/a/sluice:v1":   "localhost:5000/a/sluice-runner:v1",
		"example.com/sluice@sha256:ab": "",
		"sluice:v1@sha256:ab":          "",
	} {
		if got := runnerImageOf(image); got != want {
			t.Errorf("runnerImageOf(%q) = %q, want %q", image, got, want)
		}
	}
}

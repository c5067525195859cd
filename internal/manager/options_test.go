package manager_test

import (
	"flag"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"

	"github.com/sluice-fleet/sluice/internal/manager"
)

func TestWrongFlagsAreNamedBeforeAnythingStarts(t *testing.T) {
	for named, args := range map[string][]string{
		"--controllers":        {"--controllers=updaterun,synctargets"},
		"--syncer-image":       {},
		"--own-pod":            {"--own-pod=sluice-manager"},
		"--metrics-cert-dir":   {"--syncer-image=sluice", "--metrics-cert-dir=" + t.TempDir()},
		"--heartbeat-interval": {"--syncer-image=sluice", "--heartbeat-interval=0s"},
	} {
		t.Run(named, func(t *testing.T) {
			g := NewWithT(t)
			var options manager.Options
			flags := flag.NewFlagSet("manager", flag.ContinueOnError)
			options.BindFlags(flags)
			g.Expect(flags.Parse(args)).To(Succeed())
			err := manager.Run(t.Context(), &rest.Config{Host: "https://127.0.0.1:1"}, options, manager.Dependencies{})
			g.Expect(err).To(MatchError(ContainSubstring(named)))
		})
	}
}

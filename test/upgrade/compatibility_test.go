//go:build upgrade

package upgrade_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("The public names", func() {
	for _, release := range releases() {
		It("of release "+release.image()+" all still exist", func(ctx context.Context) {
			Expect(breakingChanges(ctx, release, checkout)).To(BeEmpty())
		})
	}

	It("are reported when they are gone", func(ctx context.Context) {
		broken := build(GinkgoT().TempDir())
		cp := exec.CommandContext(ctx, "cp", "-R", "api", "config", "hack", "internal", "Makefile", "go.mod", "go.sum", string(broken))
		cp.Dir = string(checkout)
		Expect(cp.CombinedOutput()).To(BeEmpty())
		replace := func(file, old, with string) {
			GinkgoHelper()
			text, err := os.ReadFile(broken.path(file))
			Expect(string(text), err).To(ContainSubstring(old))
			Expect(os.WriteFile(broken.path(file), []byte(strings.ReplaceAll(string(text), old, with)), 0o600)).To(Succeed())
		}
		replace("config/crd/bases/fleet.sluice.dev_updateruns.yaml", " started:", " running:")
		replace("config/crd/bases/fleet.sluice.dev_updateruns.yaml", " - placementName\n", " - strategyName\n")
		replace("api/fleet/v1alpha1/updaterun_conditions.go", `"Superseded"`, `"Replaced"`)
		replace("api/fleet/v1alpha1/metadata.go", "RunLabel", "UpdateRunLabel")
		replace("internal/controller/updaterun/metrics.go", "sluice_updaterun_stops_total", "sluice_updaterun_pauses_total")
		replace("internal/rollout/compare.go", `"StageStarted"`, `"StageBegun"`)
		replace("Makefile", "\nverify:", "\ncheck:")
		// These stand in for programs that lack a flag.
		Expect(os.Mkdir(broken.path("bin"), 0o700)).To(Succeed())
		for program, flag := range map[string]string{"manager": "-watch-filter", "kubectl-sluice": "--take-over"} {
			script := fmt.Sprintf("#!/bin/sh\n'%s' \"$@\" 2>&1 | sed '/^ *%s/d'\n", checkout.path("bin", program), flag)
			Expect(os.WriteFile(broken.path("bin", program), []byte(script), 0o700)).To(Succeed())
		}

		Expect(breakingChanges(ctx, checkout, broken)).To(ConsistOf(
			"field UpdateRun/v1alpha1.spec.started (boolean)",
			"newly required UpdateRun/v1alpha1.spec.strategyName",
			ContainSubstring("ReasonSuperseded: value changed"),
			ContainSubstring("RunLabel: removed"),
			"metric sluice_updaterun_stops_total",
			"Event reason StageStarted",
			"make verify",
			"flag manager --watch-filter",
			"flag kubectl sluice start --take-over",
		))
	})
})

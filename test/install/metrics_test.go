package install_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/common/expfmt"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	. "github.com/sluice-fleet/sluice/test/harness"
)

var _ = Describe("The series behind the alerts", func() {
	// series returns a function for Eventually that lists those of the spec's namespace.
	series := func(mgr *Manager) func() ([]string, error) {
		return func() (lines []string, err error) {
			families, err := mgr.Registry.Gather()
			var text strings.Builder
			for _, family := range families {
				Expect(expfmt.MetricFamilyToText(&text, family)).Error().NotTo(HaveOccurred())
			}
			for line := range strings.Lines(text.String()) {
				if own := fmt.Sprintf("namespace=%q,", ns.Name); strings.Contains(line, own) {
					lines = append(lines, strings.Replace(strings.TrimSpace(line), own, "", 1))
				}
			}
			return lines, err
		}
	}

	It("say what is wrong, and go with their objects", func() {
		mgr := StartManager(hub, "--controllers=synctarget,updaterun", "--syncer-image=sluice")
		target := &fleetv1.SyncTarget{ObjectMeta: ns.Meta("edge")}
		run := &fleetv1.UpdateRun{ObjectMeta: ns.Meta("one"), Spec: fleetv1.UpdateRunSpec{PlacementName: "shop"}}
		ns.Create(ctx, target, run)
		for _, name := range []string{"a", "b"} {
			delivery := &fleetv1.Delivery{ObjectMeta: ns.Meta(name), Spec: fleetv1.DeliverySpec{PlacementName: "shop", TargetName: name}}
			delivery.Spec.ResourceSnapshotIndex = 1
			ns.Create(ctx, delivery)
			report := conditions.For(&delivery.Status.Conditions, delivery.Generation, delivery.CreationTimestamp.Time)
			report.Set(fleetv1.DeliveryConditionApplied, conditions.False(fleetv1.ReasonApplyFailed, "refused"))
			report.Set(fleetv1.DeliveryConditionReady, conditions.False(fleetv1.ReasonApplyFailed, "refused"))
			Expect(hub.Client.Status().Update(ctx, delivery)).To(Succeed())
		}
		Eventually(series(mgr)).Should(ContainElements(
			`sluice_synctarget_ready{name="edge",reason="DeploymentNotReady"} 0`,
			`sluice_updaterun_waiting{name="one",placement="shop",reason="PlacementNotFound"} 1`,
			`sluice_deliveries{applied="False",placement="shop",reason="ApplyFailed"} 2`))

		ns.Kubectl(ctx, "delete", "synctargets,updateruns,deliveries", "--all")
		Eventually(series(mgr)).ShouldNot(ContainElement(MatchRegexp("_ready|_waiting|_deliveries")))
	})

	It("leave out the kinds that no controller watches", func() {
		mgr := StartManager(hub, "--controllers=synctarget", "--syncer-image=sluice")
		ns.Create(ctx, &fleetv1.SyncTarget{ObjectMeta: ns.Meta("edge")}, &fleetv1.UpdateRun{ObjectMeta: ns.Meta("one"), Spec: fleetv1.UpdateRunSpec{PlacementName: "shop"}})
		Eventually(series(mgr)).Should(ConsistOf(HavePrefix("sluice_synctarget_ready")))
	})
})

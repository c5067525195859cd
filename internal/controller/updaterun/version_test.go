package updaterun_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	. "github.com/sluice-fleet/sluice/test/harness"
)

var _ = It("keeps a run with a version Pending until its Placement has that version", func() {
	givenFleet(1, "a")
	ns.Patch(ctx, placement(), `{"spec":{"version":"v1"}}`)
	before := run("one").initialize().get()

	two := run("two").object()
	two.Spec.Version, two.Spec.Started = "v2", new(true)
	ns.Create(ctx, two)
	run("two").stays(fleetv1.RunPending)
	Expect(run("two").get()).To(HaveCondition(initialized, "False", fleetv1.ReasonWaitingForVersion, `"v2"`, `"v1"`))
	Expect(deliveries()).To(BeEmpty())

	ns.Patch(ctx, placement(), fmt.Sprintf(`{"spec":{"version":"v2","sources":[{"inline":%q}]}}`, release("v2")))
	Expect(run("two").delivered("a").Spec.ResourceSnapshotDigest).NotTo(Equal(before.Status.ResourceSnapshotDigestUsed))
})

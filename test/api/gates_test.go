package api_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	. "github.com/sluice-fleet/sluice/test/harness"
)

var _ = DescribeTable("A wrong gate or budget is refused, by the field's name", func(spec, field string) {
	Expect(apply("UpdateStrategy", "wrong", spec)).To(MatchError(ContainSubstring(field)))
},
	func(spec, _ string) string { return spec },
	Entry(nil, stage("maxFailures: -1"), "stages[0].maxFailures"),
	Entry(nil, stage("maxFailures: 101%"), "stages[0].maxFailures"),
	Entry(nil, stage("maxFailures: -5%"), "stages[0].maxFailures"),
	Entry(nil, stage("maxFailures: 99999999999"), "stages[0].maxFailures"),
	Entry(nil, stage("afterStageTasks: [{type: TimedWait}]"), "afterStageTasks[0].waitTime"),
	Entry(nil, stage("afterStageTasks: [{type: TimedWait, waitTime: 0s}]"), "afterStageTasks[0].waitTime"),
	Entry(nil, stage("afterStageTasks: [{type: TimedWait, waitTime: -1m}]"), "afterStageTasks[0].waitTime"),
	Entry(nil, stage("beforeStageTasks: [{type: TimedWait, waitTime: soon}]"), "beforeStageTasks[0].waitTime"),
	Entry(nil, stage("beforeStageTasks: [{type: TimedWait, waitTime: 99999999999h}]"), "beforeStageTasks[0].waitTime"),
	Entry(nil, stage("afterStageTasks: [{type: Approval, waitTime: 1m}]"), "afterStageTasks[0].waitTime"),
	Entry(nil, stage("afterStageTasks: [{type: Approval}, {type: Approval}]"), "afterStageTasks"),
	Entry(nil, stage("afterStageTasks: [{type: Webhook}]"), "afterStageTasks[0].type"),
	Entry(nil, stage("")+", onFailure: Retry", "spec.onFailure"),
)

var _ = Describe("A strategy", func() {
	It("halts on the first failure, and asks before it removes anything, unless told otherwise", func() {
		Expect(apply("UpdateStrategy", "bare", stage(""))).To(Succeed())
		spec := Get[fleetv1.UpdateStrategy](ns, "bare").Spec
		Expect(spec.OnFailure).To(Equal(fleetv1.FailurePolicyHalt))
		Expect(spec.Stages[0].MaxFailures.String()).To(Equal("0"))
		Expect(spec.DeletionStage.RequireApproval).To(HaveValue(BeTrue()))
	})
})

var _ = Describe("A decision", func() {
	It("is written once, and its gate never changes", func() {
		const gate = "runName: one, runUID: u, stageName: canary, side: After"
		Expect(apply("ApprovalRequest", "ask", gate)).To(Succeed())
		Expect(apply("ApprovalRequest", "ask", "runName: one, runUID: u, stageName: prod, side: After")).To(MatchError(ContainSubstring("stageName")))
		Expect(apply("ApprovalRequest", "ask", gate+", decision: Maybe")).To(MatchError(ContainSubstring("spec.decision")))
		Expect(apply("ApprovalRequest", "ask", gate+", decision: Rejected")).To(Succeed())
		Expect(apply("ApprovalRequest", "ask", gate+", decision: Approved")).To(MatchError(ContainSubstring("spec.decision")))
		Expect(apply("ApprovalRequest", "ask", gate)).To(MatchError(ContainSubstring("spec.decision")))
	})
})

// One object that does not decode would stop a controller from listing its whole kind.
var _ = Describe("A value that Go could not decode", func() {
	It("is refused in a spec", func() {
		Expect(apply("UpdateRun", "wide", "placementName: shop, resourceSnapshotIndex: 99999999999")).To(
			MatchError(ContainSubstring("spec.resourceSnapshotIndex")))
	})

	It("is refused in a status that was edited or restored", func() {
		Expect(apply("UpdateRun", "edited", "placementName: shop")).To(Succeed())
		setTime := func(value string) error {
			_, err := hub.Kubectl(ctx, "", "--namespace", ns.Name, "patch", "updaterun", "edited", "--subresource=status", "--type=merge",
				"--patch", fmt.Sprintf(`{"status":{"initializedTime":%q}}`, value))
			return err
		}
		Expect(setTime("2026-01-01T12:00:00Z")).To(MatchError(ContainSubstring("status.initializedTime")))
		Expect(setTime("2026-01-01T12:00:00.000000Z")).To(Succeed())
	})
})

package api_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

const (
	barePlacement = "targetSelector: {}, sources: [{inline: x}], "
	bareDelivery  = "placementName: shop, targetName: edge, resourceSnapshotIndex: 1, "
)

var _ = DescribeTable("What varies by cluster is checked", func(kind, right, wrong, field string) {
	Expect(apply(kind, "right", right)).To(Succeed())
	Expect(apply(kind, "wrong", wrong)).To(MatchError(ContainSubstring(field)))
},
	func(kind, _, _, field string) string { return kind + " " + field },
	Entry(nil, "SyncTarget", "vars: {db.host-1_a: x}", "vars: {'a}': x}", "spec.vars"),
	Entry(nil, "Placement", barePlacement+"overrides: [{targetSelector: {}, patches: [{patch: x}]}]",
		barePlacement+"overrides: [{patches: [{patch: x}]}]", "overrides[0].targetSelector"),
	Entry(nil, "Placement", barePlacement+"healthRules: [{kind: Service, healthy: x}, {group: a.io, kind: Service, healthy: x}]",
		barePlacement+"healthRules: [{group: a.io/v1, kind: Service, healthy: x}]", "healthRules[0].group"),
	Entry(nil, "Delivery", bareDelivery+"overrides: [0]", bareDelivery+"overrides: [99999999999]", "spec.overrides[0]"),
	Entry(nil, "Delivery", bareDelivery+"applyDeadline: '2030-01-01T00:00:00.000000Z'", bareDelivery+"applyDeadline: '2030-01-01T00:00:00Z'", "spec.applyDeadline"),
)

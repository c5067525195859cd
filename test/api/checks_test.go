package api_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func metric(server, query string) string {
	return stage("afterStageTasks: [{type: Metric, metric: {" + server + ", queries: [{name: q, query: up, " + query + "}]}}]")
}

const thanos = "address: 'https://thanos.example.com'"

var _ = DescribeTable("A wrong check, window or Notifier is refused, with the cause", func(kind, spec, cause string) {
	Expect(apply(kind, "wrong", spec)).To(MatchError(ContainSubstring(cause)))
},
	func(kind, spec, _ string) string { return kind + " with " + spec },
	Entry(nil, "UpdateStrategy", stage("afterStageTasks: [{type: Metric}]"), "afterStageTasks[0].metric"),
	Entry(nil, "UpdateStrategy", stage("afterStageTasks: [{type: Job}]"), "afterStageTasks[0].job"),
	Entry(nil, "UpdateStrategy", metric(thanos, ""), "needs a threshold"),
	Entry(nil, "UpdateStrategy", metric(thanos, "max: 1%"), "queries[0].max"),
	Entry(nil, "UpdateStrategy", metric(thanos, "max: 'NaN'"), "queries[0].max"),
	Entry(nil, "UpdateStrategy", metric(thanos, "min: '10', max: '9'"), "must not be above max"),
	Entry(nil, "UpdateStrategy", metric(thanos+", interval: 0s", "max: '1'"), "metric.interval"),
	Entry(nil, "UpdateStrategy", metric("duration: 1m", "max: '1'"), "exactly one of service and address"),
	Entry(nil, "UpdateStrategy", metric("address: 'https://me:password@example.com'", "max: '1'"), "without a password"),
	Entry(nil, "UpdateStrategy", metric("service: {namespace: a, name: b, path: /../../secrets}", "max: '1'"), "service.path"),
	Entry(nil, "UpdateWindow", "allow: [{start: '22:00', end: '04:00'}]", "spec.targetSelector"),
	Entry(nil, "UpdateWindow", "targetSelector: {}, allow: [{start: '22:00', end: '22:00'}]", "must differ from start"),
	Entry(nil, "UpdateWindow", "targetSelector: {}, allow: [{start: '9:00', end: '17:00'}]", "two digits"),
	Entry(nil, "UpdateWindow", "targetSelector: {}, allow: [{days: [Monday], start: '09:00', end: '17:00'}]", "days[0]"),
	Entry(nil, "UpdateWindow", "targetSelector: {}, freezes: [{from: '2027-01-04T00:00:00Z', until: '2026-12-20T00:00:00Z'}]", "must be later than from"),
	Entry(nil, "UpdateWindow", "targetSelector: {}, freezes: [{from: '2027-01-04T00:00:00Z', until: '2027-01-04T01:00:00+02:00'}]", "must be later than from"),
	Entry(nil, "UpdateWindow", "targetSelector: {}, freezes: [{from: '2026-12-20', until: '2027-01-04'}]", "freezes[0].from"),
	Entry(nil, "Notifier", "secretRef: {name: chat}, format: Teams", "spec.format"),
	Entry(nil, "Notifier", "secretRef: {name: chat}, format: Slack, events: [Failed]", "spec.events[0]"),
)

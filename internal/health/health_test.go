package health_test

import (
	"runtime"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/health"
	"github.com/sluice-fleet/sluice/test/race"
)

const (
	good = fleetv1.ReasonHealthy
	slow = fleetv1.ReasonObjectInProgress
	bad  = fleetv1.ReasonObjectFailed
)

func parse(g Gomega, fields string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	g.Expect(yaml.Unmarshal([]byte("{apiVersion: "+fields+"}"), object)).To(Succeed())
	return object
}

func TestAssess(t *testing.T) {
	const deleted = "metadata: {deletionTimestamp: '2030-01-01T00:00:00Z'}"
	for fields, want := range map[string]conditions.Reason{
		"example.com/v1, kind: Widget": good,
		"example.com/v1, kind: Widget, status: {conditions: [{type: Ready, status: 'False'}]}":                    slow,
		"example.com/v1, kind: Widget, status: {conditions: [{type: Stalled, status: 'True'}]}":                   bad,
		"example.com/v1, kind: Widget, status: {conditions: 7}":                                                   slow,
		"apiregistration.k8s.io/v1, kind: APIService, status: {conditions: [{type: Available, status: 'False'}]}": good,
		"batch/v1, kind: Job, status: {active: 1, startTime: '2030-01-01T00:00:00Z'}":                             slow,
		"batch/v1, kind: Job, " + deleted + ", status: {conditions: [{type: Complete, status: 'True'}]}":          good,
		"batch/v1, kind: Job, status: {conditions: [{type: Failed, status: 'True'}]}":                             bad,
		"batch/v1, kind: Job, spec: {suspend: true}":                                                              health.ReasonSuspended,
		"batch/v1, kind: Job, spec: {suspend: true}, status: {conditions: [{type: Failed, status: 'True'}]}":      bad,
		"v1, kind: Pod, status: {phase: Failed}":                                                                  bad,
		"v1, kind: ConfigMap, " + deleted:                                                                         slow,
	} {
		g := NewWithT(t)
		g.Expect(health.Assess(parse(g, fields)).Reason).To(Equal(want), fields)
	}
}

func TestAStatefulSetThatIsUpdatedByHandNeedsItsPods(t *testing.T) {
	for status, want := range map[string]conditions.Reason{
		"{}": slow,
		"{observedGeneration: 2, replicas: 3, readyReplicas: 2}":                     slow,
		"{observedGeneration: 1, replicas: 3, readyReplicas: 3}":                     slow,
		"{observedGeneration: 2, replicas: 3, readyReplicas: 3, updatedReplicas: 0}": good,
	} {
		g := NewWithT(t)
		object := parse(g, "apps/v1, kind: StatefulSet, metadata: {generation: 2}, spec: {replicas: 3, updateStrategy: {type: OnDelete}}, status: "+status)
		g.Expect(health.Assess(object).Reason).To(Equal(want), status)
	}
}

func TestAReadyConditionAboutAnEarlierGenerationDoesNotCount(t *testing.T) {
	rules, err := health.Compile([]fleetv1.HealthRule{{Kind: "Widget", Healthy: "self.status.conditions[0].status == 'True'"}})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	for status, want := range map[string]conditions.Reason{
		"conditions: [{type: Ready, status: 'True', observedGeneration: 1}]":                        slow,
		"conditions: [{type: Ready, status: 'True', observedGeneration: 2}]":                        good,
		"conditions: [{type: Ready, status: 'True'}]":                                               good,
		"conditions: [{type: Ready, status: 'True'}], observedGeneration: 1":                        slow,
		"conditions: [{type: Ready, status: 'True', observedGeneration: 1}], observedGeneration: 2": good,
		"conditions: [{type: Ready, status: 'True'}], observedGeneration: '1'":                      slow,
		"conditions: [{type: Ready, status: 'True'}], observedGeneration: '2'":                      good,
		"conditions: [{type: Ready, status: 'True'}], observedGeneration: 5c7d8f":                   good,
		"conditions: [{type: Created, status: 'True', observedGeneration: 1}]":                      good,
	} {
		g := NewWithT(t)
		object := parse(g, "example.com/v1, kind: Widget, metadata: {generation: 2}, status: {"+status+"}")
		g.Expect(health.Assess(object).Reason).To(Equal(want), status)
		g.Expect(rules[schema.GroupKind{Kind: "Widget"}].Assess(object).Reason).To(Equal(want), "by a rule: "+status)
	}
}

func TestARuleThatCannotBeEvaluatedNeverHolds(t *testing.T) {
	const ten = "[0,1,2,3,4,5,6,7,8,9]"
	endless := "true"
	for range 9 {
		endless = ten + ".all(i, " + endless + ")"
	}
	for _, expression := range []string{"self.status.ready", "self.data.pin", "self.data[self.data.pin] == ''", endless} {
		g := NewWithT(t)
		rules, err := health.Compile([]fleetv1.HealthRule{{Kind: "Secret", Healthy: expression, Failed: expression}})
		g.Expect(err).NotTo(HaveOccurred())
		state := rules[schema.GroupKind{Kind: "Secret"}].Assess(parse(g, "v1, kind: Secret, data: {pin: hunter2}"))
		g.Expect(state).To(And(HaveField("Reason", BeEquivalentTo(slow)), HaveField("Message", Not(ContainSubstring("hunter2")))), expression)
	}
}

func TestADaemonSetThatIsUpdatedByHandKeepsItsOldPods(t *testing.T) {
	for status, want := range map[string]conditions.Reason{
		"{}": slow,
		"{observedGeneration: 1, desiredNumberScheduled: 3, numberAvailable: 3}":                            slow,
		"{observedGeneration: 2, desiredNumberScheduled: 3, numberAvailable: 2}":                            slow,
		"{observedGeneration: 2, desiredNumberScheduled: 3, numberAvailable: 3, updatedNumberScheduled: 0}": good,
	} {
		g := NewWithT(t)
		object := parse(g, "apps/v1, kind: DaemonSet, metadata: {generation: 2}, spec: {updateStrategy: {type: OnDelete}}, status: "+status)
		g.Expect(health.Assess(object).Reason).To(Equal(want), status)
	}
}

func TestAPausedDeploymentIsNamedAsPaused(t *testing.T) {
	g := NewWithT(t)
	state := health.Assess(parse(g, "apps/v1, kind: Deployment, spec: {replicas: 1, paused: true}, status: {replicas: 1}"))
	g.Expect(state).To(And(HaveField("Reason", BeEquivalentTo(slow)), HaveField("Message", ContainSubstring("paused"))))
}

func assessByRule(g Gomega, expression string) conditions.State {
	rules, err := health.Compile([]fleetv1.HealthRule{{Kind: "Widget", Healthy: expression}})
	g.Expect(err).NotTo(HaveOccurred())
	return rules[schema.GroupKind{Kind: "Widget"}].Assess(parse(g, "v1, kind: Widget, text: ab, list: [1, {a: b}]"))
}

func TestTheLimitsChangeNoResult(t *testing.T) {
	for expression, want := range map[string]bool{
		"self.list == [1, {'a': 'b'}] && self.list != [1] && 1.0 in self.list && 'text' in self":  true,
		"self.text.matches('^a.$') && !matches(self.text, 'c') && self.?absent != optional.of(1)": true,
		"self.absent == 1 || self.text + 'c' == 'abc'":                                            true,
		"self.absent != 1":       false,
		"self.text.matches('(')": false,
		"!(1 in self.text)":      false,
	} {
		g := NewWithT(t)
		g.Expect(assessByRule(g, expression).IsTrue()).To(Equal(want), expression)
	}
}

func TestARuleIsBoundedInMemoryAndTime(t *testing.T) {
	double := func(start, step string, times int) string {
		return "[" + start + "]" + strings.Repeat(".map(a,"+step+")", times)
	}
	for name, expression := range map[string]string{
		"a long text":       double("self.text", "a+a", 40) + ".size() == 1",
		"many bytes":        double("dyn(bytes(self.text))", "a+a", 40) + ".size() == 1",
		"a long list":       double("self.list", "a+a", 40) + ".all(a, a == a)",
		"many long texts":   double("self.text", "a+a", 20) + ".all(t, " + double("self.list", "a+a", 10) + "[0].map(i, t+t).size() > 0)",
		"lists of lists":    double("self.list", "[a,a]", 60) + ".all(a, a == a)",
		"maps of maps":      double("self.list", "{1:a,2:a}", 60) + ".all(a, a in [a])",
		"optional lists":    double("self.list", "optional.of([a,a])", 60) + ".all(a, a == a)",
		"a large pattern":   double("self.text", "a+a", 18) + ".all(a, a.matches('" + strings.Repeat("[ab]{999}", 20) + "'))",
		"a pattern of data": double("self.text", "a+a", 18) + ".all(a, a.matches(a))",
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			start := time.Now()
			state := assessByRule(g, expression)
			runtime.ReadMemStats(&after)
			g.Expect(state.Message).To(MatchRegexp("cost limit|too large|too long|longer than|interrupted"))
			g.Expect(time.Since(start)).To(BeNumerically("<", race.Allow(10*time.Second)))
			g.Expect(after.Sys-before.Sys).To(BeNumerically("<", 100<<20), "bytes taken from the system")
		})
	}
}

package updaterun_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/check"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/keys"
	. "github.com/sluice-fleet/sluice/test/harness"
)

var errorRate = fleetv1.StageTask{Type: fleetv1.TaskMetric, Metric: &fleetv1.MetricTask{
	Address: "https://thanos.example.com", SecretRef: &fleetv1.SecretReference{Name: "thanos"},
	Queries: []fleetv1.MetricQuery{{Name: "errors", Query: `errors{cluster="${target.name}"}`, Max: "0.01"}},
}}

// checks waits until the run has made its one Check, and returns a function that reads that.
func (r run) checks() func() (*fleetv1.Check, error) {
	GinkgoHelper()
	list := &fleetv1.CheckList{}
	Eventually(func() ([]fleetv1.Check, error) {
		err := hub.Client.List(ctx, list, client.InNamespace(ns.Name), client.MatchingFields{"spec.runName": string(r)})
		return list.Items, err
	}).Should(HaveLen(1))
	return Live[fleetv1.Check](ns, list.Items[0].Name)
}

func (r run) reportCheck(state conditions.State) {
	GinkgoHelper()
	live := r.checks()
	Eventually(func(g Gomega) {
		object, err := live()
		g.Expect(err).NotTo(HaveOccurred())
		conditions.For(&object.Status.Conditions, object.Generation, time.Now()).Set(fleetv1.CheckConditionPassed, state)
		g.Expect(hub.Client.Status().Update(ctx, object)).To(Succeed())
	}).Should(Succeed())
}

var _ = Describe("A Metric task", func() {
	var r run
	BeforeEach(func() {
		givenFleet(1, "a", "b")
		givenRelease("a", "b")
		givenTasksAfterCanary(errorRate)
		editStrategy(func(spec *fleetv1.UpdateStrategySpec) { spec.OnFailure = fleetv1.FailurePolicyRollback })
		r = run("two").create().start()
		r.finish("a")
	})

	It("gives its syncer the query and the credentials, which it takes back with the result", func() {
		live := r.checks()
		Expect(live()).To(HaveField("Spec.Metric.Queries", ConsistOf(HaveField("Query", `errors{cluster="a"}`))))
		ns.Create(ctx, &corev1.Secret{ObjectMeta: ns.Meta("thanos"), StringData: map[string]string{"bearerToken": "open-sesame"}})
		Eventually(live).Should(HaveField("Spec.Credentials", Not(BeNil())))
		sent, _ := live()
		key, err := keys.Get(ctx, hub.Client, keys.OfTarget(ns.Name, "a"))
		Expect(err).NotTo(HaveOccurred())
		Expect(check.DecryptCredentials(sent.Spec.Credentials, key)).To(HaveField("BearerToken", "open-sesame"))
		Expect(string(sent.Spec.Credentials.Data)).NotTo(ContainSubstring("open-sesame"))

		mgr.Restart()
		r.stays(fleetv1.RunWaiting, "Succeeded Pending")
		r.reportCheck(conditions.True(fleetv1.ReasonPassed, ""))
		r.finish("b")
		r.reaches(fleetv1.RunSucceeded)
		Eventually(live).Should(And(HaveField("UID", sent.UID), HaveField("Spec.Credentials", BeNil())))

		By("checking afresh for the next run, and deleting what has passed")
		next := run("three").create().start()
		next.finish("a")
		next.checks()
		next.stays(fleetv1.RunWaiting, "Succeeded Pending")
		Eventually(ns.Exists(sent)).Should(BeFalse())
	})

	It("rolls back when it fails", func() {
		r.reportCheck(conditions.False(fleetv1.ReasonThresholdExceeded, `errors: 0.2 for {pod="web-1"}`))
		expectRollback(r, `{pod="web-1"}`)
	})

	It("halts without a rollback at the timeout, when it has no data", func() {
		r.reportCheck(conditions.Unknown(fleetv1.ReasonNoData, "it returns NaN"))
		mgr.Advance(ns, 5*time.Minute)
		r.stays(fleetv1.RunWaiting, "Succeeded Pending")
		mgr.Advance(ns, time.Hour)
		Expect(r.reaches(fleetv1.RunFailed)).To(HaveCondition(succeeded, "False", fleetv1.ReasonCheckTimedOut, "it returns NaN"))
		Expect(deliveries()).To(Equal(writes{"a": 2, "b": 1}))
		Eventually(r.checks()).Should(HaveField("Spec.Cancelled", true))
	})
})

// expectRollback lets cluster a go back, and expects that b was never written.
func expectRollback(r run, cause string) {
	GinkgoHelper()
	Eventually(func() bool { return r.delivered("a").Spec.Rollback }).Should(BeTrue())
	r.finish("a")
	Expect(r.reaches(fleetv1.RunFailed)).To(HaveCondition(succeeded, "False", fleetv1.ReasonRolledBack, cause))
	Expect(deliveries()).To(Equal(writes{"a": 3, "b": 1}))
}

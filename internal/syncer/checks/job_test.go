package checks_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	. "github.com/sluice-fleet/sluice/test/harness"
	"github.com/sluice-fleet/sluice/test/standin"
)

func createJob(namespace, container string) {
	GinkgoHelper()
	template := `{"template": {"spec": {"containers": [{"name": "smoke", ` + container + `}]}}}`
	create(fleetv1.StageTask{Type: fleetv1.TaskJob, Job: &fleetv1.JobTask{Namespace: namespace, Template: runtime.RawExtension{Raw: []byte(template)}}})
}

func hasJob() (bool, error) { return ns.Exists(&batchv1.Job{ObjectMeta: ns.Meta(name)})() }

var _ = Describe("A Job check", func() {
	var job *batchv1.Job
	BeforeEach(func() {
		createJob(ns.Name, `"image": "smoke", "args": ["${target.vars.team}"]`)
		Expect(after(0)).To(HaveCondition(passed, "Unknown", fleetv1.ReasonJobRunning))
		job = Get[batchv1.Job](ns, name)
	})
	expectCleanedUp := func() {
		GinkgoHelper()
		Expect(after(0).Status.Job.Deleted).To(BeTrue())
		Expect(hasJob()).To(BeFalse())
		restart()
		after(time.Hour)
		Expect(hasJob()).To(BeFalse())
	}

	It("runs once, also if the syncer died before it could report the Job", func() {
		Expect(job.Spec.Template.Spec.Containers[0].Args).To(Equal([]string{oddTeam}))
		Expect(job.Spec.BackoffLimit).To(HaveValue(BeZero()))
		unreported := Get[fleetv1.Check](ns, name)
		unreported.Status = fleetv1.CheckStatus{ObservedGeneration: -1}
		Expect(cluster.Client.Status().Update(ctx, unreported)).To(Succeed())
		restart()
		Expect(after(0).Status.Job.UID).To(Equal(job.UID))

		Expect(standin.Report(ctx, cluster.Client, job, standin.Done)).To(Succeed())
		Expect(after(0)).To(HaveCondition(passed, "True", fleetv1.ReasonPassed))
		expectCleanedUp()
	})

	It("fails with its Job", func() {
		Expect(standin.Report(ctx, cluster.Client, job, standin.Failed)).To(Succeed())
		Expect(after(0)).To(HaveCondition(passed, "False", fleetv1.ReasonJobFailed, "has failed"))
		expectCleanedUp()
	})

	It("fails at its timeout", func() {
		Expect(after(4 * time.Minute)).To(HaveCondition(passed, "Unknown", fleetv1.ReasonJobRunning))
		Expect(after(time.Minute + time.Second)).To(HaveCondition(passed, "False", fleetv1.ReasonJobFailed, "not completed in 5m"))
		expectCleanedUp()
	})

	It("does not run a Job again that someone has deleted", func() {
		ns.Delete(ctx, job, client.PropagationPolicy(metav1.DeletePropagationBackground))
		Expect(after(0)).To(HaveCondition(passed, "False", fleetv1.ReasonJobLost))
		expectCleanedUp()
	})

	It("ends its Job when it is cancelled", func() {
		ns.Patch(ctx, Get[fleetv1.Check](ns, name), `{"spec":{"cancelled":true}}`)
		Expect(after(0)).To(HaveCondition(passed, "Unknown", fleetv1.ReasonCancelled))
		expectCleanedUp()
	})

	It("ends its Job when it is deleted", func() {
		ns.Delete(ctx, Get[fleetv1.Check](ns, name))
		Expect(tryReconcile()).To(Succeed())
		Expect(hasJob()).To(BeFalse())
	})
})

var _ = Describe("A Job check that cannot begin", func() {
	It("fails in the cluster's words for a template that it refuses", func() {
		createJob(ns.Name, `"image": "smoke", "comand": ["true"]`)
		Expect(after(0)).To(HaveCondition(passed, "False", fleetv1.ReasonInvalidCheck, "unknown field", "comand"))
	})

	It("waits for a namespace that is missing", func() {
		createJob("nowhere", `"image": "smoke"`)
		Expect(tryReconcile()).To(MatchError(ContainSubstring("nowhere")))
		Expect(Get[fleetv1.Check](ns, name)).To(HaveCondition(passed, "Unknown", fleetv1.ReasonJobNotCreated, "nowhere"))
	})
})

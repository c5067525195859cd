package workspace_test

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/runner/state"
	. "github.com/sluice-fleet/sluice/test/harness"
	"github.com/sluice-fleet/sluice/test/standin"
)

func pendingPlan(id string, action infrav1.ChangeAction) state.Result {
	return state.Result{PendingPlan: &infrav1.Plan{ID: id, Summary: "1 change", Changes: []infrav1.PlannedChange{{Address: "aws_vpc.this", Action: action}}}}
}

var _ = Describe("Runs", func() {
	It("hold a plan until its own id is approved", func() {
		build()
		setModule("# 2")
		ns.AwaitRun(name, state.Apply).Report(pendingPlan("p1", infrav1.ChangeUpdate))
		Eventually(liveApply).Should(And(
			HaveCondition(synced, "False", infrav1.ReasonPlanPending, "p1"), HaveCondition(ready, "True", infrav1.ReasonReady),
			HaveField("Status.PendingPlan.Changes", HaveLen(1))))
		ns.Patch(ctx, apply, `{"spec": {"approvedPlan": "p0"}}`)
		expectNoRun()

		ns.Patch(ctx, apply, `{"spec": {"approvedPlan": "p1"}}`)
		run := ns.AwaitRun(name, state.Apply)
		Expect(run.ApprovedPlan).To(Equal("p1"))
		By("holding again if the plan has changed meanwhile")
		run.Report(pendingPlan("p2", infrav1.ChangeReplace))
		Eventually(liveApply).Should(HaveCondition(synced, "False", infrav1.ReasonPlanPending, "p2"))
		ns.Patch(ctx, apply, `{"spec": {"applyPolicy": "Automatic"}}`)
		expectNoRun()
		Expect(series("sluice_workspace_runs_total")()).To(Equal(map[string]float64{
			"map[operation:Apply result:Succeeded]": 1, "map[operation:Apply result:Held]": 2}))
	})

	It("check for drift when asked to, and stay Synced meanwhile", func() {
		build()
		ns.Patch(ctx, apply, `{"spec": {"driftCheckInterval": "3m"}}`)
		expectNoRun()
		mgr.Advance(ns, 3*time.Minute)
		run := ns.AwaitRun(name, state.Apply)
		Eventually(liveApply).Should(And(HaveField("Status.JobName", run.Job), HaveCondition(synced, "True", infrav1.ReasonApplied)))
		run.Report(pendingPlan("p1", infrav1.ChangeCreate))
		Eventually(liveApply).Should(HaveCondition(synced, "False", infrav1.ReasonPlanPending))
	})

	It("back off after a failure, unless the credentials change", func() {
		spec.ProviderConfigRef = &infrav1.Reference{Name: "aws"}
		ns.Create(ctx, secret("aws", nil), template, apply)
		failing := HaveCondition(synced, "False", infrav1.ReasonRunFailed, "AuthFailure")
		ns.AwaitRun(name, state.Apply).Report(state.Result{Error: "AuthFailure"})
		Eventually(liveApply).Should(failing)
		mgr.Advance(ns, 10*time.Second)
		retry := ns.AwaitRun(name, state.Apply)
		Eventually(liveApply).Should(And(failing, HaveField("Status.JobName", retry.Job)))
		Expect(series("sluice_workspace_failing")()).To(Equal(map[string]float64{"map[name:net.1 reason:RunFailed]": 1}))
		retry.Report(state.Result{Error: "AuthFailure"})
		Eventually(ns.Record(name)).Should(HaveField("Last.Failures", 2))
		editRecord(func(record *state.Record) { record.Last.Failures = 20 })
		expectNoRun()
		Eventually(ns.Jobs()).Should(ConsistOf(retry.Job))

		ns.Patch(ctx, secret("aws", nil), `{"stringData": {"KEY": "right"}}`)
		ns.AwaitRun(name, state.Apply).Succeed(nil)
		Eventually(series("sluice_workspace_failing")).Should(BeEmpty())
	})

	It("are replaced while no pod has started, and left to finish after", func() {
		ns.Create(ctx, template, apply)
		ns.AwaitRun(name, state.Apply)
		setModule("# 2")
		Eventually(ns.Record(name)).Should(HaveField("Run.Config.Module", "# 2"))
		second := ns.AwaitRun(name, state.Apply)
		Eventually(ns.Jobs()).Should(ConsistOf(second.Job))

		second.Begin(nil)
		setModule("# 3")
		mgr.Restart()
		mgr.AwaitReconciled(ns)
		Expect(ns.Jobs()()).To(ConsistOf(second.Job))
		second.Succeed(nil)
		Expect(ns.AwaitRun(name, state.Apply).Config.Module).To(Equal("# 3"))
	})

	It("are withdrawn by a pause before they start", func() {
		ns.Create(ctx, template, apply)
		ns.AwaitRun(name, state.Apply)
		ns.Kubectl(ctx, "annotate", "wtapply", name, clusterv1.PausedAnnotation+"=")
		Eventually(liveApply).Should(HaveCondition(infrav1.PausedCondition, "True", infrav1.ReasonPaused))
		Eventually(ns.Jobs()).Should(BeEmpty())
	})

	It("get one Job, although its first creation failed", func() {
		refused := make(chan struct{}, 1)
		mgr.Intercept(ns, func(r Request) error {
			if r.Is(http.MethodPost, "/jobs") && len(refused) == 0 {
				refused <- struct{}{}
				return errors.New("the network is down")
			}
			return nil
		})
		ns.Create(ctx, template, apply)
		run := ns.AwaitRun(name, state.Apply)
		Expect(refused).To(HaveLen(1))
		mgr.AwaitReconciled(ns)
		Expect(ns.Jobs()()).To(ConsistOf(run.Job))
	})

	It("keep to --max-concurrent-applies, and all get their turn", func() {
		mgr.Restart("--max-concurrent-applies=2", "--namespace="+ns.Name)
		DeferCleanup(mgr.Stop)
		ns.Create(ctx, template)
		const applies = 5
		for i := range applies {
			ns.Create(ctx, ns.Apply(fmt.Sprint("a", i), "vpc"))
		}
		Eventually(func() string { return ns.Kubectl(ctx, "get", "wtapply") }).Should(MatchRegexp(`(?s)(Queued.*){3}`))
		for done := range applies {
			Eventually(ns.Jobs()).Should(HaveLen(min(done+2, applies)))
			mgr.AwaitReconciled(ns)
			Expect(ns.Jobs()()).To(HaveLen(min(done+2, applies)))
			jobs := &batchv1.JobList{}
			Expect(hub.Client.List(ctx, jobs, client.InNamespace(ns.Name), client.MatchingFields{"status.successful": "0"})).To(Succeed())
			ns.AwaitRun(jobs.Items[0].Labels[infrav1.ApplyLabel], state.Apply).Succeed(nil)
		}
	})
})

var _ = Describe("After an unclean end", func() {
	var run FakeRunner
	lost := map[string]state.Create{"aws_vpc.this": {Progress: infrav1.CreateFinished, ID: "vpc-1"}}

	BeforeEach(func() {
		ns.Create(ctx, template, apply)
		run = ns.AwaitRun(name, state.Apply)
	})

	It("neither an apply nor a deletion goes on until that Job is acknowledged", func() {
		run.Begin(lost)
		run.End(standin.Failed)
		Eventually(liveApply).Should(And(
			HaveCondition(synced, "False", infrav1.ReasonInterrupted, run.Job),
			HaveField("Status.UnaccountedResources", ConsistOf(infrav1.UnaccountedResource{Address: "aws_vpc.this", Progress: "Finished", ID: "vpc-1"}))))
		setModule("# 2")
		ns.Patch(ctx, apply, `{"spec": {"acknowledgedInterruption": "another"}}`)
		expectNoRun()
		ns.Delete(ctx, apply)
		Eventually(liveApply).Should(HaveCondition(ready, "False", infrav1.ReasonDeleting, "unaccountedResources"))
		expectNoRun()

		ns.Patch(ctx, apply, fmt.Sprintf(`{"spec": {"acknowledgedInterruption": %q}}`, run.Job))
		Eventually(ns.Exists(apply)).Should(BeFalse())
	})

	It("a run that had created nothing is just a failure", func() {
		run.Begin(nil)
		run.End(standin.Failed)
		Eventually(liveApply).Should(And(HaveCondition(synced, "False", infrav1.ReasonRunFailed, "without reporting"), HaveField("Status.UnaccountedResources", BeEmpty())))
	})

	It("a deleted Job's pod is given its grace period", func() {
		run.Begin(lost)
		ns.Delete(ctx, Get[batchv1.Job](ns, run.Job), client.PropagationPolicy("Background"))
		Eventually(liveApply).Should(HaveCondition(synced, "False", infrav1.ReasonRunning, "is gone"))
		mgr.AwaitReconciled(ns)
		Expect(ns.Jobs()()).To(BeEmpty())
		mgr.Advance(ns, 5*time.Minute)
		Eventually(liveApply).Should(HaveCondition(synced, "False", infrav1.ReasonInterrupted, "was deleted"))
	})
})

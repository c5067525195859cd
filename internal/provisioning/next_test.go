package provisioning_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/provisioning"
	"github.com/sluice-fleet/sluice/internal/runner/state"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// An edit changes the facts as a person, a pod or the reconciler would.
type edit func(*provisioning.Facts)

// factsAfter starts from a new apply that has all that it needs.
func factsAfter(edits ...edit) provisioning.Facts {
	apply := &infrav1.WorkspaceTemplateApply{ObjectMeta: metav1.ObjectMeta{Name: "net", UID: "uid"}}
	f := provisioning.Facts{
		Apply: apply, Owner: provisioning.OwnerOf(apply, nil), State: provisioning.State{Record: &state.Record{}, Tofu: state.Tofu{Empty: true}},
		Template: &infrav1.WorkspaceTemplateSpec{}, Config: &state.Config{Module: "# 1"}, Image: "runner", NewJobName: "job", Now: noon,
	}
	for _, edit := range edits {
		edit(&f)
	}
	return f
}

// reconciled stores what Next asks for.
func reconciled(f *provisioning.Facts) {
	step := provisioning.Next(*f)
	f.State.Record, f.Job = step.Record, nil
	if step.MarkHasState {
		metav1.SetMetaDataAnnotation(&f.Apply.ObjectMeta, infrav1.HasStateAnnotation, f.Apply.Name)
	}
	if step.Action == provisioning.StartJob {
		f.Job = &batchv1.Job{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(f.Now)}}
	}
}

func podStarted(f *provisioning.Facts) { f.State.Record.Run.Pod = "pod" }

func jobEnded(f *provisioning.Facts) {
	f.Job.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobFailed, Status: corev1.ConditionTrue}}
}

// ran is a whole run of OpenTofu, from the start of its Job until its result is stored.
func ran(result state.Result, tofu state.Tofu) edit {
	return func(f *provisioning.Facts) {
		reconciled(f)
		podStarted(f)
		f.State.Record.Run.Result, f.State.Tofu = &result, tofu
		jobEnded(f)
		reconciled(f)
	}
}

var (
	built     = ran(state.Result{Changed: true}, state.Tofu{Exists: true})
	destroyed = ran(state.Result{Changed: true}, state.Tofu{Exists: true, Empty: true})
	failed    = ran(state.Result{Error: "no"}, state.Tofu{Empty: true})
)

func edited(f *provisioning.Facts)   { f.Config = &state.Config{Module: "# 2"} }
func deleted(f *provisioning.Facts)  { f.Apply.DeletionTimestamp = new(metav1.NewTime(noon)) }
func retained(f *provisioning.Facts) { f.Owner.RetainReason = "a test" }
func paused(f *provisioning.Facts)   { f.Owner.Paused = conditions.True(infrav1.ReasonPaused, "") }

func stateMissing(f *provisioning.Facts) {
	f.State, f.StateProblem = provisioning.State{}, conditions.Problemf(infrav1.ReasonStateMissing, "gone")
}

func after(d time.Duration) edit { return func(f *provisioning.Facts) { f.Now = f.Now.Add(d) } }

func TestNext(t *testing.T) {
	does := func(action provisioning.Action, more ...OmegaMatcher) OmegaMatcher {
		return And(append(more, HaveField("Action", action))...)
	}
	starts := func(operation state.Operation) OmegaMatcher {
		return does(provisioning.StartJob, HaveField("Record.Run.Operation", operation))
	}
	waitsUntil := func(deadline time.Time) OmegaMatcher {
		return does(provisioning.Wait, HaveField("Deadline", deadline), HaveField("Problem", BeNil()))
	}
	waits := waitsUntil(time.Time{})
	cancels := does(provisioning.SaveRecord, HaveField("Record.Run", BeNil()), HaveField("RunEnded", false))
	fails := does(provisioning.SaveRecord, HaveField("RunEnded", true), HaveField("Record.Last.Error", Not(BeEmpty())))
	blocked := does(provisioning.Wait, HaveField("Problem", HaveOccurred()))

	for name, c := range map[string]struct {
		edits []edit
		want  OmegaMatcher
	}{
		"a new apply":                       {nil, starts(state.Apply)},
		"a paused one":                      {[]edit{paused}, waits},
		"a Job without a pod":               {[]edit{reconciled}, waitsUntil(noon.Add(10 * time.Minute))},
		"a Job whose pod never starts":      {[]edit{reconciled, after(10 * time.Minute)}, fails},
		"a pod that ends without a result":  {[]edit{reconciled, podStarted, jobEnded}, fails},
		"an edit before the pod starts":     {[]edit{reconciled, edited}, cancels},
		"an edit after that":                {[]edit{reconciled, podStarted, edited}, waits},
		"a pause before the pod starts":     {[]edit{reconciled, paused}, cancels},
		"a built apply":                     {[]edit{built, after(time.Hour)}, waits},
		"an edit of a built one":            {[]edit{built, edited}, starts(state.Apply)},
		"one failure":                       {[]edit{failed}, waitsUntil(noon.Add(10 * time.Second))},
		"two failures":                      {[]edit{failed, after(10 * time.Second), failed}, waitsUntil(noon.Add(30 * time.Second))},
		"an edit after a failure":           {[]edit{failed, edited}, starts(state.Apply)},
		"a deletion with nothing built":     {[]edit{failed, deleted}, does(provisioning.DeleteState)},
		"a deletion during an apply":        {[]edit{reconciled, podStarted, deleted}, waits},
		"a deletion of a built apply":       {[]edit{built, deleted}, starts(state.Destroy)},
		"a deletion while paused":           {[]edit{built, deleted, paused}, waits},
		"a deletion that retains":           {[]edit{built, deleted, retained}, does(provisioning.RemoveFinalizer)},
		"a deletion after its destroy":      {[]edit{built, deleted, destroyed}, does(provisioning.DeleteState)},
		"a deletion with the state missing": {[]edit{built, deleted, stateMissing}, blocked},
		"the same, retaining":               {[]edit{built, deleted, stateMissing, retained}, does(provisioning.RemoveFinalizer)},
	} {
		t.Run(name, func(t *testing.T) {
			g, facts := NewWithT(t), factsAfter(c.edits...)
			g.Expect(provisioning.Next(facts)).To(c.want)
			g.Expect(facts).To(Equal(factsAfter(c.edits...)), "Next must not change its facts")
		})
	}
}

// The reconciler enqueues these names, and a Get of an impossible one would fail for ever.
func TestWaitsForLeavesOutImpossibleNames(t *testing.T) {
	apply := factsAfter().Apply
	apply.Spec.WaitForWorkspaces = []infrav1.Reference{{Name: "${undefined}"}, {Name: "infra/vpc"}, {Name: "base"}}
	NewWithT(t).Expect(provisioning.WaitsFor(apply)).To(ConsistOf("base"))
}

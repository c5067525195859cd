// Package provisioning makes every decision about a WorkspaceTemplateApply. It has no client and no
// clock: the reconciler gathers the [Facts], calls [Next], carries out the [Step], and stores what
// [Status] returns.
package provisioning

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/runner/state"
)

// Facts are everything that an apply's next step depends on.
type Facts struct {
	Apply *infrav1.WorkspaceTemplateApply
	Owner Owner
	// State has no Record if StateProblem is set.
	State        State
	StateProblem error
	// Job is that of State.Record.Run, if it exists.
	Job *batchv1.Job
	// Pods are that Job's.
	Pods []corev1.Pod

	// The rest is needed only when the state can be read and the apply is not paused.

	// Template is nil if it is missing, or if a destroy has the configuration that was applied.
	Template *infrav1.WorkspaceTemplateSpec
	// Config is what the next run would use, unless ConfigProblem is set.
	Config        *state.Config
	ConfigProblem error
	// Secrets are those that [Facts.SecretNames] names, where they exist.
	Secrets map[string]*corev1.Secret
	// Applies are those that this one waits for or, during a deletion, all of the namespace.
	Applies []infrav1.WorkspaceTemplateApply
	// OutputSecrets are those that the apply has written. They are needed only during a deletion.
	OutputSecrets []metav1.PartialObjectMetadata

	// Image is the runner's, and NewJobName the name for a Job if one is started.
	Image, NewJobName string
	Now               time.Time
}

// Deleting reports whether the apply is being deleted.
func (f Facts) Deleting() bool { return !f.Apply.DeletionTimestamp.IsZero() }

// Paused is also true while it is not known whether the apply is paused.
func (f Facts) Paused() bool { return !f.Owner.Paused.IsFalse() }

// UsesTemplate is false for a destroy that can use the configuration that was applied.
func (f Facts) UsesTemplate() bool { return !f.Deleting() || f.State.Record.Built == nil }

// HasState reports whether the apply has ever had state of its own.
func (f Facts) HasState() bool { return hasState(f.Apply) }

// Destroyed reports whether the apply's state was found empty, and so may be deleted.
func (f Facts) Destroyed() bool {
	return f.Apply.Annotations[infrav1.DestroyedAnnotation] == string(f.Apply.UID)
}

// foundResources reports whether the state lists resources that the apply has yet to take over.
// Until a plan for them is empty or begun, they may be someone else's, and a deletion leaves them.
func (f Facts) foundResources() bool { return !f.HasState() && !f.State.Tofu.Empty }

// applied reports whether the state is that of a successful run, and is this apply's.
func (f Facts) applied() bool {
	return f.State.Record != nil && !f.State.Record.AppliedAt.IsZero() && f.HasState()
}

// RunnerContainer is the container that runs OpenTofu.
const RunnerContainer = "runner"

// runnerEnded also knows a Job that only an injected sidecar keeps going.
func (f Facts) runnerEnded() bool {
	return f.Job != nil && (JobEnded(f.Job) || slices.ContainsFunc(f.Pods, func(pod corev1.Pod) bool {
		containers := pod.Status.ContainerStatuses
		return slices.ContainsFunc(containers, func(c corev1.ContainerStatus) bool { return c.Name == RunnerContainer && c.State.Terminated != nil }) &&
			slices.ContainsFunc(containers, func(c corev1.ContainerStatus) bool { return c.State.Terminated == nil })
	}))
}

// JobEnded reports whether a Job has completed or failed.
func JobEnded(job *batchv1.Job) bool {
	return slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed) && c.Status == corev1.ConditionTrue
	})
}

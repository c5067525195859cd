package standin

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Progress is how far a workload has come.
type Progress int

// The values of Progress.
const (
	Starting Progress = iota
	Done
	Failed
)

// Report stores the status that a workload's controller would write at this point.
func Report(ctx context.Context, c client.Client, object client.Object, p Progress) error {
	return report(ctx, c, object, p, 0)
}

// report counts up to kept replicas as available, even while the workload is Starting.
func report(ctx context.Context, c client.Client, object client.Object, p Progress, kept int32) error {
	before := object.DeepCopyObject()
	setStatus(object, p, kept)
	if equality.Semantic.DeepEqual(before, object) {
		return nil
	}
	if err := c.Status().Update(ctx, object); !apierrors.IsConflict(err) {
		return client.IgnoreNotFound(err)
	}
	return nil
}

func setStatus(object client.Object, p Progress, kept int32) {
	ready := func(replicas int32) int32 {
		if p == Done {
			return replicas
		}
		return min(kept, replicas)
	}
	switch o := object.(type) {
	case *appsv1.Deployment:
		n := *o.Spec.Replicas
		o.Status = appsv1.DeploymentStatus{ObservedGeneration: o.Generation, Replicas: n, UpdatedReplicas: n,
			ReadyReplicas: ready(n), AvailableReplicas: ready(n), Conditions: deploymentConditions(p)}
	case *appsv1.StatefulSet:
		n := *o.Spec.Replicas
		o.Status = appsv1.StatefulSetStatus{ObservedGeneration: o.Generation, Replicas: n, CurrentReplicas: n, UpdatedReplicas: n,
			ReadyReplicas: ready(n), AvailableReplicas: ready(n)}
	case *appsv1.ReplicaSet:
		n := *o.Spec.Replicas
		o.Status = appsv1.ReplicaSetStatus{ObservedGeneration: o.Generation, Replicas: n, FullyLabeledReplicas: n,
			ReadyReplicas: ready(n), AvailableReplicas: ready(n)}
	case *appsv1.DaemonSet:
		o.Status = appsv1.DaemonSetStatus{ObservedGeneration: o.Generation, DesiredNumberScheduled: 1, CurrentNumberScheduled: 1,
			UpdatedNumberScheduled: 1, NumberReady: ready(1), NumberAvailable: ready(1)}
	case *batchv1.Job:
		setJobStatus(o, p)
	case *corev1.Pod:
		if p == Done {
			o.Status.Phase, o.Status.Conditions = corev1.PodRunning, []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		}
	case *corev1.PersistentVolumeClaim:
		if p == Done {
			o.Status.Phase = corev1.ClaimBound
		}
	}
}

func deploymentConditions(p Progress) []appsv1.DeploymentCondition {
	available := appsv1.DeploymentCondition{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionFalse, Reason: "MinimumReplicasUnavailable"}
	progressing := appsv1.DeploymentCondition{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "ReplicaSetUpdated"}
	switch p {
	case Done:
		available.Status, available.Reason, progressing.Reason = corev1.ConditionTrue, "MinimumReplicasAvailable", "NewReplicaSetAvailable"
	case Failed:
		progressing.Status, progressing.Reason = corev1.ConditionFalse, "ProgressDeadlineExceeded"
	case Starting:
	}
	return []appsv1.DeploymentCondition{available, progressing}
}

func setJobStatus(job *batchv1.Job, p Progress) {
	if ended(job) {
		return
	}
	now := metav1.Now()
	if job.Status.StartTime == nil {
		job.Status.StartTime = &now
	}
	// The API server wants each final condition to come with the interim one that precedes it.
	end := func(types ...batchv1.JobConditionType) {
		for _, t := range types {
			job.Status.Conditions = append(job.Status.Conditions, batchv1.JobCondition{Type: t, Status: corev1.ConditionTrue, LastTransitionTime: now})
		}
	}
	switch p {
	case Starting:
		job.Status.Active = 1
	case Done:
		job.Status.Active, job.Status.Succeeded, job.Status.CompletionTime = 0, 1, &now
		end(batchv1.JobSuccessCriteriaMet, batchv1.JobComplete)
	case Failed:
		job.Status.Active, job.Status.Failed = 0, 1
		end(batchv1.JobFailureTarget, batchv1.JobFailed)
	}
}

func ended(job *batchv1.Job) bool { return job.Status.Succeeded+job.Status.Failed > 0 }

// replicasOf returns the pod template and the available replicas of a workload that can be scaled.
func replicasOf(object client.Object) (*corev1.PodTemplateSpec, int32) {
	switch o := object.(type) {
	case *appsv1.Deployment:
		return &o.Spec.Template, o.Status.AvailableReplicas
	case *appsv1.StatefulSet:
		return &o.Spec.Template, o.Status.AvailableReplicas
	}
	return nil, 0
}

func podSpecOf(object client.Object) corev1.PodSpec {
	switch o := object.(type) {
	case *appsv1.Deployment:
		return o.Spec.Template.Spec
	case *appsv1.StatefulSet:
		return o.Spec.Template.Spec
	case *appsv1.ReplicaSet:
		return o.Spec.Template.Spec
	case *appsv1.DaemonSet:
		return o.Spec.Template.Spec
	case *batchv1.Job:
		return o.Spec.Template.Spec
	case *corev1.Pod:
		return o.Spec
	}
	return corev1.PodSpec{}
}

package checks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/dynamic"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/health"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

// These let the member end and delete a Job if no syncer does. They leave a syncer time to read its log first.
const (
	deadlineSlack = time.Minute
	jobTTL        = 24 * time.Hour
)

var jobEndpoint = member.Endpoint{Resource: batchv1.SchemeGroupVersion.WithResource("jobs"), Namespaced: true}

// advanceJob creates a Check's Job, or sees how it stands. It returns the time that the Job has left.
func (r *Reconciler) advanceJob(ctx context.Context, w *work) (time.Duration, error) {
	object, task, status := w.check, w.check.Spec.Job, &w.check.Status.Job
	client, job, err := r.ensureJob(ctx, object)
	if problem, isProblem := conditions.FromProblem(err); isProblem && problem.Reason != fleetv1.ReasonMemberUnreachable {
		r.setState(object, problem)
		return 0, nil
	} else if errors.Is(err, kubeapi.ErrStale) {
		return firstRetry, nil
	} else if err != nil {
		reason := conditions.Reason(fleetv1.ReasonMemberUnreachable)
		if status.UID == "" {
			reason = fleetv1.ReasonJobNotCreated
		}
		r.setState(object, conditions.Unknown(reason, "%v", err))
		return 0, err
	}
	if status.StartTime == nil {
		status.UID, status.StartTime = job.GetUID(), new(metav1.NewMicroTime(r.Clock.Now()))
	}
	left, title := task.Timeout.Duration-r.Clock.Since(status.StartTime.Time), member.RefOf(job).String()
	var result conditions.State
	switch state := health.Assess(job); {
	case state.Reason == fleetv1.ReasonObjectFailed:
		result = conditions.False(fleetv1.ReasonJobFailed, "%s has failed: %s", title, strings.TrimPrefix(state.Message, "it has failed: "))
	case isComplete(job):
		result = conditions.True(fleetv1.ReasonPassed, "%s has completed", title)
	case left <= 0:
		result = conditions.False(fleetv1.ReasonJobFailed, "%s has not completed in %s", title, task.Timeout.Duration)
	default:
		r.watchJob(ctx, w, client)
		r.setState(object, conditions.Unknown(fleetv1.ReasonJobRunning, "waiting for %s", title))
		return left, nil
	}
	var note string
	if status.Log, note = logOf(ctx, client, job); status.Log != "" {
		note = "; its log ends: " + status.Log
	}
	result.Message += note
	r.setState(object, result)
	return 0, nil
}

// isComplete goes by the condition alone, since a suspended Job counts as healthy.
func isComplete(object *unstructured.Unstructured) bool {
	var job batchv1.Job
	return runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &job) == nil &&
		slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
			return c.Type == batchv1.JobComplete && c.Status == corev1.ConditionTrue
		})
}

// ensureJob never creates a second Job for one Check. The name is the Check's, so a syncer that died before it
// could report the first finds that one.
func (r *Reconciler) ensureJob(ctx context.Context, object *fleetv1.Check) (*member.Client, *unstructured.Unstructured, error) {
	client, err := r.member()
	if err != nil {
		return nil, nil, err
	}
	jobs, known := client.Resource(jobEndpoint, object.Spec.Job.Namespace), object.Status.Job.UID
	job, err := jobs.Get(ctx, object.Name, metav1.GetOptions{})
	switch {
	case err != nil && !apierrors.IsNotFound(err):
		return nil, nil, fmt.Errorf("reading its Job: %w", err)
	case known != "" && (err != nil || job.GetUID() != known):
		return nil, nil, conditions.Problemf(fleetv1.ReasonJobLost, "its Job was deleted before the syncer saw it end, and is not run again")
	case err == nil && !belongsTo(job, object):
		return nil, nil, fmt.Errorf("%s exists, and is not this Check's; delete it", member.RefOf(job))
	case err == nil:
		return client, job, nil
	}
	// A cache that is behind may not show that the Job has run, and was cleaned up. A write would be refused then.
	if err := r.Hub.Status().Update(ctx, object.DeepCopy(), ctrlclient.DryRunAll); err != nil {
		return nil, nil, cmp.Or(kubeapi.IgnoreStale(err), kubeapi.ErrStale)
	}
	job, err = createJob(ctx, jobs, object)
	return client, job, err
}

func createJob(ctx context.Context, jobs dynamic.ResourceInterface, object *fleetv1.Check) (*unstructured.Unstructured, error) {
	task := object.Spec.Job
	spec := map[string]any{"backoffLimit": int64(0), "activeDeadlineSeconds": int64((task.Timeout.Duration + deadlineSlack).Seconds())}
	if err := kjson.Unmarshal(task.Template.Raw, &spec); err != nil {
		return nil, conditions.Problemf(fleetv1.ReasonInvalidCheck, "job.template: %v", err)
	}
	// With a shorter one, it could end and expire while no syncer looks.
	spec["ttlSecondsAfterFinished"] = int64(jobTTL.Seconds())
	if policy, _, _ := unstructured.NestedString(spec, "template", "spec", "restartPolicy"); policy == "" {
		_ = unstructured.SetNestedField(spec, string(corev1.RestartPolicyNever), "template", "spec", "restartPolicy") // The member refuses a template of another shape.
	}
	job := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
	job.SetGroupVersionKind(member.JobKind.WithVersion(jobEndpoint.Resource.Version))
	job.SetName(object.Name)
	job.SetLabels(map[string]string{fleetv1.RunLabel: object.Spec.RunName})
	job.SetAnnotations(map[string]string{fleetv1.CheckAnnotation: string(object.UID)})
	job, err := jobs.Create(ctx, job, metav1.CreateOptions{FieldManager: member.FieldManager, FieldValidation: metav1.FieldValidationStrict})
	if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
		return nil, conditions.Problemf(fleetv1.ReasonInvalidCheck, "the cluster refuses its Job: %v", err)
	} else if err != nil {
		return nil, fmt.Errorf("creating its Job: %w", err)
	}
	return job, nil
}

func belongsTo(job *unstructured.Unstructured, object *fleetv1.Check) bool {
	return job.GetAnnotations()[fleetv1.CheckAnnotation] == string(object.UID)
}

// deleteJob deletes a Check's Job with its pods, if it may still have one.
func (r *Reconciler) deleteJob(ctx context.Context, object *fleetv1.Check) error {
	if object.Spec.Job == nil || object.Status.Job.Deleted {
		return nil
	}
	client, err := r.member()
	if err != nil {
		return err
	}
	jobs := client.Resource(jobEndpoint, object.Spec.Job.Namespace)
	job, err := jobs.Get(ctx, object.Name, metav1.GetOptions{})
	if err == nil && belongsTo(job, object) {
		err = jobs.Delete(ctx, object.Name, metav1.DeleteOptions{
			Preconditions: &metav1.Preconditions{UID: new(job.GetUID())}, PropagationPolicy: new(metav1.DeletePropagationBackground),
		})
	}
	// Credentials that may not read Jobs have not created one.
	if kubeapi.IgnoreStale(err) == nil || apierrors.IsForbidden(err) && object.Status.Job.UID == "" {
		return nil
	}
	return fmt.Errorf("deleting its Job: %w", err)
}

// Package health assesses one object at a time, with no client.
package health

import (
	"slices"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

var (
	jobKind = schema.GroupKind{Group: "batch", Kind: "Job"}
	podKind = schema.GroupKind{Kind: "Pod"}

	healthy           = conditions.True(fleetv1.ReasonHealthy, "")
	earlierGeneration = inProgress("its status is about an earlier generation")
)

func inProgress(format string, args ...any) conditions.State {
	return conditions.False(fleetv1.ReasonObjectInProgress, format, args...)
}

func failed(format string, args ...any) conditions.State {
	return conditions.False(fleetv1.ReasonObjectFailed, format, args...)
}

// Assess follows kstatus, except where that calls an object current too soon: a Job must complete, a
// failed Pod has failed, and a workload needs its pods. The reason is Healthy, ObjectInProgress or ObjectFailed.
func Assess(object *unstructured.Unstructured) conditions.State {
	kind := object.GroupVersionKind().GroupKind()
	if kind == jobKind {
		return assessJob(object)
	}
	result, err := status.Compute(object)
	switch {
	case err != nil:
		return inProgress("its status cannot be read: %v", err)
	case result.Status == status.FailedStatus:
		return failed("%s", result.Message)
	case result.Status != status.CurrentStatus:
		return inProgress("%s", result.Message)
	case kind == podKind && status.GetStringField(object.Object, ".status.phase", "") == string(corev1.PodFailed):
		return failed("it has failed")
	case outdated(object):
		return earlierGeneration
	}
	// kstatus does not look at the pods of a StatefulSet that is updated OnDelete.
	if pods, _ := PodsOf(object); pods.Available < pods.Wanted {
		return inProgress("Ready: %d/%d", pods.Available, pods.Wanted)
	}
	return healthy
}

// outdated reports whether the status says that it is about an earlier generation. Many operators
// say so only in their Ready condition, where kstatus does not look.
func outdated(object *unstructured.Unstructured) bool {
	if observed, found, _ := unstructured.NestedInt64(object.Object, "status", "observedGeneration"); found {
		return observed < object.GetGeneration()
	}
	field, _, _ := unstructured.NestedFieldNoCopy(object.Object, "status", "conditions")
	list, _ := field.([]any)
	return slices.ContainsFunc(list, func(item any) bool {
		condition, _ := item.(map[string]any)
		observed, _ := condition["observedGeneration"].(int64)
		return condition["type"] == "Ready" && observed > 0 && observed < object.GetGeneration()
	})
}

// assessJob also applies to a Job that is being deleted, as a finished one is after its TTL.
func assessJob(job *unstructured.Unstructured) conditions.State {
	parsed, err := status.GetObjectWithConditions(job.Object)
	if err != nil {
		return inProgress("its status cannot be read: %v", err)
	}
	list := parsed.Status.Conditions
	end := slices.IndexFunc(list, func(c status.BasicCondition) bool {
		return c.Status == corev1.ConditionTrue && (c.Type == "Complete" || c.Type == "Failed")
	})
	switch {
	case end < 0:
		return inProgress("it has not completed")
	case list[end].Type == "Complete":
		return healthy
	case list[end].Message != "":
		return failed("it has failed: %s", list[end].Message)
	}
	return failed("it has failed")
}

// Package health assesses one object at a time, with no client.
package health

import (
	"maps"
	"slices"
	"strconv"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// ReasonSuspended is the reason of a Job that counts as healthy, though it has not completed.
const ReasonSuspended = "Suspended"

var (
	jobKind        = schema.GroupKind{Group: "batch", Kind: "Job"}
	podKind        = schema.GroupKind{Kind: "Pod"}
	deploymentKind = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	daemonSetKind  = schema.GroupKind{Group: "apps", Kind: "DaemonSet"}

	healthy           = conditions.True(fleetv1.ReasonHealthy, "")
	earlierGeneration = inProgress("its status is about an earlier generation")
)

func inProgress(format string, args ...any) conditions.State {
	return conditions.False(fleetv1.ReasonObjectInProgress, format, args...)
}

func failed(format string, args ...any) conditions.State {
	return conditions.False(fleetv1.ReasonObjectFailed, format, args...)
}

// Assess follows kstatus, except where that calls an object current too soon, or waits for one that is
// idle on purpose. The reason is Healthy, Suspended, ObjectInProgress or ObjectFailed.
func Assess(object *unstructured.Unstructured) conditions.State {
	object = withNumericGeneration(object)
	switch object.GroupVersionKind().GroupKind() {
	case jobKind:
		return assessJob(object)
	case daemonSetKind:
		if status.GetStringField(object.Object, ".spec.updateStrategy.type", "") == string(appsv1.OnDeleteDaemonSetStrategyType) {
			return assessOnDelete(object)
		}
	case deploymentKind:
		if paused, _, _ := unstructured.NestedBool(object.Object, "spec", "paused"); paused && !assessStatus(object).IsTrue() {
			return inProgress("it is paused, and rolls out nothing until `kubectl rollout resume`")
		}
	}
	return assessStatus(object)
}

func assessStatus(object *unstructured.Unstructured) conditions.State {
	result, err := status.Compute(object)
	switch {
	case err != nil:
		return inProgress("its status cannot be read: %v", err)
	case result.Status == status.FailedStatus:
		return failed("%s", result.Message)
	case result.Status != status.CurrentStatus:
		return inProgress("%s", result.Message)
	case object.GroupVersionKind().GroupKind() == podKind && status.GetStringField(object.Object, ".status.phase", "") == string(corev1.PodFailed):
		return failed("it has failed")
	case outdated(object):
		return earlierGeneration
	}
	// kstatus does not look at the pods of a StatefulSet that is updated OnDelete.
	return assessPods(object)
}

// assessOnDelete accepts a DaemonSet's old pods, which stay until someone deletes them.
func assessOnDelete(object *unstructured.Unstructured) conditions.State {
	switch {
	case object.GetDeletionTimestamp() != nil:
		return inProgress("it is being deleted")
	case int64(status.GetIntField(object.Object, ".status.observedGeneration", 0)) < object.GetGeneration():
		return earlierGeneration
	}
	return assessPods(object)
}

func assessPods(object *unstructured.Unstructured) conditions.State {
	if pods, _ := PodsOf(object); pods.Available < pods.Wanted {
		return inProgress("Ready: %d/%d", pods.Available, pods.Wanted)
	}
	return healthy
}

// withNumericGeneration reads a status.observedGeneration that is a string, as that of Argo Rollouts is.
// One that is no number, such as a hash, is left out. It does not change object.
func withNumericGeneration(object *unstructured.Unstructured) *unstructured.Unstructured {
	fields, _ := object.Object["status"].(map[string]any)
	text, isString := fields["observedGeneration"].(string)
	if !isString {
		return object
	}
	top, fields := maps.Clone(object.Object), maps.Clone(fields)
	top["status"] = fields
	delete(fields, "observedGeneration")
	if number, err := strconv.ParseInt(text, 10, 64); err == nil {
		fields["observedGeneration"] = number
	}
	return &unstructured.Unstructured{Object: top}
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
	switch suspended, _, _ := unstructured.NestedBool(job.Object, "spec", "suspend"); {
	case end < 0 && suspended && job.GetDeletionTimestamp() == nil:
		return conditions.True(ReasonSuspended, "")
	case end < 0:
		return inProgress("it has not completed")
	case list[end].Type == "Complete":
		return healthy
	case list[end].Message != "":
		return failed("it has failed: %s", list[end].Message)
	}
	return failed("it has failed")
}

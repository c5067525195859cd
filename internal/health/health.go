// Package health judges one object at a time, with no client.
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

	healthy = conditions.True(fleetv1.ReasonHealthy, "")
)

func inProgress(format string, args ...any) conditions.State {
	return conditions.False(fleetv1.ReasonObjectInProgress, format, args...)
}

func failed(format string, args ...any) conditions.State {
	return conditions.False(fleetv1.ReasonObjectFailed, format, args...)
}

// Judge follows kstatus, except that a Job must complete and a failed Pod has failed. The reason is
// Healthy, ObjectInProgress or ObjectFailed.
func Judge(object *unstructured.Unstructured) conditions.State {
	kind := object.GroupVersionKind().GroupKind()
	if kind == jobKind {
		return judgeJob(object)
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
	}
	return healthy
}

// judgeJob also holds for a Job that is being deleted, as a TTL does to a finished one.
func judgeJob(job *unstructured.Unstructured) conditions.State {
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

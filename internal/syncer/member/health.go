package member

import (
	"context"
	"slices"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// Health judges the objects that the owner has applied. It names a failed object before one that
// is merely not ready. It answers from watches, and asks the member only for what they lack.
func (c *Cluster) Health(ctx context.Context, owner Owner) (conditions.State, error) {
	entries := c.watches.tracked(owner)
	if len(entries) == 0 {
		inv, err := c.loadInventory(ctx, owner)
		if err != nil {
			return conditions.State{}, err
		}
		if entries = inv.Objects; len(entries) == 0 {
			return conditions.False(fleetv1.ReasonObjectMissing, "the cluster has no record of these objects; create a new run"), nil
		}
	}
	c.watches.track(owner, entries)

	states := make([]conditions.State, len(entries))
	for i, e := range entries {
		state, err := c.healthOf(ctx, e)
		if e.FailedBefore && state.Reason == fleetv1.ReasonObjectFailed {
			state.Reason = fleetv1.ReasonObjectInProgress
		}
		if err != nil || state.Reason == fleetv1.ReasonObjectFailed {
			return state, err
		}
		states[i] = state
	}
	return conditions.Summarize(conditions.True(fleetv1.ReasonHealthy, "%s healthy", conditions.Count(len(entries), "object")), states...), nil
}

func (c *Cluster) healthOf(ctx context.Context, e entry) (conditions.State, error) {
	seen, watchErr := c.watches.lookup(e)
	// A watch that lags still shows the object from before the apply, which may well be healthy.
	if watchErr == nil && seen != nil && seen.UID == e.UID && seen.Generation >= e.Generation {
		return seen.health, nil
	}
	live, err := c.get(ctx, e)
	if err != nil {
		return conditions.State{}, err
	}
	if live == nil {
		return conditions.False(fleetv1.ReasonObjectMissing, "%s was deleted; create a new run", e.ref), nil
	}
	state := judge(live)
	if !state.IsTrue() && watchErr != nil {
		state.Message += "; it cannot be watched: " + watchErr.Error()
	}
	return state, nil
}

// judge follows kstatus, except that a Job must complete and a failed Pod has failed.
func judge(object *unstructured.Unstructured) conditions.State {
	r := refOf(object)
	result, err := status.Compute(object)
	switch {
	case err != nil:
		return conditions.False(fleetv1.ReasonObjectInProgress, "%s: its status cannot be read: %v", r, err)
	case result.Status == status.FailedStatus:
		return conditions.False(fleetv1.ReasonObjectFailed, "%s: %s", r, result.Message)
	case result.Status != status.CurrentStatus:
		return conditions.False(fleetv1.ReasonObjectInProgress, "%s: %s", r, result.Message)
	case r.groupKind() == jobKind && !completed(object):
		return conditions.False(fleetv1.ReasonObjectInProgress, "%s has not completed", r)
	case r.groupKind() == podKind && status.GetStringField(object.Object, ".status.phase", "") == string(corev1.PodFailed):
		return conditions.False(fleetv1.ReasonObjectFailed, "%s has failed", r)
	}
	return conditions.True(fleetv1.ReasonHealthy, "")
}

// mayRecover reports whether an object has failed in a way that a release can mend without
// touching it, such as a Deployment that lacked its ConfigMap. Jobs and Pods fail for good.
func mayRecover(object *unstructured.Unstructured) bool {
	kind := refOf(object).groupKind()
	return kind != jobKind && kind != podKind && judge(object).Reason == fleetv1.ReasonObjectFailed
}

func completed(job *unstructured.Unstructured) bool {
	parsed, err := status.GetObjectWithConditions(job.Object)
	return err == nil && slices.ContainsFunc(parsed.Status.Conditions, func(c status.BasicCondition) bool {
		return c.Type == "Complete" && c.Status == corev1.ConditionTrue
	})
}

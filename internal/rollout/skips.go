package rollout

import (
	"k8s.io/apimachinery/pkg/util/sets"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

// Skips says which clusters a run must leave alone.
type Skips struct {
	named   sets.Set[string]
	targets map[string]Target
}

// SkipsOf takes the targets by name. One that is absent counts as deleted.
func SkipsOf(run *fleetv1.UpdateRun, targets map[string]Target) Skips {
	return Skips{sets.New(run.Spec.SkipTargets...), targets}
}

// Reason says whether, and why, a cluster is skipped.
func (s Skips) Reason(cluster string) (why string, skip bool) {
	switch target, exists := s.targets[cluster]; {
	case s.named.Has(cluster):
		return "named in spec.skipTargets", true
	case !exists:
		return "its SyncTarget was deleted", true
	case target.Unschedulable:
		return "its SyncTarget is unschedulable", true
	}
	return "", false
}

package rollout

import (
	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// StrategyName returns the UpdateStrategy that a run must follow, or "" for [DefaultStrategy].
func StrategyName(run *fleetv1.UpdateRun, placement *fleetv1.Placement) (string, error) {
	own, required := run.Spec.StrategyName, placement.Spec.StrategyName
	if run.Spec.StrategyOverride != "" {
		return run.Spec.StrategyOverride, nil
	}
	if required == "" {
		return own, nil
	}
	if own != "" && own != required {
		return "", conditions.Problemf(fleetv1.ReasonStrategyMismatch,
			"spec.strategyName is %s, but Placement %s allows only %s; create a run without it", own, placement.Name, required)
	}
	return required, nil
}

// DefaultStrategy has one stage, and updates one cluster at a time.
func DefaultStrategy() fleetv1.UpdateStrategySpec {
	return fleetv1.UpdateStrategySpec{Stages: []fleetv1.Stage{{Name: "all"}}}
}

package rollout

import (
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

const defaultTimeout = 10 * time.Minute

// StrategyName returns the UpdateStrategy that a run must follow, or "" for [DefaultStrategy].
func StrategyName(run *fleetv1.UpdateRun, placement *fleetv1.Placement) (string, error) {
	own, required := run.Spec.StrategyName, placement.Spec.StrategyName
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

// limits are a stage's settings, with defaults and percentages resolved.
type limits struct {
	concurrency int32
	timeout     time.Duration
}

func limitsOf(status *fleetv1.UpdateRunStatus, stage int) limits {
	l := limits{concurrency: 1, timeout: defaultTimeout}
	if status.StrategyUsed == nil || stage >= len(status.StrategyUsed.Stages) {
		return l
	}
	spec := status.StrategyUsed.Stages[stage]
	if spec.Timeout != nil {
		l.timeout = spec.Timeout.Duration
	}
	size := len(status.StagesStatus[stage].Clusters)
	if n, err := intstr.GetScaledValueFromIntOrPercent(spec.MaxConcurrency, size, false); err == nil {
		l.concurrency = int32(max(n, 1))
	}
	return l
}

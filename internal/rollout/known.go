package rollout

import (
	"cmp"
	"slices"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// CheckKnown returns a [conditions.Problem] for a task type or a policy that a later release added.
// The CRDs may be newer than this binary, and to ignore either could release what should wait.
func CheckKnown(placement *fleetv1.PlacementSpec, strategy *fleetv1.UpdateStrategySpec) error {
	for _, stage := range strategy.Stages {
		for _, task := range slices.Concat(stage.BeforeStageTasks, stage.AfterStageTasks) {
			if !slices.Contains(taskTypes, task.Type) {
				return conditions.Problemf(fleetv1.ReasonUnknownTaskType,
					"stage %s has a task of type %s, which this manager does not know; upgrade Sluice, or remove the task", stage.Name, task.Type)
			}
		}
	}
	return cmp.Or(
		checkPolicy("the strategy's onFailure", strategy.OnFailure, fleetv1.FailurePolicyHalt, fleetv1.FailurePolicyRollback),
		checkPolicy("the Placement's runPolicy", placement.RunPolicy, fleetv1.RunPolicyManual, fleetv1.RunPolicyPropose, fleetv1.RunPolicyAutomatic),
		checkPolicy("the Placement's adoptionPolicy", placement.AdoptionPolicy, fleetv1.AdoptionPolicyNever, fleetv1.AdoptionPolicyAlways),
		checkPolicy("the Placement's driftPolicy", placement.DriftPolicy, fleetv1.DriftPolicyCorrect, fleetv1.DriftPolicyReport, fleetv1.DriftPolicyIgnore),
	)
}

func checkPolicy[P ~string](field string, value P, known ...P) error {
	if value == "" || slices.Contains(known, value) {
		return nil
	}
	return conditions.Problemf(fleetv1.ReasonUnknownPolicy, "%s is %s, which this manager does not know; upgrade Sluice, or choose another", field, value)
}

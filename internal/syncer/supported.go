package syncer

import (
	"slices"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/version"
)

// checkSupported returns a [conditions.Problem] for a Delivery that asks for what only a later release knows.
func checkSupported(spec *fleetv1.DeliverySpec) error {
	unknown := slices.Concat(spec.RequiredFeatures, unknownValue("state", spec.State, fleetv1.DeliveryPresent, fleetv1.DeliveryAbsent))
	if spec.State != fleetv1.DeliveryAbsent {
		unknown = slices.Concat(unknown,
			unknownValue("driftPolicy", spec.DriftPolicy, fleetv1.DriftPolicyCorrect, fleetv1.DriftPolicyReport, fleetv1.DriftPolicyIgnore),
			unknownValue("adoptionPolicy", spec.AdoptionPolicy, fleetv1.AdoptionPolicyNever, fleetv1.AdoptionPolicyAlways))
	}
	if len(unknown) > 0 {
		return conditions.Problemf(fleetv1.ReasonSyncerTooOld, "syncer %s is too old for %s; upgrade it", version.String(), conditions.Names(unknown))
	}
	return nil
}

func unknownValue[T ~string](field string, value T, known ...T) []string {
	if value == "" || slices.Contains(known, value) {
		return nil
	}
	return []string{field + " " + string(value)}
}

package syncer

import (
	"context"
	"errors"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// runOffline corrects drift from the copy of a Delivery. It applies nothing, since the run may have ended, or been stopped.
func (s *deliverySync) runOffline(ctx context.Context) error {
	s.lastHealthy = s.delivery.Status.LastHealthy
	s.applied, s.stalled = s.reported(fleetv1.DeliveryConditionApplied), s.reported(fleetv1.DeliveryConditionStalled)
	if !mayDrift(s.delivery) {
		return nil
	}
	return s.checkDrift(ctx)
}

// mayDrift reports whether a Delivery's status calls for a check of drift.
func mayDrift(delivery *fleetv1.Delivery) bool {
	inputs := offlineInputsOf(delivery)
	return (inputs.applied || inputs.stalled) && delivery.Spec.State != fleetv1.DeliveryAbsent && checkSupported(&delivery.Spec) == nil
}

// offlineInputs change whenever runOffline would do otherwise, so a copy is not written for each report.
type offlineInputs struct {
	attempt                              string
	applied, stalled, suspended, rebuilt bool
}

func offlineInputsOf(delivery *fleetv1.Delivery) offlineInputs {
	if delivery == nil {
		return offlineInputs{}
	}
	reported := func(condition conditions.Type) conditions.State {
		return conditions.GetAt(delivery.Status.Conditions, condition, delivery.Generation)
	}
	return offlineInputs{
		attempt: Request{Delivery: delivery}.attempt(), suspended: isSuspended(delivery), applied: isApplied(reported(fleetv1.DeliveryConditionApplied)),
		stalled: reported(fleetv1.DeliveryConditionStalled).IsTrue(), rebuilt: reported(fleetv1.DeliveryConditionRebuilt).IsTrue(),
	}
}

func (s *deliverySync) loadCopy(ctx context.Context) (err error) {
	if s.copies != nil && s.copied == nil {
		s.copied, err = s.copies.Delivery(ctx, s.owner.Name)
	}
	return err
}

// saveCopy stores a Delivery on the member in Pull mode, with the snapshots that runOffline would need for it.
func (s *deliverySync) saveCopy(ctx context.Context, delivery *fleetv1.Delivery) error {
	if s.copies == nil {
		return nil
	}
	if err := s.loadCopy(ctx); err != nil || offlineInputsOf(s.copied) == offlineInputsOf(delivery) {
		return err
	}
	var err error
	if delivery.Spec.State == fleetv1.DeliveryAbsent {
		err = s.copies.Delete(ctx, s.owner.Name)
	} else {
		// What was applied before is kept until the release has succeeded or stalled.
		if mayDrift(delivery) {
			err = s.saveSnapshots(ctx)
		}
		if err == nil {
			err = s.copies.SaveDelivery(ctx, delivery)
		}
	}
	if err == nil {
		s.copied = delivery.DeepCopy()
		return nil
	}
	// To correct nothing is better than to correct by a copy that is out of date, as of a suspension.
	s.copied = nil
	return errors.Join(err, s.copies.DeleteDelivery(ctx, s.owner.Name))
}

func (s *deliverySync) saveSnapshots(ctx context.Context) error {
	contents, err := s.cluster.Contents(ctx, s.request())
	if err != nil {
		return err
	}
	missing, err := s.copies.Trim(ctx, s.owner.Name, contents)
	if err != nil {
		return err
	}
	for _, content := range missing {
		opened, err := s.reader().open(ctx, content)
		// The member has what a chart has rendered already, and must not keep the values of other clusters.
		if conditions.IsProblem(err) || err == nil && opened.Content.HasCharts() {
			continue
		} else if err != nil {
			return err
		}
		if err := s.copies.SaveSnapshot(ctx, s.owner.Name, opened); err != nil {
			return err
		}
	}
	return nil
}

package syncer

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/syncer/apply"
)

// These bound the corrections in a status.
const (
	maxCorrections = 10
	maxFields      = 10
	maxFieldBytes  = 256
)

// deliveryStates are the conditions of one generation of a Delivery.
type deliveryStates struct {
	applied, healthy, drifted conditions.State
	// stalled is present when a retry cannot help.
	stalled conditions.State
	rebuilt conditions.State
}

func (d deliveryStates) ready() conditions.State {
	return conditions.Summarize(conditions.True(fleetv1.ReasonReady, "%s", d.healthy.Message), d.applied, d.healthy)
}

// report writes the status, if it has changed. The copy comes first, so that what the hub has heard of outlasts the connection.
func (s *deliverySync) report(ctx context.Context) error {
	before := s.delivery.Status
	s.delivery.Status = s.status(s.now())
	copyErr := s.saveCopy(ctx, s.delivery)
	if equality.Semantic.DeepEqual(before, s.delivery.Status) {
		return copyErr
	}
	if err := s.hub.Status().Update(ctx, s.delivery); err != nil {
		return client.IgnoreNotFound(fmt.Errorf("reporting: %w", err))
	}
	s.written, s.writtenTo, s.unreported = s.delivery, s.hub, fleetv1.Corrections{}
	log.FromContext(ctx).Info(s.ready().Message, "snapshot", s.delivery.Spec.ResourceSnapshotIndex, "reason", s.ready().Reason)
	return copyErr
}

// status returns the Delivery's, with what the reconcile has found.
func (s *deliverySync) status(now time.Time) fleetv1.DeliveryStatus {
	status, generation := *s.delivery.Status.DeepCopy(), s.delivery.Generation
	status.ObservedGeneration, status.LastHealthy = generation, s.lastHealthy
	if s.ready().IsTrue() {
		status.LastHealthyGeneration = generation
	}
	status.Corrections = addCorrections(status.Corrections, s.unreported)
	w := conditions.For(&status.Conditions, generation, now)
	w.Set(fleetv1.DeliveryConditionApplied, s.applied)
	w.Set(fleetv1.DeliveryConditionHealthy, s.healthy)
	w.Set(fleetv1.DeliveryConditionReady, s.ready())
	w.Set(fleetv1.DeliveryConditionStalled, s.stalled)
	w.Set(fleetv1.DeliveryConditionDrifted, s.drifted)
	w.Set(fleetv1.DeliveryConditionRebuilt, s.rebuilt)
	return status
}

func addCorrections(older, newer fleetv1.Corrections) fleetv1.Corrections {
	recent := slices.Concat(newer.Recent, older.Recent)
	return fleetv1.Corrections{Count: older.Count + newer.Count, Recent: recent[:min(len(recent), maxCorrections)]}
}

func describeCorrections(corrections []apply.Correction, now time.Time) (described fleetv1.Corrections) {
	described.Count = int64(len(corrections))
	for _, c := range corrections[:min(len(corrections), maxCorrections)] {
		ref := c.Entry.Ref
		correction := fleetv1.Correction{Time: metav1.NewTime(now), Group: ref.Group, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name, Created: c.Created}
		for _, field := range c.Fields[:min(len(c.Fields), maxFields)] {
			correction.Fields = append(correction.Fields, conditions.Truncate(field, maxFieldBytes))
		}
		described.Recent = append(described.Recent, correction)
	}
	return described
}

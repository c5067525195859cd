package rollout

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/manifest"
)

// windowBlocker returns what a cluster's UpdateWindows put in the way.
func (s *stepper) windowBlocker(stage *Stage, cluster string) Blocker {
	target, exists := s.Targets[cluster]
	if !exists || s.Run.Spec.IgnoreWindows {
		return Blocker{}
	}
	state := s.Windows.Of(target.Object)
	if state.IsOpen() || !stage.IsDeletion && s.takesBack(cluster) {
		return Blocker{}
	}
	return Blocker{Reason: fleetv1.ReasonWaitingForWindow, Message: state.Why, Kind: Attended, Until: state.Opens}
}

// takesBack reports whether the run is a person's rollback for a cluster: it names a snapshot that is older than
// the cluster's. One that has that very content already is included, or it would hold up those behind it.
func (s *stepper) takesBack(cluster string) bool {
	delivery := s.Deliveries[cluster]
	if s.Run.Spec.ResourceSnapshotIndex == nil || delivery == nil {
		return false
	}
	if goesBack(delivery.Spec, s.Run.Status.ResourceSnapshotIndexUsed) {
		return true
	}
	content, err := s.Resolve(cluster)
	return err == nil && WasHealthy(delivery) && manifest.SameContent(content, delivery.Spec.DeliveryContent)
}

// awaitWindows records the first opening among the blocked clusters, and makes sure of a step then.
func (s *stepper) awaitWindows(stage *Stage, all []blocked) {
	for _, b := range all {
		if !b.Until.IsZero() && (stage.NextWindowTime == nil || b.Until.Before(stage.NextWindowTime.Time)) {
			stage.NextWindowTime = new(metav1.NewTime(b.Until).Rfc3339Copy())
			s.requeueAt(b.Until)
		}
	}
}

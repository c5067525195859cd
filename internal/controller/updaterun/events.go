package updaterun

import (
	"context"
	"path"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

func (r *Reconciler) recordEvents(ctx context.Context, run *fleetv1.UpdateRun, events []rollout.Event) {
	for _, event := range events {
		eventType := corev1.EventTypeNormal
		if event.Warning {
			eventType = corev1.EventTypeWarning
		}
		// The recorder merges events that differ only in their note, so the action includes the subject.
		r.Recorder.Eventf(run, nil, eventType, string(event.Reason), path.Join("Rollout", event.Subject), "%s",
			conditions.Truncate(event.Message, conditions.MaxMessageBytes))
		ctrl.LoggerFrom(ctx).Info(event.Message, "reason", event.Reason)
	}
}

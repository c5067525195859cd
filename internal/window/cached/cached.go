// Package cached reads the windows for package window.
package cached

import (
	"context"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/window"
)

// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=updatewindows,verbs=list;watch

// Windows returns those of a Placement. The caller must watch UpdateWindows.
func Windows(ctx context.Context, cache client.Reader, placement *fleetv1.Placement, now time.Time) (*window.Set, error) {
	list := &fleetv1.UpdateWindowList{}
	if err := cache.List(ctx, list, client.InNamespace(placement.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing UpdateWindows: %w", err)
	}
	return window.For(placement, list.Items, now), nil
}

// Package gather reads the facts for package automation.
package gather

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/automation"
	"github.com/sluice-fleet/sluice/internal/dependency/cached"
	"github.com/sluice-fleet/sluice/internal/index"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/rollout"
	"github.com/sluice-fleet/sluice/internal/snapshot"
	cachedwindows "github.com/sluice-fleet/sluice/internal/window/cached"
)

// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=updateruns;deliveries;synctargets;updatestrategies;resourcesnapshots,verbs=get;list;watch

// Reader only reads.
type Reader struct {
	// Lists is where the Placement's runs, Deliveries, targets and strategy come from: Cache or Live.
	Lists, Cache, Live client.Reader
	// Snapshots, if set, saves reading a release's snapshot again.
	Snapshots *lru.Cache
}

// Facts must not be changed.
func (r Reader) Facts(ctx context.Context, placement *fleetv1.Placement, now time.Time) (automation.Facts, error) {
	in := client.InNamespace(placement.Namespace)
	runs, targets, deliveries := &fleetv1.UpdateRunList{}, &fleetv1.SyncTargetList{}, &fleetv1.DeliveryList{}
	// Runs first: one that has ended has left its result in the Deliveries.
	runsErr := r.Lists.List(ctx, runs, in, index.OfPlacement(placement.Name), client.UnsafeDisableDeepCopy)
	targetsErr := r.Lists.List(ctx, targets, in, client.UnsafeDisableDeepCopy)
	deliveriesErr := r.Lists.List(ctx, deliveries, in, index.OfPlacement(placement.Name), client.UnsafeDisableDeepCopy)
	fleet, err := cached.Fleet(ctx, r.Cache, placement)
	windows, windowsErr := cachedwindows.Windows(ctx, r.Cache, placement, now)
	if err := errors.Join(runsErr, targetsErr, deliveriesErr, err, windowsErr); err != nil {
		return automation.Facts{}, fmt.Errorf("reading the Placement's runs and clusters: %w", err)
	}
	facts := automation.Facts{
		Placement: placement, Runs: runs.Items, Targets: rollout.TargetsByName(targets.Items), Fleet: fleet, Windows: windows, Now: now,
		Deliveries: make(map[string]*fleetv1.Delivery, len(deliveries.Items)),
		ReadRelease: func(release *fleetv1.Release) (automation.Shippable, error) {
			return r.shippable(ctx, placement, release)
		},
	}
	for i := range deliveries.Items {
		facts.Deliveries[deliveries.Items[i].Spec.TargetName] = &deliveries.Items[i]
	}
	return facts, nil
}

func (r Reader) shippable(ctx context.Context, placement *fleetv1.Placement, release *fleetv1.Release) (shippable automation.Shippable, err error) {
	strategy := &fleetv1.UpdateStrategy{Spec: rollout.DefaultStrategy()}
	if name := cmp.Or(placement.Spec.StrategyName, release.StrategyName); name != "" {
		strategy = &fleetv1.UpdateStrategy{}
		if err := kubeapi.GetRequired(ctx, r.Lists, client.ObjectKey{Namespace: placement.Namespace, Name: name}, strategy, fleetv1.ReasonStrategyNotFound); err != nil {
			return shippable, err
		}
	}
	shippable.Strategy = strategy.Spec
	shippable.Snapshot, err = r.snapshot(ctx, snapshot.Ref{Placement: client.ObjectKeyFromObject(placement), Index: release.ResourceSnapshotIndex, Digest: release.ResourceSnapshotDigest})
	return shippable, err
}

func (r Reader) snapshot(ctx context.Context, ref snapshot.Ref) (*fleetv1.ResourceSnapshotSpec, error) {
	if r.Snapshots != nil {
		if spec, found := r.Snapshots.Get(ref); found {
			return spec.(*fleetv1.ResourceSnapshotSpec), nil
		}
	}
	stored, err := snapshot.Get(ctx, r.Live, ref)
	if err == nil && stored.Spec.KeyID != "" {
		_, err = snapshot.Key(ctx, r.Live, ref.Placement.Namespace, &stored.Spec)
	}
	if err != nil {
		return nil, err
	}
	if stored.Spec.Content = nil; r.Snapshots != nil {
		r.Snapshots.Add(ref, &stored.Spec)
	}
	return &stored.Spec, nil
}

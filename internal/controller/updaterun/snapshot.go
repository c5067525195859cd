package updaterun

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/names"
)

// snapshot returns the snapshot that run should ship, taking a new one if the content has changed.
func (r *Reconciler) snapshot(ctx context.Context, run *fleetv1.UpdateRun, placement *fleetv1.Placement) (*fleetv1.ResourceSnapshot, error) {
	if index := run.Spec.ResourceSnapshotIndex; index != nil {
		return r.snapshotAt(ctx, placement, *index)
	}
	content, err := r.pack(ctx, placement)
	if err != nil {
		return nil, err
	}
	newest, err := r.newestIndex(ctx, placement)
	if err != nil {
		return nil, err
	}
	if newest > 0 {
		snapshot := &fleetv1.ResourceSnapshot{}
		if err := r.Live.Get(ctx, snapshotKey(placement, newest), snapshot); err != nil {
			return nil, fmt.Errorf("reading the newest snapshot: %w", err)
		}
		if snapshot.Spec.Digest == content.Digest && !doomed(snapshot, placement) {
			return snapshot, nil
		}
	}
	return r.createSnapshot(ctx, placement, newest+1, content)
}

func (r *Reconciler) snapshotAt(ctx context.Context, placement *fleetv1.Placement, index int32) (*fleetv1.ResourceSnapshot, error) {
	snapshot := &fleetv1.ResourceSnapshot{}
	return snapshot, r.require(ctx, snapshotKey(placement, index), snapshot, "ResourceSnapshot", fleetv1.ReasonSnapshotNotFound)
}

func (r *Reconciler) newestIndex(ctx context.Context, placement *fleetv1.Placement) (newest int32, err error) {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(fleetv1.GroupVersion.WithKind("ResourceSnapshotList"))
	err = r.Live.List(ctx, list, client.InNamespace(placement.Namespace), client.MatchingLabels{fleetv1.PlacementLabel: placement.Name})
	if err != nil {
		return 0, fmt.Errorf("listing snapshots: %w", err)
	}
	for _, item := range list.Items {
		if index, ok := names.SnapshotIndex(placement.Name, item.Name); ok {
			newest = max(newest, index)
		}
	}
	return newest, nil
}

func (r *Reconciler) createSnapshot(ctx context.Context, placement *fleetv1.Placement, index int32, content fleetv1.ResourceSnapshotSpec) (*fleetv1.ResourceSnapshot, error) {
	content.PlacementName, content.Index = placement.Name, index
	snapshot := &fleetv1.ResourceSnapshot{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       placement.Namespace,
			Name:            names.Snapshot(placement.Name, index),
			Labels:          map[string]string{fleetv1.PlacementLabel: placement.Name},
			OwnerReferences: ownedBy(placement),
		},
		Spec: content,
	}
	err := r.Client.Create(ctx, snapshot)
	if apierrors.IsAlreadyExists(err) {
		return nil, conditions.Problemf(fleetv1.ReasonSnapshotNotOwned,
			"ResourceSnapshot %s exists without the label %s=%s; label it, or delete it", snapshot.Name, fleetv1.PlacementLabel, placement.Name)
	}
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
		return nil, conditions.Problemf(fleetv1.ReasonSnapshotRefused, "%v", err)
	}
	if err != nil {
		return nil, fmt.Errorf("creating a snapshot: %w", err)
	}
	return snapshot, nil
}

// doomed reports whether a snapshot is about to be collected, with an earlier Placement of this name.
func doomed(snapshot *fleetv1.ResourceSnapshot, placement *fleetv1.Placement) bool {
	owner := metav1.GetControllerOf(snapshot)
	return !snapshot.DeletionTimestamp.IsZero() || owner != nil && owner.UID != placement.UID
}

func (r *Reconciler) pack(ctx context.Context, placement *fleetv1.Placement) (content fleetv1.ResourceSnapshotSpec, err error) {
	var files []manifest.File
	for i, source := range placement.Spec.Sources {
		if source.ConfigMapRef == nil {
			files = append(files, manifest.File{Origin: fmt.Sprintf("sources[%d] (inline)", i), Data: []byte(source.Inline)})
			continue
		}
		configMap := &corev1.ConfigMap{}
		key := client.ObjectKey{Namespace: placement.Namespace, Name: source.ConfigMapRef.Name}
		if err := r.require(ctx, key, configMap, "ConfigMap", fleetv1.ReasonSourceNotFound); err != nil {
			return content, err
		}
		found := filesOf(configMap)
		if manifest.Blank(found) {
			return content, conditions.Problemf(fleetv1.ReasonInvalidManifests,
				"Placement %s: ConfigMap %s is empty, which would prune its objects; check what was meant to fill it, or take it out of the sources",
				placement.Name, configMap.Name)
		}
		files = append(files, found...)
	}
	bundle, err := manifest.Read(files, placement.Spec.DefaultNamespace)
	if err == nil {
		bundle.Overrides, bundle.HealthRules = placement.Spec.Overrides, placement.Spec.HealthRules
		content, err = bundle.Pack()
	}
	if err == nil && len(bundle.Overrides) > 0 {
		targets, listErr := r.selectedTargets(ctx, placement)
		if listErr != nil {
			return content, listErr
		}
		err = bundle.CheckOverrides(&content, targets)
	}
	if err != nil {
		return content, conditions.Problemf(fleetv1.ReasonInvalidManifests, "Placement %s: %v", placement.Name, err)
	}
	return content, nil
}

// selectedTargets may lag. That only moves the discovery of a bad patch to the syncer, which makes
// it before it writes.
func (r *Reconciler) selectedTargets(ctx context.Context, placement *fleetv1.Placement) ([]fleetv1.SyncTarget, error) {
	selector, err := placement.Spec.TargetSelector.AsSelector()
	if err != nil {
		return nil, err
	}
	list := &fleetv1.SyncTargetList{}
	if err := r.Client.List(ctx, list, client.InNamespace(placement.Namespace), client.MatchingLabelsSelector{Selector: selector}); err != nil {
		return nil, fmt.Errorf("listing SyncTargets: %w", err)
	}
	slices.SortFunc(list.Items, func(a, b fleetv1.SyncTarget) int { return cmp.Compare(a.Name, b.Name) })
	return list.Items, nil
}

func filesOf(configMap *corev1.ConfigMap) []manifest.File {
	values := map[string][]byte{}
	maps.Copy(values, configMap.BinaryData)
	for key, text := range configMap.Data {
		values[key] = []byte(text)
	}
	var files []manifest.File
	for _, key := range slices.Sorted(maps.Keys(values)) {
		files = append(files, manifest.File{Origin: fmt.Sprintf("ConfigMap %s, key %s", configMap.Name, key), Data: values[key]})
	}
	return files
}

func snapshotKey(placement *fleetv1.Placement, index int32) client.ObjectKey {
	return client.ObjectKey{Namespace: placement.Namespace, Name: names.Snapshot(placement.Name, index)}
}

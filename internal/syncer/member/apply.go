package member

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/manifest"
)

// Apply makes the member hold bundle, and removes what the owner applied before and no longer
// lists. It writes nothing when the member already does. An error that a retry cannot cure is a
// [conditions.Problem].
func (c *Cluster) Apply(ctx context.Context, owner Owner, bundle manifest.Bundle, adoption fleetv1.AdoptionPolicy) error {
	c.writing.Lock()
	defer c.writing.Unlock()

	inv, err := c.loadInventory(ctx, owner)
	if err != nil {
		return err
	}
	a := &applier{Cluster: c, owner: owner, adoption: adoption, defaultNamespace: bundle.DefaultNamespace, inventory: inv, wanted: sets.New[ref]()}
	for _, wave := range waves(bundle.Objects) {
		if err = a.applyWave(ctx, wave); err != nil {
			break
		}
	}
	if err == nil {
		_, err = c.prune(ctx, owner, inv, a.wanted)
	}
	// Also after an error, so that a retry does not write again what is done.
	if saveErr := c.saveInventory(ctx, inv); err == nil {
		err = saveErr
	}
	c.watches.track(owner, inv.Objects)
	return err
}

// applier is one call of Apply.
type applier struct {
	*Cluster

	owner            Owner
	adoption         fleetv1.AdoptionPolicy
	defaultNamespace string
	inventory        *inventory
	wanted           sets.Set[ref]
	changedCRD       bool
}

// applyWave looks at every object before it writes any, so a conflict leaves the wave untouched.
func (a *applier) applyWave(ctx context.Context, wave []*unstructured.Unstructured) error {
	var changes []*unstructured.Unstructured
	for _, object := range wave {
		desired, err := a.prepare(object)
		if err != nil {
			return err
		}
		if current, err := a.inspect(ctx, desired); err != nil {
			return err
		} else if !current {
			changes = append(changes, desired)
		}
	}
	if len(changes) == 0 {
		return nil
	}

	// Recorded first, so that no crash leaves an object that nothing lists, or a false fingerprint.
	for _, desired := range changes {
		a.inventory.set(entry{ref: refOf(desired), Version: desired.GroupVersionKind().Version})
	}
	if err := a.saveInventory(ctx, a.inventory); err != nil {
		return err
	}
	if slices.ContainsFunc(changes, func(o *unstructured.Unstructured) bool { return o.GetNamespace() == a.defaultNamespace }) {
		if err := a.ensureNamespace(ctx, a.defaultNamespace); err != nil {
			return err
		}
	}
	for _, desired := range changes {
		if err := a.write(ctx, desired); err != nil {
			return err
		}
	}
	return nil
}

// prepare returns object as it is to be applied.
func (a *applier) prepare(object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	namespaced, err := a.client.IsObjectNamespaced(object)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", refOf(object), err)
	}
	desired := object.DeepCopy()
	if namespaced {
		desired.SetNamespace(cmp.Or(object.GetNamespace(), a.defaultNamespace))
	} else {
		desired.SetNamespace("")
	}
	mark(desired, a.owner)
	if a.wanted.Has(refOf(desired)) {
		return nil, conditions.Problemf(fleetv1.ReasonInvalidObject, "%s is in the manifests twice", refOf(desired))
	}
	a.wanted.Insert(refOf(desired))
	return desired, nil
}

// inspect checks that the object may be written, and reports whether there is no need to.
func (a *applier) inspect(ctx context.Context, desired *unstructured.Unstructured) (current bool, err error) {
	r := refOf(desired)
	if problems := content.IsPathSegmentName(r.Name); len(problems) > 0 {
		return false, conditions.Problemf(fleetv1.ReasonInvalidObject, "%s: the name %s", r, problems[0])
	}
	live, err := a.getAs(ctx, r, desired.GroupVersionKind().Version)
	switch {
	case err != nil:
		return false, fmt.Errorf("%s: %w", r, err)
	case live == nil:
		return false, nil
	case live.GetDeletionTimestamp() != nil:
		return false, fmt.Errorf("%s is being deleted", r)
	case !shared(r) && !owns(a.owner, live):
		if a.adoption == fleetv1.AdoptionPolicyAlways {
			return false, nil
		}
		return false, ownershipConflict(live)
	}
	last := a.inventory.find(r)
	return last != nil && last.UID == live.GetUID() && last.Fingerprint == fingerprint(desired, live, a.owner), nil
}

func (a *applier) write(ctx context.Context, desired *unstructured.Unstructured) error {
	r, live := refOf(desired), desired.DeepCopy()
	err := a.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(live), client.FieldOwner(fieldManager(r, a.owner)), client.ForceOwnership)
	if err != nil {
		// The API server takes a moment to validate against a changed CRD, so refuse only on a retry.
		if invalid(err) && !a.changedCRD {
			return conditions.Problemf(fleetv1.ReasonInvalidObject, "%s: %s", r, describeError(r, err))
		}
		return fmt.Errorf("%s: %s", r, describeError(r, err))
	}
	a.changedCRD = a.changedCRD || r.groupKind() == crdKind
	a.inventory.set(entry{
		ref: r, Version: desired.GroupVersionKind().Version,
		UID: live.GetUID(), Generation: live.GetGeneration(), Fingerprint: fingerprint(desired, live, a.owner),
	})
	return nil
}

// fingerprint covers what was applied and which fields Sluice still owns. Whoever edits one of
// them takes it over, so an equal fingerprint means that applying again would change nothing.
func fingerprint(desired, live *unstructured.Unstructured, owner Owner) string {
	hash := sha256.New()
	encoder := json.NewEncoder(hash)
	_ = encoder.Encode(desired) // It came from JSON, and a hash takes any write.
	for _, fields := range live.GetManagedFields() {
		if fields.Manager == fieldManager(refOf(desired), owner) && fields.Operation == metav1.ManagedFieldsOperationApply {
			_ = encoder.Encode(fields.FieldsV1)
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:12])
}

package member

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/manifest"
)

// schemaLag is how long the API server is given to validate against a CRD that has changed.
const schemaLag = 5 * time.Second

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
	inv.Target = c.target
	a := &applier{
		Cluster: c, owner: owner, adoption: adoption, defaultNamespace: bundle.DefaultNamespace, inventory: inv,
		wanted: sets.New[ref](), failing: sets.New[ref](),
	}
	for _, wave := range waves(bundle.Objects) {
		if err = a.applyWave(ctx, wave); err != nil {
			break
		}
	}
	if err == nil {
		_, err = c.prune(ctx, owner, inv, a.wanted)
	}
	// Also after an error, so that a retry does not write again what is done.
	err = cmp.Or(err, c.saveInventory(ctx, inv))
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
	// failing are the objects that had failed before this apply, and may yet recover.
	failing sets.Set[ref]
}

// applyWave looks at every object before it writes any, so a conflict leaves the wave untouched.
func (a *applier) applyWave(ctx context.Context, wave []*unstructured.Unstructured) error {
	var changes []*unstructured.Unstructured
	needsNamespace := false
	for _, object := range wave {
		desired, err := a.prepare(object)
		if err != nil {
			return err
		}
		live, err := a.inspect(ctx, desired)
		if err != nil {
			return err
		}
		if live != nil && mayRecover(live) {
			a.failing.Insert(refOf(live))
		}
		if a.current(desired, live) {
			a.inventory.set(a.entryFor(live))
		} else {
			changes = append(changes, desired)
		}
		needsNamespace = needsNamespace || live == nil && desired.GetNamespace() == a.defaultNamespace
	}

	// Recorded first, so that no crash leaves an object that nothing lists.
	for _, desired := range changes {
		if r := refOf(desired); a.inventory.find(r) == nil {
			a.inventory.set(entry{ref: r, Version: desired.GroupVersionKind().Version})
		}
	}
	if err := a.saveInventory(ctx, a.inventory); err != nil {
		return err
	}
	if needsNamespace {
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
	if refOf(desired).groupKind() == secretKind {
		foldStringData(desired)
	}
	mark(desired, a.owner)
	if a.wanted.Has(refOf(desired)) {
		return nil, conditions.Problemf(fleetv1.ReasonInvalidObject, "%s is in the manifests twice", refOf(desired))
	}
	a.wanted.Insert(refOf(desired))
	return desired, nil
}

// foldStringData makes Sluice own a Secret's stored keys. Applied as stringData, a key that a
// later release drops would stay. A value that is no string is left for the API server to refuse.
func foldStringData(secret *unstructured.Unstructured) {
	values, _, err := unstructured.NestedNullCoercingStringMap(secret.Object, "stringData")
	if err != nil {
		return
	}
	if secret.Object["data"] == nil {
		delete(secret.Object, "data")
	}
	for key, value := range values {
		if unstructured.SetNestedField(secret.Object, base64.StdEncoding.EncodeToString([]byte(value)), "data", key) != nil {
			return
		}
	}
	delete(secret.Object, "stringData")
}

// inspect returns the live object, or nil, once it is sure that it may be written.
func (a *applier) inspect(ctx context.Context, desired *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	r := refOf(desired)
	if problems := slices.Concat(content.IsPathSegmentName(r.Name), content.IsPathSegmentName(r.Namespace)); len(problems) > 0 {
		return nil, conditions.Problemf(fleetv1.ReasonInvalidObject, "%s: a name %s", r, problems[0])
	}
	live, err := a.getAs(ctx, r, desired.GroupVersionKind().Version)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", r, err)
	case live == nil:
	case live.GetDeletionTimestamp() != nil:
		return nil, fmt.Errorf("%s is being deleted", r)
	case !shared(r) && !owns(a.owner, live) && a.adoption != fleetv1.AdoptionPolicyAlways:
		return nil, ownershipConflict(live)
	}
	return live, nil
}

// current reports whether applying would change nothing: the same content was applied last, and
// Sluice still owns the same fields. Whoever edits a field takes it over.
func (a *applier) current(desired, live *unstructured.Unstructured) bool {
	last := a.inventory.find(refOf(desired))
	if live == nil || last == nil {
		return false
	}
	now, key := a.entryFor(live), digestAnnotation(last.ref, a.owner)
	return last.UID == now.UID && last.OwnedFields == now.OwnedFields && live.GetAnnotations()[key] == desired.GetAnnotations()[key]
}

func (a *applier) write(ctx context.Context, desired *unstructured.Unstructured) error {
	r, live := refOf(desired), desired.DeepCopy()
	err := a.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(live), client.FieldOwner(fieldManager(r, a.owner)), client.ForceOwnership)
	if err != nil {
		if invalid(err) && time.Since(a.crdChanged) > schemaLag {
			return conditions.Problemf(fleetv1.ReasonInvalidObject, "%s: %s", r, describeError(r, err))
		}
		return fmt.Errorf("%s: %s", r, describeError(r, err))
	}
	if r.groupKind() == crdKind {
		a.crdChanged = time.Now()
	}
	a.inventory.set(a.entryFor(live))
	return nil
}

func (a *applier) entryFor(live *unstructured.Unstructured) entry {
	e := entry{ref: refOf(live), Version: live.GroupVersionKind().Version, UID: live.GetUID(), Generation: live.GetGeneration()}
	e.FailedBefore = a.failing.Has(e.ref)
	for _, fields := range live.GetManagedFields() {
		if fields.Manager == fieldManager(e.ref, a.owner) && fields.Operation == metav1.ManagedFieldsOperationApply {
			e.OwnedFields = digest(fields.FieldsV1)
		}
	}
	return e
}

package syncer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/syncer/apply"
	"github.com/sluice-fleet/sluice/internal/syncer/inventory"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

// errInventoryLost is reported once, when all else is done.
var errInventoryLost = conditions.Problemf(fleetv1.ReasonInventoryLost,
	"the cluster's inventory was lost, and neither a search of the cluster nor a snapshot could rebuild it; "+
		"objects of earlier releases may be left, with the annotation %s", fleetv1.OwnerAnnotation)

// errRebuilt is for a member that has neither the inventory nor what the charts rendered.
var errRebuilt = errors.New("the cluster has lost what the chart rendered")

func (r Request) reportsRebuilt() bool {
	return conditions.GetAt(r.Delivery.Status.Conditions, fleetv1.DeliveryConditionRebuilt, r.Delivery.Generation).IsTrue()
}

// findObjects fills an inventory that is not stored with the objects that the owner has on the member.
// Where the credentials allow no search, it looks for those of last, which may be nil. It reports
// whether one of the two has worked.
func (s *ownerState) findObjects(ctx context.Context, r Request, last *fleetv1.DeliveryContent, inv *inventory.Inventory) (complete bool, _ error) {
	found, incomplete := apply.FindObjects(ctx, s.member, s.owner)
	if inv.Set(found); incomplete == nil || last == nil {
		return incomplete == nil, ctx.Err()
	}
	bundle, err := r.Render(ctx, *last)
	if conditions.IsProblem(err) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	listed, err := s.applier().EntriesOf(ctx, bundle, found)
	for _, entry := range listed {
		// An object that may not be read was never applied either.
		switch object, err := s.member.Get(ctx, entry.Ref, entry.Version); {
		case object != nil:
			inv.Set([]inventory.Entry{entry})
		case err != nil && !apierrors.IsForbidden(err):
			return false, fmt.Errorf("%s: %w", entry.Ref, err)
		}
	}
	return true, err
}

// rebuildIfStale makes the inventory list the content that the Delivery reports as applied. After
// the member is restored or rebuilt, it lists older content, or is gone.
func (s *ownerState) rebuildIfStale(ctx context.Context, r Request) error {
	old := s.inventory
	if !r.IsApplied || s.compared || old.IsStored() && old.Target != s.target ||
		old.Content.Is(r.content()) && old.Content.Applied || r.isOlderThan(old.Content) {
		return nil
	}
	// An inventory of the first release does not say what it lists, so only its entries can be compared.
	isUnnamed := old.IsStored() && old.Content == nil
	bundle, err := r.Render(ctx, r.content())
	if s.compared = isUnnamed && conditions.IsProblem(err); s.compared {
		return nil
	} else if errors.Is(err, errNotRendered) {
		return errRebuilt
	} else if err != nil {
		return fmt.Errorf("the cluster's inventory is lost or old, and cannot be rebuilt: %s", err.Error())
	}

	inv := new(*old)
	if inv.Objects = slices.Clone(old.Objects); !inv.IsStored() {
		// The content is all that was left after its prune, so a search that fails loses nothing.
		complete, err := s.findObjects(ctx, r, nil, inv)
		if err != nil {
			return err
		}
		s.wasFoundEmpty = complete && len(inv.Objects) == 0
	}
	entries, err := s.applier().EntriesOf(ctx, bundle, inv.Objects)
	if err != nil {
		return err
	}
	inv.Set(entries)
	markUnexpected(inv, entries)
	if s.compared = isUnnamed && slices.Equal(inv.Objects, old.Objects); s.compared {
		return nil
	}

	log.FromContext(ctx).Info("Rebuilding an inventory that is lost, or older than the Delivery")
	inv.Target, inv.HealthRules, inv.Content = s.target, bundle.HealthRules, nil
	r.recordIn(inv)
	inv.Content.Applied, inv.Revision.Operation = true, ""
	r.recordDeleteHooksIn(inv, bundle)
	if err := s.saveInventory(ctx, inv); err != nil {
		s.inventory = nil // Someone may have replaced it.
		return err
	}
	s.cache.Retain(s.owner, inv.Objects)
	return s.useInventory(inv)
}

func markUnexpected(inv *inventory.Inventory, expected []inventory.Entry) {
	refs := sets.New[member.Ref]()
	for _, entry := range expected {
		refs.Insert(entry.Ref)
	}
	for i := range inv.Objects {
		if entry := &inv.Objects[i]; !entry.Dropped && !refs.Has(entry.Ref) {
			entry.Dropped, entry.Unexpected = true, true
		}
	}
}

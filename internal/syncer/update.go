package syncer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/syncer/apply"
	"github.com/sluice-fleet/sluice/internal/syncer/hooks"
	"github.com/sluice-fleet/sluice/internal/syncer/inventory"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
	"github.com/sluice-fleet/sluice/internal/syncer/monitor"
)

// apply takes a release as far as it goes without waiting: the check, the pre hooks, the waves, the
// prune and the post hooks. Called again, it passes over what is done.
func (u *update) apply(ctx context.Context) (handedBack []member.Ref, _ error) {
	if err := u.check(ctx); err != nil {
		return nil, err
	}
	if err := u.record(ctx); err != nil {
		return nil, err
	}
	pruner := u.pruner(u.request)
	pruner.HandedBack = func(ref member.Ref) { handedBack = append(handedBack, ref) }
	err := u.write(ctx, pruner)
	// Also after an error, so that a retry does not write again what is done.
	err = cmp.Or(u.finishWrite(ctx, u.inv), err)
	return handedBack, err
}

// check is not for a rollback, which takes back what it can.
func (u *update) check(ctx context.Context) error {
	if u.release.Rollback {
		return nil
	}
	return u.plan.Check(ctx, len(u.hooks.Pending(manifest.Pre)) > 0)
}

// record comes before any write, so that no crash leaves an object that nothing lists, or that
// came from a rendering which is lost.
func (u *update) record(ctx context.Context) error {
	inv := u.inv
	if u.isNewlyRendered {
		if err := u.rendered().Save(ctx, u.request.content(), u.release.Bundle); err != nil {
			return err
		}
		inv.HasRendered = true
	}
	inv.Set(u.plan.Entries())
	if inv.Target = u.target; inv.Content != nil || u.plan.HasWrites() || !inv.IsStored() || u.isNewlyRendered || len(u.release.Hooks) > 0 {
		u.request.recordIn(inv)
		u.request.recordDeleteHooksIn(inv, u.release.Bundle)
	} else {
		inv.Revision = inventory.Revision{} // An inventory of the first release stays as it is.
	}
	if err := u.saveInventory(ctx, inv); err != nil {
		return err
	}
	return u.useInventory(inv)
}

func (u *update) write(ctx context.Context, pruner apply.Pruner) (err error) {
	if err := u.runPreHooks(ctx); err != nil {
		return err
	}
	refused, err := u.writeWaves(ctx)
	switch {
	case err != nil:
	case refused == nil && u.inv.Content != nil:
		u.inv.Content.Applied = true
	case refused == nil:
	case pruner.Rollback && conditions.IsProblem(refused):
		pruner.Needed, err = u.plan.NeededByRefused(ctx)
	default:
		err = refused
	}
	if err != nil {
		return err
	}
	u.drop()
	pruneErr := deleteDropped(ctx, u.inv, pruner)
	if refused != nil {
		return refused
	}
	if err := u.runPostHooks(ctx, pruneErr); err != nil {
		return err
	}
	u.inv.Revision.Operation = ""
	u.trimRendered(ctx)
	return pruneErr
}

func (u *update) runPreHooks(ctx context.Context) error {
	if len(u.hooks.Pending(manifest.Pre)) == 0 {
		return nil
	}
	err := u.plan.Apply(ctx, apply.FirstWave)
	if u.inv.Set(u.plan.Entries()); err != nil && !u.release.Rollback {
		return err
	}
	if err := u.hooks.Run(ctx, manifest.Pre, apply.LastWave); err != nil {
		return err
	}
	// The hooks may have changed anything.
	u.replan(ctx)
	u.inv.Set(u.plan.Entries())
	if err := u.saveInventory(ctx, u.inv); err != nil {
		return err
	}
	return u.check(ctx)
}

// writeWaves returns in refused what the member says to the objects, and in err why it has not come to all of them.
func (u *update) writeWaves(ctx context.Context) (refused, err error) {
	waves := sets.List(u.plan.Waves().Insert(u.hooks.Pending(manifest.Sync)...))
	for i, wave := range waves {
		// What is unchanged need not wait, so a second run passes as it would without waves.
		if i > 0 && refused == nil && (u.plan.NextWave() == wave || slices.Contains(u.hooks.Pending(manifest.Sync), wave)) {
			if err := u.awaitHealth(ctx, waves[i-1], fleetv1.ReasonWaitingForWave, fmt.Sprintf("wave %d waits for the earlier ones", wave)); err != nil {
				return nil, err
			}
		}
		refused = u.plan.Apply(ctx, wave)
		if u.inv.Set(u.plan.Entries()); refused != nil && !u.release.Rollback {
			return refused, nil
		}
		if err := u.hooks.Run(ctx, manifest.Sync, wave); err != nil {
			return nil, err
		}
	}
	// A release of only Namespaces and definitions has no other wave.
	return u.plan.Apply(ctx, apply.LastWave), nil
}

func (u *update) runPostHooks(ctx context.Context, pruneErr error) error {
	if len(u.hooks.Pending(manifest.Post)) == 0 {
		return nil
	}
	if errors.Is(pruneErr, apply.ErrPrune) {
		// As ErrPrune, it would say that only the prune is left.
		return errors.New(pruneErr.Error())
	}
	if !u.hooks.HasBegun(manifest.Post) {
		message := fmt.Sprintf("the post-%s hooks wait for the objects", u.inv.Revision.Operation)
		if err := u.awaitHealth(ctx, apply.LastWave, fleetv1.ReasonWaitingForHook, message); err != nil {
			u.inv.Incomplete = pruneErr != nil // So that it is still reported at the end.
			return err
		}
	}
	return u.hooks.Run(ctx, manifest.Post, apply.LastWave)
}

// awaitHealth returns nil once the objects up to a wave are healthy. A rollback does not stop for one that has failed.
func (u *update) awaitHealth(ctx context.Context, lastWave int, reason conditions.Reason, message string) error {
	// The wait outlives the update, whose objects are large.
	state, entries, rollback := u.ownerState, u.plan.EntriesUpTo(lastWave), u.release.Rollback
	if len(entries) == 0 {
		return nil
	}
	var last monitor.Health
	observer := monitor.New(state.member, state.cache, state.owner)
	wait := &hooks.Wait{Reason: reason, Message: message}
	wait.Detail = func(ctx context.Context) string { return ": " + last.WithPodProblems(ctx, state.member).Message }
	wait.IsOver = func(ctx context.Context) (_ bool, err error) {
		if last, _, err = observer.Observe(ctx, entries).Health(); err != nil {
			return false, err
		}
		if last.Reason == fleetv1.ReasonObjectFailed && !rollback {
			return false, conditions.Problemf(last.Reason, "%s%s", message, wait.Detail(ctx))
		}
		return last.Reason != fleetv1.ReasonObjectInProgress, nil
	}
	switch isOver, err := wait.IsOver(ctx); {
	case err != nil:
		return err
	case last.Reason == fleetv1.ReasonObjectMissing:
		return errors.New(last.Message) // The retry creates it again.
	case !isOver:
		return wait
	}
	return nil
}

// trimRendered keeps what a correction or a rollback needs. It can wait for the next run.
func (u *update) trimRendered(ctx context.Context) {
	if !u.inv.HasRendered {
		return
	}
	keep := []fleetv1.DeliveryContent{u.request.content()}
	for _, last := range []*fleetv1.DeliveryContent{u.request.lastHealthy(), u.inv.LastHealthy} {
		if last != nil {
			keep = append(keep, *last)
		}
	}
	var err error
	if u.inv.HasRendered, err = u.rendered().Trim(ctx, keep...); err != nil {
		log.FromContext(ctx).Error(err, "Cannot delete an old rendering")
	}
}

package hooks

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/log"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/health"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/syncer/apply"
	"github.com/sluice-fleet/sluice/internal/syncer/inventory"
	"github.com/sluice-fleet/sluice/internal/syncer/livecache"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
	"github.com/sluice-fleet/sluice/internal/syncer/monitor"
)

// run takes one hook as far as it goes. It leaves how the hook has ended in the record.
func (r *Runner) run(ctx context.Context, h *hook, record *inventory.Hook) error {
	if record.Outcome != "" {
		return nil
	}
	live, err := r.Member.Get(ctx, record.Ref, record.Version)
	switch isThisRun := live != nil && live.GetAnnotations()[fleetv1.HookRunAnnotation] == record.Run; {
	case err != nil:
		return fmt.Errorf("%s: %w", r.describe(record), err)
	case live != nil && r.Ordinary.Has(record.Ref):
		record.Outcome = inventory.JobComplete
		return nil
	case isThisRun:
		record.UID = live.GetUID()
	case record.UID == "":
		if live, err = r.create(ctx, h, record, live); err != nil {
			return err
		}
	default:
		live = nil
	}
	if !runsPods(record.Ref) {
		record.Outcome = inventory.JobComplete
		return nil
	}
	switch outcome, why := outcomeOf(live); {
	case outcome == "":
		record.RunUID = r.RunUID
		return r.waitFor(ctx, record)
	case outcome == inventory.JobFailed && record.RunUID != r.RunUID:
		// The run that began it gave up before it failed.
		r.restart(record)
		if err := r.Save(ctx); err != nil {
			return err
		}
		return r.run(ctx, h, record)
	case outcome == inventory.JobFailed:
		record.Outcome, record.Failure = outcome, why+r.logOf(ctx, record)
	default:
		record.Outcome = outcome
	}
	// Before anything may delete it.
	return r.Save(ctx)
}

// outcomeOf returns none for a Job or a Pod that is still running. live is nil for one that is gone.
func outcomeOf(live *unstructured.Unstructured) (_ inventory.JobOutcome, why string) {
	if live == nil {
		return inventory.JobFailed, "it was deleted before the syncer saw it end"
	}
	phase, _, _ := unstructured.NestedString(live.Object, "status", "phase")
	switch state, isPod := health.Assess(live), member.RefOf(live).GroupKind() == member.PodKind; {
	case isPod && phase == string(corev1.PodSucceeded), !isPod && state.Reason == fleetv1.ReasonHealthy:
		return inventory.JobComplete, ""
	case isPod && phase == string(corev1.PodFailed):
		return inventory.JobFailed, "its phase is Failed"
	case !isPod && state.Reason == fleetv1.ReasonObjectFailed:
		return inventory.JobFailed, strings.TrimPrefix(state.Message, "it has failed: ")
	}
	return "", ""
}

func (r *Runner) waitFor(ctx context.Context, record *inventory.Hook) error {
	client, entry := r.Member, record.Entry()
	// For its events. After a restart, nothing has started it.
	if scope := livecache.ScopeOf(entry); r.Cache.Find(r.Owner, scope) == nil {
		at, err := client.Kinds.Lookup(ctx, scope.Kind)
		if err != nil {
			return err
		}
		r.Cache.Watch(r.Owner, scope, at)
	}
	return &Wait{
		Reason: fleetv1.ReasonWaitingForHook, Message: "waiting for " + r.describe(record), Detail: podProblemOf(client, entry),
		IsOver: func(ctx context.Context) (bool, error) {
			live, err := client.Get(ctx, entry.Ref, entry.Version)
			outcome, _ := outcomeOf(live)
			return err != nil || outcome != "" || live.GetUID() != entry.UID, nil //nolint:nilerr // The next try of the release meets it again, and retries.
		},
	}
}

func podProblemOf(client *member.Client, entry inventory.Entry) func(context.Context) string {
	return func(ctx context.Context) string { return monitor.PodProblem(ctx, client, entry) }
}

// create writes a hook in place of old, which may be nil, and returns it as it was sent.
func (r *Runner) create(ctx context.Context, h *hook, record *inventory.Hook, old *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	object := h.DeepCopy()
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{fleetv1.HookRunAnnotation: record.Run}))
	if record.GroupKind() == member.JobKind {
		// It could otherwise end and expire while no syncer looks. cleanUp sets it.
		unstructured.RemoveNestedField(object.Object, "spec", ttlField)
	}
	release := r.Release
	release.Objects, release.Rollback, release.Earlier = []*unstructured.Unstructured{object}, false, nil
	plan := r.Plan(ctx, release, nil)
	// A Job or a Pod cannot run again in place.
	if old != nil && mayDelete(h) && (h.DeleteBeforeCreation || runsPods(record.Ref)) {
		if err := plan.Err(); conditions.IsProblem(err) {
			return nil, err
		}
		if err := r.deleteAndWait(ctx, record, old); err != nil {
			return nil, err
		}
		plan = r.Plan(ctx, release, nil)
	}
	if err := plan.Apply(ctx, apply.LastWave); err != nil {
		return nil, conditions.Prefix("creating a hook", err)
	}
	log.FromContext(ctx).Info("Created a hook", "object", record.String(), "phase", record.Phase)
	record.UID = plan.Entries()[0].UID
	return object, nil
}

// mayDelete is false of what takes data with it, or is not the Placement's alone.
func mayDelete(h *hook) bool {
	return h.entry.Mode == "" && apply.IsPrunable(h.entry.GroupKind(), h.GetAnnotations())
}

func (r *Runner) deleteAndWait(ctx context.Context, record *inventory.Hook, old *unstructured.Unstructured) error {
	if err := r.delete(ctx, record, old.GetUID()); err != nil {
		return err
	}
	client, entry := r.Member, record.Entry()
	isGone := func(ctx context.Context) (bool, error) {
		left, err := client.Get(ctx, entry.Ref, entry.Version)
		return left == nil || err != nil, nil
	}
	if gone, _ := isGone(ctx); gone {
		return nil
	}
	return &Wait{Reason: fleetv1.ReasonWaitingForHook, Message: fmt.Sprintf("waiting for the last %s to be deleted", record.Ref), Detail: podProblemOf(client, entry), IsOver: isGone}
}

func (r *Runner) resourceOf(ctx context.Context, record *inventory.Hook) (dynamic.ResourceInterface, error) {
	at, err := r.Member.Kinds.Lookup(ctx, record.GroupKind().WithVersion(record.Version))
	return r.Member.Resource(at, record.Namespace), err
}

func (r *Runner) delete(ctx context.Context, record *inventory.Hook, uid types.UID) error {
	resource, err := r.resourceOf(ctx, record)
	if err == nil {
		err = resource.Delete(ctx, record.Name, metav1.DeleteOptions{
			Preconditions: &metav1.Preconditions{UID: &uid}, PropagationPolicy: new(metav1.DeletePropagationBackground),
		})
	}
	if kubeapi.IgnoreStale(err) != nil {
		return fmt.Errorf("deleting the hook %s: %w", record.Ref, err)
	}
	return nil
}

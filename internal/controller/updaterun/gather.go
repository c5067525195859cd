package updaterun

import (
	"context"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

// gather collects what an active run's next step depends on.
func (r *Reconciler) gather(ctx context.Context, run *fleetv1.UpdateRun) (facts rollout.Facts, err error) {
	facts = rollout.Facts{Run: run, UpSince: r.upSince(), Now: r.Clock.Now()}
	if facts.Claim, err = r.claim(ctx, run); err != nil || facts.Claim.Standing != rollout.Held {
		return facts, err
	}
	if facts.Targets, err = r.targets(ctx, run); err != nil {
		return facts, err
	}
	facts.Deliveries, err = r.deliveries(ctx, run)
	return facts, err
}

// targets asks the API server when the cache lacks one, since a missing target is skipped for good.
func (r *Reconciler) targets(ctx context.Context, run *fleetv1.UpdateRun) (map[string]rollout.Target, error) {
	targets, err := listTargets(ctx, r.Client, run.Namespace)
	if err != nil {
		return nil, err
	}
	for _, name := range rollout.Unfinished(&run.Status) {
		if _, cached := targets[name]; !cached {
			return listTargets(ctx, r.Live, run.Namespace)
		}
	}
	return targets, nil
}

func listTargets(ctx context.Context, reader client.Reader, namespace string) (map[string]rollout.Target, error) {
	list := &fleetv1.SyncTargetList{}
	if err := reader.List(ctx, list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing SyncTargets: %w", err)
	}
	targets := make(map[string]rollout.Target, len(list.Items))
	for i := range list.Items {
		if target, exists := rollout.TargetOf(&list.Items[i]); exists {
			targets[target.Name] = target
		}
	}
	return targets, nil
}

// deliveries asks the API server for any that the cache does not show as this run's, because
// the cache may not have seen the last step's writes.
func (r *Reconciler) deliveries(ctx context.Context, run *fleetv1.UpdateRun) (map[string]*fleetv1.Delivery, error) {
	deliveries := map[string]*fleetv1.Delivery{}
	for _, cluster := range rollout.InFlight(&run.Status) {
		for _, reader := range []client.Reader{r.Client, r.Live} {
			delivery := &fleetv1.Delivery{}
			if err := reader.Get(ctx, deliveryKey(run, cluster), delivery); client.IgnoreNotFound(err) != nil {
				return nil, fmt.Errorf("reading the Delivery to %s: %w", cluster, err)
			}
			if delivery.Spec.RunUID == run.UID {
				deliveries[cluster] = delivery
				break
			}
		}
	}
	return deliveries, nil
}

// runs lists cached runs, which the caller must not change.
func (r *Reconciler) runs(ctx context.Context, namespace string, options ...client.ListOption) ([]fleetv1.UpdateRun, error) {
	list := &fleetv1.UpdateRunList{}
	err := r.Client.List(ctx, list, slices.Concat(options, []client.ListOption{client.InNamespace(namespace), client.UnsafeDisableDeepCopy})...)
	return list.Items, err
}

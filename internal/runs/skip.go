package runs

import (
	"context"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

// Skip adds clusters to a run's skipTargets. It locks on the generation, which keeps another's
// skip. A lock on the resourceVersion would lose to the status writes of a busy run.
func (c Client) Skip(ctx context.Context, run *fleetv1.UpdateRun, clusters []string) (err error) {
	if rollout.Initialized(run) {
		err = CheckInRun(run, clusters)
	} else {
		err = c.CheckTargets(ctx, run.Namespace, clusters)
	}
	if err != nil {
		return err
	}
	for {
		all, err := json.Marshal(sets.List(sets.New(run.Spec.SkipTargets...).Insert(clusters...)))
		if err != nil {
			return err
		}
		generation := run.Generation
		patch := fmt.Appendf(nil, `[{"op":"test","path":"/metadata/generation","value":%d},{"op":"add","path":"/spec/skipTargets","value":%s}]`, generation, all)
		err = c.Hub.Patch(ctx, run, client.RawPatch(types.JSONPatchType, patch))
		if err == nil || c.Hub.Get(ctx, client.ObjectKeyFromObject(run), run) != nil || run.Generation == generation {
			return err
		}
	}
}

// CheckInRun refuses a name that none of an initialized run's stages has.
func CheckInRun(run *fleetv1.UpdateRun, clusters []string) error {
	unknown := sets.New(clusters...)
	for _, stage := range rollout.Stages(&run.Status) {
		for _, cluster := range stage.Clusters {
			unknown.Delete(cluster.ClusterName)
		}
	}
	if unknown.Len() > 0 {
		return refuseRun(UnknownCluster, run, "run %s has no cluster %s", run.Name, conditions.Names(sets.List(unknown)))
	}
	return nil
}

// CheckTargets fails unless each name is a SyncTarget's, so that a mistyped one does not skip nothing.
func (c Client) CheckTargets(ctx context.Context, namespace string, targets []string) error {
	for _, name := range targets {
		if err := c.Hub.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &fleetv1.SyncTarget{}); err != nil {
			return err
		}
	}
	return nil
}

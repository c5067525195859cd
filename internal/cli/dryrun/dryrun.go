// Package dryrun asks a run's clusters what it would change on them.
package dryrun

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/cli/kube"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/names"
)

const (
	// parallelDryRuns also bounds what the answers take up on the hub.
	parallelDryRuns = 64
	// ttlMargin keeps the manager from deleting an answer that came at the last moment.
	ttlMargin = 5 * time.Second
)

// Client creates DryRuns, and deletes them again.
type Client struct {
	Hub    *kube.Cluster
	Labels map[string]string
	// Timeout is how long each cluster has to answer.
	Timeout time.Duration
}

// Ask calls answered once for each cluster, one call at a time.
func (c Client) Ask(ctx context.Context, run *fleetv1.UpdateRun, clusters []string, answered func(*fleetv1.DryRun)) error {
	var mutex sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelDryRuns)
	for _, cluster := range clusters {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			answer, err := c.ask(ctx, run, cluster)
			if err == nil {
				mutex.Lock()
				defer mutex.Unlock()
				answered(answer)
			}
			return err
		})
	}
	return group.Wait()
}

// ask returns a DryRun, which has no outcome if the cluster did not answer in time. If the plugin
// is killed before it can delete the DryRun, the manager does.
func (c Client) ask(ctx context.Context, run *fleetv1.UpdateRun, cluster string) (*fleetv1.DryRun, error) {
	request := &fleetv1.DryRun{
		ObjectMeta: metav1.ObjectMeta{Namespace: run.Namespace, Labels: maps.Clone(c.Labels)},
		Spec:       fleetv1.DryRunSpec{RunName: run.Name, TargetName: cluster, TTLSeconds: int32((c.Timeout + ttlMargin).Seconds())},
	}
	request.Name = names.WithSuffix(cluster, rand.String(10))
	request.Labels[fleetv1.RunLabel], request.Labels[fleetv1.TargetLabel] = run.Name, cluster

	// An interrupt must not cut the request short, or it could land after the deletion.
	creating, created := kube.CleanupContext(ctx)
	defer created()
	if err := c.Hub.Create(creating, request); err != nil {
		return nil, err
	}
	defer func() {
		ctx, cancel := kube.CleanupContext(ctx)
		defer cancel()
		_ = c.Hub.Delete(ctx, &fleetv1.DryRun{ObjectMeta: metav1.ObjectMeta{Namespace: request.Namespace, Name: request.Name}}) // Or else the manager does.
	}()

	waiting, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	answer, err := kube.Await(waiting, c.Hub, request, func(request *fleetv1.DryRun) bool {
		return conditions.Get(request.Status.Conditions, fleetv1.DryRunConditionSucceeded).IsPresent()
	})
	switch {
	case !errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, kube.ErrDeleted):
		return answer, err
	case answer.Status.Delivery == nil:
		return nil, fmt.Errorf("the manager has not taken up the dry run in %s; check that it runs on the hub, with its dryrun controller", c.Timeout)
	}
	return answer, nil
}

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/syncerpod"
)

// visits has one cluster join and leave, in either mode and by either deletionPolicy, while other faults strike.
type visits struct {
	*fleet

	random *rand.Rand
	// wanted has room for a step for each fault.
	wanted chan struct{}
}

func (v *visits) next() { v.wanted <- struct{}{} }

// visitUntil leaves the cluster in the fleet.
func (v *visits) visitUntil(ctx context.Context, over <-chan struct{}) error {
	isMember := false
	for {
		select {
		case <-over:
			if isMember {
				return nil
			}
			return v.join(ctx)
		case <-v.wanted:
		}
		step := v.join
		if isMember {
			step = v.leave
		}
		if err := step(ctx); err != nil {
			return err
		}
		isMember = !isMember
	}
}

func (v *visits) join(ctx context.Context) error {
	mode := pick(v.random, []string{"--pull", "--pull=false"})
	return retry(ctx, func(ctx context.Context) error {
		_, err := v.Plugin(ctx, "register", v.visitor.Name, "--from-context", v.visitor.Name, mode)
		return err
	})
}

func (v *visits) leave(ctx context.Context) error {
	policy := pick(v.random, []fleetv1.DeletionPolicy{fleetv1.DeletionPolicyOrphan, fleetv1.DeletionPolicyDelete})
	err := retry(ctx, func(ctx context.Context) error {
		target := &fleetv1.SyncTarget{ObjectMeta: named(v.visitor.Name)}
		err := v.Hub.Client.Get(ctx, keyOf(target.Name), target)
		if err == nil && target.DeletionTimestamp.IsZero() {
			if err = v.Hub.Client.Patch(ctx, target, mergePatch(`{"spec":{"deletionPolicy":%q}}`, policy)); err == nil {
				err = v.Hub.Client.Delete(ctx, target)
			}
		}
		if err != nil {
			return client.IgnoreNotFound(err)
		}
		return fmt.Errorf("violation: %s never left, by %s: %v", target.Name, policy, target.Status.Conditions)
	})
	if err == nil {
		_, err = v.visitor.Kubectl(ctx, "", strings.Fields(syncerpod.RemoveCommand(keyOf(v.visitor.Name)))...)
	}
	return err
}

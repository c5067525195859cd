package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/test/controlplane"
)

// checkCleanup follows the faults. A last release must leave nothing of the earlier ones, and
// deleting everything, with the manager killed meanwhile, must leave nothing at all.
func (u *user) checkCleanup(ctx context.Context, injector *injector) error {
	if err := u.awaitReady(ctx); err != nil {
		return err
	}
	run, err := u.release(ctx, "")
	if err != nil {
		return err
	}
	if run.Status.Phase != fleetv1.RunSucceeded {
		return fmt.Errorf("violation: a good release failed after the faults: %s", run.Status.Message)
	}
	if err := u.expectOnMembers(ctx, "configmap/"+run.Name, "deployment.apps/web"); err != nil {
		return err
	}

	for _, kind := range []string{"placements", "synctargets"} {
		if _, err := u.Hub.Kubectl(ctx, "", "delete", kind, "--all", "--wait=false", "--namespace", namespace); err != nil {
			return err
		}
		pause(ctx, upTo(u.random, 50*time.Millisecond))
		if err := injector.killManager(ctx); err != nil {
			return err
		}
		if err := retry(ctx, func(ctx context.Context) error { return expect(ctx, u.Hub, kind) }); err != nil {
			return err
		}
	}
	return errors.Join(u.expectOnMembers(ctx), expect(ctx, u.Hub, "deliveries,resourcesnapshots,deployments,serviceaccounts,roles,rolebindings,leases"))
}

func (u *user) expectOnMembers(ctx context.Context, want ...string) (err error) {
	for _, member := range u.Members {
		err = errors.Join(err, expect(ctx, member, "configmaps,deployments", want...))
	}
	return err
}

// expect fails unless a cluster's namespace has exactly the wanted objects of these kinds.
func expect(ctx context.Context, cluster *controlplane.Cluster, kinds string, want ...string) error {
	output, err := cluster.Kubectl(ctx, "", "get", kinds, "--namespace", namespace, "--output=name")
	if got := strings.Fields(output); err == nil && !slices.Equal(got, want) {
		return fmt.Errorf("violation: %s holds %v, and should hold %v", cluster.Name, got, want)
	}
	return err
}

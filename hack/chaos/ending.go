package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/test/controlplane"
)

// ending is what must hold once the faults are over.
type ending struct {
	*user

	author *author
}

func (e ending) check(ctx context.Context) error {
	for _, step := range []func(context.Context) error{e.awaitReady, e.checkReadyDeliveries, e.checkLastReleases, e.checkDeletion} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// checkReadyDeliveries comes before any further release could mend a member.
func (e ending) checkReadyDeliveries(ctx context.Context) error {
	// That is time for runs to end, and for a syncer that was away to report.
	ctx, cancel := context.WithTimeout(ctx, 3*stageTimeout)
	defer cancel()
	return retry(ctx, func(ctx context.Context) error {
		deliveries := &fleetv1.DeliveryList{}
		if err := e.Hub.Client.List(ctx, deliveries, client.InNamespace(namespace)); err != nil {
			return err
		}
		for _, delivery := range slices.DeleteFunc(deliveries.Items, func(d fleetv1.Delivery) bool { return !isReady(&d) }) {
			if err := e.checkHeld(ctx, &delivery.Spec); err != nil {
				return err
			}
		}
		return nil
	})
}

func (e ending) checkHeld(ctx context.Context, spec *fleetv1.DeliverySpec) error {
	version, space := int(spec.ResourceSnapshotIndex), namespace
	if spec.PlacementName != app {
		snapshot := &fleetv1.ResourceSnapshot{}
		if err := e.Hub.Client.Get(ctx, keyOf(names.Snapshot(spec.PlacementName, spec.ResourceSnapshotIndex)), snapshot); err != nil {
			return err
		}
		version, space = e.author.versions[snapshot.Spec.Sources[0].Revision][spec.PlacementName], spec.PlacementName
	}
	member := e.Members[slices.IndexFunc(e.Members, func(m *controlplane.Cluster) bool { return m.Name == spec.TargetName })]
	return errors.Join(
		expect(ctx, member, space, []string{"configmaps,deployments", "--selector", versionLabel + "=" + strconv.Itoa(version)}, "configmap/"+releaseName(version), "deployment.apps/web"),
		expect(ctx, member, space, []string{"serviceaccounts"}, "serviceaccount/web"))
}

// checkLastReleases requires that good ones reach every cluster, and leave nothing of the earlier ones.
func (e ending) checkLastReleases(ctx context.Context) error {
	if err := e.author.commit(ctx, 0, base, chart); err != nil {
		return err
	}
	run, err := e.release(ctx, "")
	if err != nil {
		return err
	} else if run.Status.Phase != fleetv1.RunSucceeded {
		return fmt.Errorf("violation: a good release failed after the faults: %s", run.Status.Message)
	}
	for _, name := range []string{base, chart} {
		err := retry(ctx, func(ctx context.Context) error {
			placement := &fleetv1.Placement{}
			if err := e.Hub.Client.Get(ctx, keyOf(name), placement); err != nil {
				return err
			}
			upToDate, sources := meta.FindStatusCondition(placement.Status.Conditions, fleetv1.PlacementConditionUpToDate), placement.Status.Sources
			if upToDate == nil || upToDate.Status != "True" || e.author.versions[sources[0].Revision][name] != e.author.count {
				return fmt.Errorf("violation: a good commit never shipped to %s: %v", name, upToDate)
			}
			return expectOn(ctx, e.Members, name, "configmap/"+releaseName(e.author.count), "deployment.apps/web")
		})
		if err != nil {
			return err
		}
	}
	return expectOn(ctx, e.Members[:members], namespace, "configmap/"+run.Name, "deployment.apps/web")
}

// checkDeletion requires that deleting everything, with the managers ended meanwhile, leaves nothing at all.
func (e ending) checkDeletion(ctx context.Context) error {
	for _, kind := range []string{"placements", "synctargets"} {
		if _, err := e.Hub.Kubectl(ctx, "", "delete", kind, "--all", "--wait=false", "--namespace", namespace); err != nil {
			return err
		}
		pause(ctx, upTo(e.random, 50*time.Millisecond))
		for _, manager := range managers {
			if err := retry(ctx, func(context.Context) error { return e.Pods.Signal(manager, syscall.SIGTERM) }); err != nil {
				return err
			}
		}
		if err := retry(ctx, func(ctx context.Context) error { return expect(ctx, e.Hub, namespace, []string{kind}) }); err != nil {
			return err
		}
	}
	return errors.Join(expectOn(ctx, e.Members, namespace), expectOn(ctx, e.Members, base), expectOn(ctx, e.Members, chart),
		expect(ctx, e.Hub, namespace, []string{"deliveries,resourcesnapshots,deployments,serviceaccounts,roles,rolebindings,leases"}))
}

func expectOn(ctx context.Context, members []*controlplane.Cluster, space string, want ...string) (err error) {
	for _, member := range members {
		err = errors.Join(err, expect(ctx, member, space, []string{"configmaps,deployments"}, want...))
	}
	return err
}

// expect fails unless `kubectl get` finds exactly the wanted objects in a cluster's namespace.
func expect(ctx context.Context, cluster *controlplane.Cluster, space string, args []string, want ...string) error {
	output, err := cluster.Kubectl(ctx, "", append([]string{"get", "--namespace", space, "--output=name"}, args...)...)
	if got := strings.Fields(output); err == nil && !slices.Equal(got, want) {
		return fmt.Errorf("violation: %s holds %v in %s, and should hold %v", cluster.Name, got, space, want)
	}
	return err
}

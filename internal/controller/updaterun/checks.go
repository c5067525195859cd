package updaterun

import (
	"context"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/names"
)

// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=checks,verbs=list;watch;create

const eventCheckRefused = "CheckRefused"

// checks returns the Placement's, which the caller must not change.
func (r *Reconciler) checks(ctx context.Context, run *fleetv1.UpdateRun) ([]fleetv1.Check, error) {
	list := &fleetv1.CheckList{}
	err := r.Client.List(ctx, list, client.InNamespace(run.Namespace), client.MatchingFields{byPlacement: run.Spec.PlacementName}, client.UnsafeDisableDeepCopy)
	if err != nil {
		return nil, fmt.Errorf("listing Checks: %w", err)
	}
	return list.Items, nil
}

// createChecks creates Checks, which go when their run does. One that fails does not delay the others.
func (r *Reconciler) createChecks(ctx context.Context, run *fleetv1.UpdateRun, specs []fleetv1.CheckSpec) error {
	var group errgroup.Group
	group.SetLimit(parallelDeliveries)
	for _, spec := range specs {
		spec.AllowInsecureAddresses = r.Addresses.AllowInsecure
		name := names.Check(run.Name, strings.ToLower(string(spec.Type)), spec.TargetName, fmt.Sprint(run.UID, "/", spec.StageName, "/", spec.Side))
		object := &fleetv1.Check{ObjectMeta: childMeta(run, name), Spec: spec}
		metav1.SetMetaDataLabel(&object.ObjectMeta, fleetv1.TargetLabel, spec.TargetName)
		group.Go(func() error {
			if err := client.IgnoreAlreadyExists(r.Client.Create(ctx, object)); err != nil {
				return fmt.Errorf("creating Check %s: %w", name, err)
			}
			return nil
		})
	}
	err := group.Wait()
	if err != nil && ctx.Err() == nil {
		r.Recorder.Eventf(run, nil, corev1.EventTypeWarning, eventCheckRefused, "Check", "%s", conditions.Truncate(err.Error(), conditions.MaxMessageBytes))
	}
	return err
}

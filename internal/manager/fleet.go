package manager

import (
	"context"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/sluice-fleet/sluice/internal/controller/dryrun"
	"github.com/sluice-fleet/sluice/internal/controller/placement"
	"github.com/sluice-fleet/sluice/internal/controller/synctarget"
	"github.com/sluice-fleet/sluice/internal/controller/updaterun"
)

func fleetControllers() []string {
	return []string{dryrun.Name, placement.Name, synctarget.Name, updaterun.Name}
}

func addFleetControllers(ctx context.Context, mgr ctrl.Manager, o Options, d Dependencies) error {
	if o.runs(dryrun.Name) {
		r := &dryrun.Reconciler{Client: mgr.GetClient(), Live: mgr.GetAPIReader(), Clock: d.Clock}
		if err := r.SetupWithManager(ctx, mgr, controllerOptions(d)); err != nil {
			return err
		}
	}
	if o.runs(placement.Name) {
		r := &placement.Reconciler{Client: mgr.GetClient(), Live: mgr.GetAPIReader(), Clock: d.Clock}
		if err := r.SetupWithManager(ctx, mgr, controllerOptions(d)); err != nil {
			return err
		}
	}
	if o.runs(synctarget.Name) {
		r := &synctarget.Reconciler{
			Client: mgr.GetClient(), Live: mgr.GetAPIReader(), Recorder: mgr.GetEventRecorder("sluice.dev/" + synctarget.Name),
			Clock: d.Clock, Syncer: o.Syncer,
		}
		if err := r.SetupWithManager(mgr, controllerOptions(d)); err != nil {
			return err
		}
	}
	if o.runs(updaterun.Name) {
		metrics, err := updaterun.NewMetrics(d.Registry)
		if err != nil {
			return err
		}
		r := &updaterun.Reconciler{
			Client: mgr.GetClient(), Live: mgr.GetAPIReader(), Recorder: mgr.GetEventRecorder("sluice.dev/" + updaterun.Name),
			Clock: d.Clock, Metrics: metrics,
		}
		if err := r.SetupWithManager(ctx, mgr, controllerOptions(d)); err != nil {
			return err
		}
	}
	return nil
}

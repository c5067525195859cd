package manager

import (
	"context"
	"errors"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/sluice-fleet/sluice/internal/child"
	"github.com/sluice-fleet/sluice/internal/controller/dryrun"
	"github.com/sluice-fleet/sluice/internal/controller/placement"
	"github.com/sluice-fleet/sluice/internal/controller/sourcestatus"
	"github.com/sluice-fleet/sluice/internal/controller/synctarget"
	"github.com/sluice-fleet/sluice/internal/controller/updaterun"
	"github.com/sluice-fleet/sluice/internal/source/fetch"
)

func fleetControllers() []string {
	return []string{dryrun.Name, placement.Name, synctarget.Name, updaterun.Name}
}

func addFleetControllers(ctx context.Context, mgr ctrl.Manager, o Options, d Dependencies) error {
	children := &child.Pool{Program: d.Program, KeepsSpare: true}
	fetcher := fetch.New(mgr.GetAPIReader(), children, o.Addresses, d.Clock)
	if o.runs(dryrun.Name) {
		r := &dryrun.Reconciler{Client: mgr.GetClient(), Live: mgr.GetAPIReader(), Clock: d.Clock}
		if err := r.SetupWithManager(ctx, mgr, controllerOptions(d)); err != nil {
			return err
		}
	}
	if o.runs(placement.Name) {
		r := &placement.Reconciler{Client: mgr.GetClient(), Live: mgr.GetAPIReader(), Clock: d.Clock}
		sources := &sourcestatus.Reconciler{Client: mgr.GetClient(), Fetcher: fetcher, Clock: d.Clock}
		if err := errors.Join(r.SetupWithManager(ctx, mgr, controllerOptions(d)), sources.SetupWithManager(mgr, controllerOptions(d))); err != nil {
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
			Clock: d.Clock, Metrics: metrics, Fetcher: fetcher, Children: children,
		}
		if err := r.SetupWithManager(ctx, mgr, controllerOptions(d)); err != nil {
			return err
		}
	}
	return nil
}

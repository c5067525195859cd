package manager

import (
	"context"
	"errors"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice-fleet/sluice/internal/child"
	"github.com/sluice-fleet/sluice/internal/controller/check"
	"github.com/sluice-fleet/sluice/internal/controller/dryrun"
	"github.com/sluice-fleet/sluice/internal/controller/notifier"
	"github.com/sluice-fleet/sluice/internal/controller/placement"
	"github.com/sluice-fleet/sluice/internal/controller/registration"
	"github.com/sluice-fleet/sluice/internal/controller/sourcestatus"
	"github.com/sluice-fleet/sluice/internal/controller/suspension"
	"github.com/sluice-fleet/sluice/internal/controller/synctarget"
	"github.com/sluice-fleet/sluice/internal/controller/updaterun"
	"github.com/sluice-fleet/sluice/internal/controller/updatewindow"
	"github.com/sluice-fleet/sluice/internal/index"
	"github.com/sluice-fleet/sluice/internal/runs"
	"github.com/sluice-fleet/sluice/internal/source/fetch"
	"github.com/sluice-fleet/sluice/internal/sourcebuild"
)

func fleetControllers() []string {
	return []string{dryrun.Name, notifier.Name, placement.Name, registration.Name, synctarget.Name, updaterun.Name}
}

func addFleetControllers(ctx context.Context, mgr ctrl.Manager, o Options, d Dependencies) error {
	children := &child.Pool{Program: d.Program, KeepsSpare: true}
	builder := sourcebuild.New(mgr.GetAPIReader(), fetch.New(mgr.GetAPIReader(), children, o.Addresses, d.Clock), children)
	if err := index.Add(ctx, mgr.GetFieldIndexer()); err != nil {
		return err
	}
	if o.runs(dryrun.Name) {
		r := &dryrun.Reconciler{Client: mgr.GetClient(), Live: mgr.GetAPIReader(), Clock: d.Clock}
		if err := r.SetupWithManager(ctx, mgr, controllerOptions(d)); err != nil {
			return err
		}
	}
	if o.runs(notifier.Name) {
		r := &notifier.Reconciler{Client: mgr.GetClient(), Live: mgr.GetAPIReader(), Clock: d.Clock, Addresses: o.Addresses}
		if err := r.SetupWithManager(mgr, controllerOptions(d)); err != nil {
			return err
		}
	}
	if o.runs(placement.Name) {
		if err := addPlacementControllers(ctx, mgr, builder, d); err != nil {
			return err
		}
	}
	if o.runs(registration.Name) {
		r := &registration.Reconciler{Client: mgr.GetClient(), Clock: d.Clock}
		if err := r.SetupWithManager(mgr, controllerOptions(d)); err != nil {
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
		return addRunControllers(ctx, mgr, builder, o, d)
	}
	return nil
}

func addRunControllers(ctx context.Context, mgr ctrl.Manager, builder *sourcebuild.Builder, o Options, d Dependencies) error {
	metrics, err := updaterun.NewMetrics(d.Registry)
	if err != nil {
		return err
	}
	updateRuns := &updaterun.Reconciler{
		Client: mgr.GetClient(), Live: mgr.GetAPIReader(), Recorder: mgr.GetEventRecorder("sluice.dev/" + updaterun.Name),
		Clock: d.Clock, Metrics: metrics, Builder: builder, Addresses: o.Addresses,
	}
	checks := &check.Reconciler{Client: mgr.GetClient(), Live: mgr.GetAPIReader()}
	windows := &updatewindow.Reconciler{Client: mgr.GetClient(), Clock: d.Clock}
	return errors.Join(
		updateRuns.SetupWithManager(ctx, mgr, controllerOptions(d)), checks.SetupWithManager(mgr, controllerOptions(d)), windows.SetupWithManager(mgr, controllerOptions(d)))
}

func addPlacementControllers(ctx context.Context, mgr ctrl.Manager, builder *sourcebuild.Builder, d Dependencies) error {
	live, err := client.New(mgr.GetConfig(), client.Options{HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper()})
	if err != nil {
		return err
	}
	placements := &placement.Reconciler{
		Client: mgr.GetClient(), Live: live, Clock: d.Clock,
		Runs: runs.Client{Hub: live, ManagedBy: "sluice"}, Recorder: mgr.GetEventRecorder("sluice.dev/" + placement.Name),
	}
	sources := &sourcestatus.Reconciler{Client: mgr.GetClient(), Live: live, Builder: builder, Clock: d.Clock}
	suspensions := &suspension.Reconciler{Client: mgr.GetClient()}
	return errors.Join(
		placements.SetupWithManager(ctx, mgr, controllerOptions(d)), sources.SetupWithManager(mgr, controllerOptions(d)), suspensions.SetupWithManager(mgr, controllerOptions(d)))
}

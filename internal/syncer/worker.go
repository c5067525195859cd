package syncer

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-fleet/sluice/internal/heartbeat"
	"github.com/sluice-fleet/sluice/internal/syncer/charts"
	"github.com/sluice-fleet/sluice/internal/syncer/checks"
	"github.com/sluice-fleet/sluice/internal/syncer/hub"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
	"github.com/sluice-fleet/sluice/internal/syncer/offline"
	"github.com/sluice-fleet/sluice/internal/version"
)

// worker is all that a syncer does in both modes. It implements [pull.Worker], which describes its methods.
type worker struct {
	connection    *member.Connection
	current       *currentCluster
	renderer      *charts.Renderer
	deliveries    *reconciler
	checks        checks.Reconciler
	reportChanged chan struct{}
}

func newWorker(o Options, connection *member.Connection, copies *offline.Copies) *worker {
	w := &worker{connection: connection, current: &currentCluster{target: o.Target}, renderer: charts.NewRenderer(o.Program), reportChanged: make(chan struct{}, 1)}
	w.deliveries = newReconciler(w.current, w.renderer, copies)
	w.current.changed, connection.Interval = w.deliveries.enqueue, o.HeartbeatInterval
	return w
}

func (w *worker) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	w.connection.Changed = func(status member.Status) {
		w.current.set(ctx, status)
		w.deliveries.enqueueAll()
		select {
		case w.reportChanged <- struct{}{}:
		default:
		}
	}
	group.Go(func() error { return w.connection.Start(ctx) })
	group.Go(func() error { return w.deliveries.run(ctx) })
	return group.Wait()
}

func (w *worker) Follow(ctx context.Context, hub *hub.Client) error {
	dryRuns, err := newDryRunController(ctx, hub, w.current, w.renderer)
	if err != nil {
		return err
	}
	w.checks.Hub, w.checks.Live, w.checks.Member, w.checks.Clock = hub, hub.Live, w.current.client, hub.Clock
	checker, err := w.checks.Controller(ctx, hub.Cache)
	if err != nil {
		return err
	}
	group, following := errgroup.WithContext(ctx)
	group.Go(func() error { return hub.Cache.Start(following) })
	if hub.Cache.WaitForCacheSync(following) { // With no informer yet, it waits only for the start.
		group.Go(func() error { return w.deliveries.follow(following, hub) })
		group.Go(func() error { return checker.Start(following) })
		group.Go(func() error { return dryRuns.Start(following) })
	}
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

func (w *worker) WorkOffline(ctx context.Context) error { return w.deliveries.enqueueCopies(ctx) }

func (w *worker) Report() heartbeat.Report {
	report := w.current.report()
	report.SyncerVersion = version.String()
	return report
}

func (w *worker) ReportChanged() <-chan struct{} { return w.reportChanged }

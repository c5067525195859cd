// Package syncer is the process that runs for each SyncTarget. It watches that target's
// Deliveries on the hub, carries them out on the member, and reports.
//
// [Cluster] joins the packages below this one: it decides the order of their calls, and stores the
// inventory between them.
package syncer

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	ctrlmanager "sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/heartbeat"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/internal/syncer/charts"
	"github.com/sluice-fleet/sluice/internal/syncer/checks"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

const releaseTimeout = 5 * time.Second

// Options are the syncer's flags. The manager sets them in the syncer's Deployment.
type Options struct {
	Namespace, Target string
	Identity          string
	MemberKubeconfig  string
	HeartbeatInterval time.Duration
	AllowInsecure     bool
	ProbeAddress      string
	// Program is what child processes run. It is no flag.
	Program string
}

// BindFlags registers the options with flags.
func (o *Options) BindFlags(flags *flag.FlagSet) {
	flags.StringVar(&o.Namespace, "namespace", "", "The SyncTarget's namespace.")
	flags.StringVar(&o.Target, "target", "", "The SyncTarget's name.")
	flags.StringVar(&o.Identity, "identity", "", "The name under which to hold the Lease. No other live syncer may share it.")
	flags.StringVar(&o.MemberKubeconfig, "member-kubeconfig", "", "The path of the member's kubeconfig.")
	flags.DurationVar(&o.HeartbeatInterval, "heartbeat-interval", heartbeat.DefaultInterval, "How often to probe the member and renew the Lease.")
	flags.BoolVar(&o.AllowInsecure, "allow-insecure-kubeconfig", false, "Accept a kubeconfig that does not verify the server with TLS.")
	flags.StringVar(&o.ProbeAddress, "health-probe-bind-address", "0", "Where to serve /healthz and /readyz; 0 for nowhere.")
}

// Run acts for one SyncTarget until ctx ends, or until the Lease is lost.
func Run(ctx context.Context, hub *rest.Config, o Options) error {
	if o.Namespace == "" || o.Target == "" || o.Identity == "" || o.MemberKubeconfig == "" {
		return errors.New("--namespace, --target, --identity and --member-kubeconfig are required")
	}
	leases, err := coordinationclient.NewForConfig(hub)
	if err != nil {
		return err
	}
	holder := &heartbeat.Holder{
		Leases: leases.Leases(o.Namespace), Name: names.Syncer(o.Target), Identity: o.Identity, Interval: o.HeartbeatInterval, Clock: clock.RealClock{},
	}
	mgr, err := newManager(hub, o)
	if err != nil {
		return err
	}

	var held atomic.Bool
	ready := func(*http.Request) error {
		if !held.Load() {
			return errors.New("the Lease is not held")
		}
		return nil
	}
	work := func(ctx context.Context) error {
		if holder.Acquire(ctx) != nil {
			return nil // Acquire fails only when ctx ends.
		}
		held.Store(true)
		if err := serve(ctx, mgr, holder, o); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
		defer cancel()
		return holder.Release(ctx)
	}
	if err := errors.Join(mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("lease", ready), mgr.Add(ctrlmanager.RunnableFunc(work))); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func newManager(hub *rest.Config, o Options) (ctrl.Manager, error) {
	scheme := runtime.NewScheme()
	// Only the one kind, since the whole core group would take memory in every syncer.
	scheme.AddKnownTypes(corev1.SchemeGroupVersion, &corev1.Secret{})
	metav1.AddToGroupVersion(scheme, corev1.SchemeGroupVersion)
	if err := fleetv1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	mgr, err := ctrl.NewManager(hub, ctrl.Options{
		Scheme:                 scheme,
		HealthProbeBindAddress: o.ProbeAddress,
		Metrics:                metricsserver.Options{BindAddress: "0"},
		Cache: cache.Options{
			DefaultNamespaces:    map[string]cache.Config{o.Namespace: {}},
			DefaultLabelSelector: labels.SelectorFromSet(labels.Set{fleetv1.TargetLabel: o.Target}),
			// People write these, and should not have to say the target twice.
			ByObject: map[client.Object]cache.ByObject{
				&fleetv1.DryRun{}: {Label: labels.Everything(), Field: fields.OneTermEqualSelector("spec.targetName", o.Target)},
			},
		},
	})
	if err != nil {
		return nil, fmt.Errorf("connecting to the hub: %w", err)
	}
	return mgr, nil
}

// serve does all that needs the Lease. Its parts stop together, and it returns once they have.
func serve(ctx context.Context, mgr ctrl.Manager, holder *heartbeat.Holder, o Options) error {
	group, ctx := errgroup.WithContext(ctx)
	reports := make(chan heartbeat.Report)
	current := &currentCluster{target: o.Target}
	renderer := charts.NewRenderer(o.Program)
	r := newReconciler(mgr, current, renderer, o.Target)
	current.changed = r.enqueue
	connection := &member.Connection{KubeconfigPath: o.MemberKubeconfig, AllowInsecure: o.AllowInsecure, Interval: o.HeartbeatInterval}
	connection.Changed = func(status member.Status) {
		current.set(ctx, status)
		r.enqueueAll(ctx)
		select {
		case reports <- status.Report:
		case <-ctx.Done():
		}
	}
	deliveries, err := r.controller(mgr)
	if err != nil {
		return err
	}
	dryRuns, err := newDryRunController(mgr, current, renderer)
	if err != nil {
		return err
	}
	checker, err := (&checks.Reconciler{Hub: mgr.GetClient(), Live: mgr.GetAPIReader(), Member: current.client, Clock: clock.RealClock{}}).Controller(mgr)
	if err != nil {
		return err
	}
	group.Go(func() error { return checker.Start(ctx) })
	group.Go(func() error { return holder.Keep(ctx, reports) })
	group.Go(func() error { return connection.Start(ctx) })
	group.Go(func() error { return deliveries.Start(ctx) })
	group.Go(func() error { return dryRuns.Start(ctx) })
	return group.Wait()
}

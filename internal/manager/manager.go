// Package manager assembles the hub's controllers, so that tests run what users run.
package manager

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/healthz"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/controller/synctarget"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/statemetrics"
	"github.com/sluice-fleet/sluice/internal/version"
)

const (
	workers    = 8
	firstRetry = 20 * time.Millisecond
	// A reconcile that fails is retried with backoff, not at its deadline, so a timeout can be this late.
	lastRetry = 15 * time.Second
)

// Dependencies are what a test replaces to control time, and to see when the controllers are idle.
type Dependencies struct {
	Registry prometheus.Registerer
	Clock    clock.PassiveClock
	// Program is what child processes run.
	Program string
	// NewQueue and NewInformer are controller-runtime's own when nil.
	NewQueue    func(controller string, limiter workqueue.TypedRateLimiter[ctrl.Request]) workqueue.TypedRateLimitingInterface[ctrl.Request]
	NewInformer func(toolscache.ListerWatcher, runtime.Object, time.Duration, toolscache.Indexers) toolscache.SharedIndexInformer
}

// Run runs the controllers until ctx ends.
func Run(ctx context.Context, hub *rest.Config, o Options, d Dependencies) error {
	if err := o.validate(); err != nil {
		return err
	}
	hub = kubeapi.WithoutCompression(hub)
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), fleetv1.AddToScheme(scheme), addProvisioningToScheme(scheme)); err != nil {
		return err
	}
	mgr, err := ctrl.NewManager(hub, ctrl.Options{
		Scheme:                        scheme,
		Cache:                         cacheOptions(o.Namespace, d),
		Metrics:                       o.Metrics.server(),
		HealthProbeBindAddress:        o.ProbeAddress,
		LeaderElection:                o.LeaderElect,
		LeaderElectionNamespace:       o.LeaderNamespace,
		LeaderElectionID:              "sluice-manager",
		LeaderElectionReleaseOnCancel: true,
	})
	if err != nil {
		return fmt.Errorf("connecting to the hub: %w", err)
	}
	if err := o.inheritImages(ctx, mgr.GetAPIReader()); err != nil {
		return err
	}
	if err := errors.Join(addFleetControllers(ctx, mgr, o, d), addProvisioningControllers(ctx, mgr, o, d)); err != nil {
		return fmt.Errorf("setting up the controllers: %w", err)
	}
	state := &statemetrics.Collector{Cache: mgr.GetCache(), Registry: d.Registry, WatchFilter: o.Provisioning.WatchFilter}
	if err := errors.Join(mgr.Add(state), mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("ping", healthz.Ping)); err != nil {
		return err
	}
	mgr.GetLogger().Info("Starting", "version", version.String(), "syncerImage", o.Syncer.Image, "runnerImage", o.Provisioning.RunnerImage)
	return mgr.Start(ctx)
}

func controllerOptions(d Dependencies) controller.Options {
	return controller.Options{
		NewQueue:                d.NewQueue,
		MaxConcurrentReconciles: workers,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](firstRetry, lastRetry),
		// The check is per process, and would refuse a second Run.
		SkipNameValidation: new(true),
	}
}

// cacheOptions keep the manager's memory independent of what else is on the hub.
func cacheOptions(namespace string, d Dependencies) cache.Options {
	byObject := map[client.Object]cache.ByObject{&corev1.ConfigMap{}: {Transform: nameOnly}, &corev1.Secret{}: {Transform: nameOnly}}
	for _, kind := range synctarget.ChildKinds() {
		byObject[kind] = cache.ByObject{Label: synctarget.ChildSelector()}
	}
	narrowProvisioningCache(byObject)
	options := cache.Options{ByObject: byObject, DefaultTransform: stripManagedFields, ReaderFailOnMissingInformer: true, NewInformer: d.NewInformer}
	if namespace != "" {
		options.DefaultNamespaces = map[string]cache.Config{namespace: {}}
	}
	return options
}

// stripManagedFields drops the managed fields of the kinds that a fleet has thousands of. An update that lacks
// them leaves them as they are, and costs the API server less.
func stripManagedFields(item any) (any, error) {
	switch item.(type) {
	case *fleetv1.Check, *fleetv1.Delivery, *fleetv1.SyncTarget:
		return cache.TransformStripManagedFields()(item)
	}
	return item, nil
}

// nameOnly drops annotations too, where `kubectl apply` keeps a copy of the content.
func nameOnly(item any) (any, error) {
	if object, ok := item.(*metav1.PartialObjectMetadata); ok {
		object.Labels, object.Annotations, object.ManagedFields = nil, nil, nil
	}
	return item, nil
}

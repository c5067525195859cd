// Package live keeps a copy of one namespace's Sluice objects current, and knows when it is not.
package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	controlplanev1 "github.com/sluice-fleet/sluice/api/controlplane/v1beta1"
	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/cli/kube"
)

const (
	probeInterval = 2 * time.Second
	probeTimeout  = 5 * time.Second
	listTimeout   = 2 * time.Minute
)

var errWatchEnded = errors.New("a watch has ended")

// Objects are sorted by name. They are shared, and must not be changed.
type Objects struct {
	Targets       []fleetv1.SyncTarget
	Placements    []fleetv1.Placement
	Deliveries    []fleetv1.Delivery
	Runs          []fleetv1.UpdateRun
	Checks        []fleetv1.Check
	Windows       []fleetv1.UpdateWindow
	Applies       []infrav1.WorkspaceTemplateApply
	CAPTClusters  []infrav1.CAPTCluster
	ControlPlanes []controlplanev1.CAPTControlPlane
}

// State is a namespace as it was last seen.
type State struct {
	Objects

	// IsLoaded is false until the first list.
	IsLoaded bool
	// Err says why the objects are not current. They last were at LastSeen.
	Err      error
	LastSeen time.Time
}

// IsLive reports whether the objects are current.
func (s State) IsLive() bool { return s.IsLoaded && s.Err == nil }

// Namespace follows one. It does not use informers, which retry out of sight, and so cannot say when they are behind.
type Namespace struct {
	hub  *kube.Cluster
	name string

	mutex   sync.Mutex
	kinds   []*kind
	state   State
	changed chan struct{}
}

type kind struct {
	emptyList client.ObjectList
	// isOptional is for provisioning, which a hub may lack and a role may leave out.
	isOptional bool
	// publish sets the kind's field of Objects.
	publish func(map[string]client.Object)

	objects    map[string]client.Object
	hasChanged bool
}

func newKind[T any](field *[]T, emptyList client.ObjectList, isOptional bool) *kind {
	return &kind{emptyList: emptyList, isOptional: isOptional, publish: func(objects map[string]client.Object) {
		*field = make([]T, 0, len(objects))
		for _, name := range slices.Sorted(maps.Keys(objects)) {
			*field = append(*field, *any(objects[name]).(*T))
		}
	}}
}

// New returns a Namespace that is yet to be Run.
func New(hub *kube.Cluster, name string) *Namespace {
	n := &Namespace{hub: hub, name: name, changed: make(chan struct{})}
	o := &n.state.Objects
	n.kinds = []*kind{
		newKind(&o.Targets, &fleetv1.SyncTargetList{}, false),
		newKind(&o.Placements, &fleetv1.PlacementList{}, false),
		newKind(&o.Deliveries, &fleetv1.DeliveryList{}, false),
		newKind(&o.Runs, &fleetv1.UpdateRunList{}, false),
		newKind(&o.Checks, &fleetv1.CheckList{}, false),
		newKind(&o.Windows, &fleetv1.UpdateWindowList{}, false),
		newKind(&o.Applies, &infrav1.WorkspaceTemplateApplyList{}, true),
		newKind(&o.CAPTClusters, &infrav1.CAPTClusterList{}, true),
		newKind(&o.ControlPlanes, &controlplanev1.CAPTControlPlaneList{}, true),
	}
	return n
}

// State also returns a channel that is closed at the next change.
func (n *Namespace) State() (State, <-chan struct{}) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	for _, k := range n.kinds {
		if k.hasChanged {
			k.publish(k.objects)
			k.hasChanged = false
		}
	}
	return n.state, n.changed
}

func (n *Namespace) update(change func()) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	change()
	close(n.changed)
	n.changed = make(chan struct{})
}

// Run follows the hub until ctx ends, through any outage.
func (n *Namespace) Run(ctx context.Context) {
	for ctx.Err() == nil {
		err := n.hub.Explain(n.follow(ctx))
		n.update(func() { n.state.Err = err })
		sleep(ctx, time.Second)
	}
}

// follow lists every kind, and then watches them until one fails.
func (n *Namespace) follow(ctx context.Context) error {
	if err := n.probe(ctx); err != nil {
		return err
	}
	lists := make([]client.ObjectList, len(n.kinds))
	listing, limited := errgroup.WithContext(ctx)
	for i, k := range n.kinds {
		listing.Go(func() (err error) {
			lists[i], err = n.list(limited, k)
			return err
		})
	}
	if err := listing.Wait(); err != nil {
		return err
	}
	n.update(func() {
		for i, k := range n.kinds {
			k.replace(lists[i])
		}
		n.state.IsLoaded, n.state.Err, n.state.LastSeen = true, nil, time.Now()
	})

	watching, ctx := errgroup.WithContext(ctx)
	for i, k := range n.kinds {
		if version := lists[i].GetResourceVersion(); version != "" {
			watching.Go(func() error { return n.watch(ctx, k, version) })
		}
	}
	watching.Go(func() error { return n.keepProbing(ctx) })
	return watching.Wait()
}

// list returns an empty list without a version for an optional kind that cannot be had.
func (n *Namespace) list(ctx context.Context, k *kind) (client.ObjectList, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	list := k.emptyList.DeepCopyObject().(client.ObjectList)
	if err := n.hub.List(ctx, list, client.InNamespace(n.name)); err != nil && (!k.isOptional || !kube.IsUnavailableKind(err)) {
		return nil, err
	}
	return list, nil
}

func (k *kind) replace(list client.ObjectList) {
	k.objects, k.hasChanged = map[string]client.Object{}, true
	_ = meta.EachListItem(list, func(item runtime.Object) error { // It fails only for what is no list.
		k.put(item.(client.Object))
		return nil
	})
}

func (k *kind) put(object client.Object) {
	object.SetManagedFields(nil)
	k.objects[object.GetName()], k.hasChanged = object, true
}

func (n *Namespace) watch(ctx context.Context, k *kind, version string) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(errWatchEnded)
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, version, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			resumed, err := n.hub.Watch(ctx, k.emptyList, &client.ListOptions{Namespace: n.name, Raw: &options})
			if err != nil {
				fail(err) // A RetryWatcher would go on trying in silence.
			}
			return resumed, err
		},
	})
	if err != nil {
		return err
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		object, isObject := event.Object.(client.Object)
		if !isObject {
			return fmt.Errorf("a watch has failed: %w", apierrors.FromObject(event.Object))
		}
		n.update(func() {
			if k.put(object); event.Type == watch.Deleted {
				delete(k.objects, object.GetName())
			}
		})
	}
	return cmp.Or(context.Cause(ctx), errWatchEnded)
}

// keepProbing is what notices an outage, since a watch that is cut off is only quiet.
func (n *Namespace) keepProbing(ctx context.Context) error {
	for sleep(ctx, probeInterval) {
		if err := n.probe(ctx); err != nil {
			return err
		}
		n.mutex.Lock()
		n.state.LastSeen = time.Now()
		n.mutex.Unlock()
	}
	return ctx.Err()
}

func (n *Namespace) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return n.hub.List(ctx, &fleetv1.UpdateWindowList{}, client.InNamespace(n.name), client.Limit(1))
}

func sleep(ctx context.Context, delay time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(delay):
		return true
	}
}

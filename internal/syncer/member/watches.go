package member

import (
	"context"
	"maps"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

// watches keeps one watch for each kind and namespace that holds an applied object. They select
// by label, so the size of the member does not matter.
type watches struct {
	ctx     context.Context //nolint:containedctx // Watches outlive the calls that start them.
	client  dynamic.Interface
	sight   func(*unstructured.Unstructured) *sighting
	changed func(Owner)

	mutex  sync.Mutex
	scopes map[scope]*scopeWatch
}

type scope struct {
	kind      schema.GroupVersionKind
	namespace string
}

func scopeOf(e entry) scope { return scope{e.groupKind().WithVersion(e.Version), e.Namespace} }

type scopeWatch struct {
	store  *store
	stop   func()
	owners sets.Set[Owner]
}

func newWatches(ctx context.Context, client dynamic.Interface, sight func(*unstructured.Unstructured) *sighting, changed func(Owner)) *watches {
	return &watches{ctx: ctx, client: client, sight: sight, changed: changed, scopes: map[scope]*scopeWatch{}}
}

// open returns a scope's store, which is kept current from now on.
func (w *watches) open(owner Owner, s scope, at endpoint) *store {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.scopes[s] == nil {
		w.scopes[s] = w.start(w.client.Resource(at.resource).Namespace(s.namespace))
	}
	w.scopes[s].owners.Insert(owner)
	return w.scopes[s].store
}

// find returns nil for a scope that the owner has not opened.
func (w *watches) find(owner Owner, s scope) *store {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if running := w.scopes[s]; running != nil && running.owners.Has(owner) {
		return running.store
	}
	return nil
}

// retain lets go of all that the owner has opened, except for entries.
func (w *watches) retain(owner Owner, entries []entry) {
	needed, uids := sets.New[scope](), sets.New[types.UID]()
	for _, e := range entries {
		needed.Insert(scopeOf(e))
		uids.Insert(e.UID)
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	maps.DeleteFunc(w.scopes, func(s scope, running *scopeWatch) bool {
		running.store.bury(func(last *sighting) bool { return last.owner() == owner.String() && !uids.Has(last.uid) })
		if needed.Has(s) || running.owners.Delete(owner).Len() > 0 {
			return false
		}
		running.stop()
		return true
	})
}

func (w *watches) start(objects dynamic.ResourceInterface) *scopeWatch {
	const selector = fleetv1.ManagedLabel + "=true"
	ctx, stop := context.WithCancel(w.ctx)
	running := &scopeWatch{stop: stop, owners: sets.New[Owner]()}
	running.store = newStore(w.sight, func() { w.notify(running) })
	source := listThenWatch{&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.LabelSelector = selector
			list, err := objects.List(ctx, options)
			if err != nil {
				running.store.setError(err)
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector = selector
			watcher, err := objects.Watch(ctx, options)
			running.store.setError(err)
			return watcher, err
		},
	}}
	go cache.NewReflectorWithOptions(source, &unstructured.Unstructured{}, running.store, cache.ReflectorOptions{}).RunWithContext(ctx)
	return running
}

// listThenWatch turns down streaming lists. They hold back every event until a bookmark, which can
// take a second, and meanwhile hide a Job that finishes and expires.
type listThenWatch struct{ *cache.ListWatch }

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }

func (w *watches) notify(running *scopeWatch) {
	w.mutex.Lock()
	owners := running.owners.UnsortedList()
	w.mutex.Unlock()
	for _, owner := range owners {
		w.changed(owner)
	}
}

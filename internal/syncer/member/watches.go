package member

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// watches keeps one informer for each kind and namespace that holds an applied object. They
// select by label, so the size of the member does not matter.
type watches struct {
	ctx     context.Context //nolint:containedctx // Informers outlive the calls that start them.
	client  dynamic.Interface
	mapper  meta.RESTMapper
	changed func(Owner)

	mutex   sync.Mutex
	entries map[Owner][]entry
	scopes  map[scope]*scopeWatch
}

type scope struct {
	kind      schema.GroupVersionKind
	namespace string
}

func scopeOf(e entry) scope { return scope{e.groupKind().WithVersion(e.Version), e.Namespace} }

type scopeWatch struct {
	store  cache.Store
	stop   func()
	owners sets.Set[Owner]
	// err is set while the member refuses or drops the watch.
	err error
}

// sighting is all that is cached of an object.
type sighting struct {
	metav1.ObjectMeta

	health conditions.State
}

func newWatches(ctx context.Context, client dynamic.Interface, mapper meta.RESTMapper, changed func(Owner)) *watches {
	return &watches{ctx: ctx, client: client, mapper: mapper, changed: changed, entries: map[Owner][]entry{}, scopes: map[scope]*scopeWatch{}}
}

// track replaces the objects that are watched for an owner. A kind that cannot be looked up is
// left out: reading its objects then fails with the cause, and the retry tracks it again.
func (w *watches) track(owner Owner, entries []entry) {
	needed := map[scope]schema.GroupVersionResource{}
	for _, e := range entries {
		s := scopeOf(e)
		if _, done := needed[s]; done {
			continue
		}
		if mapping, err := w.mapper.RESTMapping(e.groupKind(), e.Version); err == nil {
			needed[s] = mapping.Resource
		}
	}

	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.entries[owner] = slices.Clone(entries)
	if len(entries) == 0 {
		delete(w.entries, owner)
	}
	for s, resource := range needed {
		if w.scopes[s] == nil {
			w.scopes[s] = w.start(resource, s.namespace)
		}
		w.scopes[s].owners.Insert(owner)
	}
	for s, running := range w.scopes {
		if _, stillNeeded := needed[s]; !stillNeeded && running.owners.Delete(owner).Len() == 0 {
			running.stop()
			delete(w.scopes, s)
		}
	}
}

func (w *watches) tracked(owner Owner) []entry {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.entries[owner]
}

// lookup returns nil for an object that the watch has not seen.
func (w *watches) lookup(e entry) (*sighting, error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	running := w.scopes[scopeOf(e)]
	if running == nil {
		return nil, nil
	}
	item, _, _ := running.store.GetByKey(cache.NewObjectName(e.Namespace, e.Name).String()) // It cannot fail.
	seen, _ := item.(*sighting)
	return seen, running.err
}

func (w *watches) start(resource schema.GroupVersionResource, namespace string) *scopeWatch {
	ctx, stop := context.WithCancel(w.ctx)
	running := &scopeWatch{stop: stop, owners: sets.New[Owner]()}
	objects := w.client.Resource(resource).Namespace(namespace)
	const selector = fleetv1.ManagedLabel + "=true"

	var informer cache.Controller
	running.store, informer = cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: &unstructured.Unstructured{},
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				options.LabelSelector = selector
				list, err := objects.List(ctx, options)
				w.setError(running, err)
				return list, err
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				options.LabelSelector = selector
				watcher, err := objects.Watch(ctx, options)
				if options.SendInitialEvents == nil || err == nil { // Older servers refuse that, and a list follows.
					w.setError(running, err)
				}
				return watcher, err
			},
		},
		Transform: toSighting,
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(any) { w.notify(running) },
			DeleteFunc: func(any) { w.notify(running) },
			UpdateFunc: func(any, any) { w.notify(running) },
		},
	})
	go informer.RunWithContext(ctx)
	return running
}

func toSighting(item any) (any, error) {
	object, ok := item.(*unstructured.Unstructured)
	if !ok {
		return item, nil
	}
	return &sighting{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: object.GetNamespace(), Name: object.GetName(),
			UID: object.GetUID(), Generation: object.GetGeneration(), ResourceVersion: object.GetResourceVersion(),
		},
		health: judge(object),
	}, nil
}

func (w *watches) setError(running *scopeWatch, err error) {
	w.mutex.Lock()
	changed := (running.err == nil) != (err == nil)
	running.err = err
	w.mutex.Unlock()
	if changed {
		w.notify(running)
	}
}

func (w *watches) notify(running *scopeWatch) {
	w.mutex.Lock()
	owners := running.owners.UnsortedList()
	w.mutex.Unlock()
	for _, owner := range owners {
		w.changed(owner)
	}
}

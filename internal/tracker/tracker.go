// Package tracker remembers which objects each reconcile read, so that a change to one of them can
// enqueue that reconcile again. It serves where an index cannot, because the names that a reconcile
// reads come from other objects.
package tracker

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
)

// Tracker is ready to use as its zero value.
type Tracker struct {
	mutex   sync.Mutex
	readers map[reference]sets.Set[ctrl.Request]
	reads   map[ctrl.Request][]reference
}

type reference struct {
	kind reflect.Type
	key  client.ObjectKey
}

// Reader returns a reader whose Gets are tracked for request, also if they find nothing.
func (t *Tracker) Reader(request ctrl.Request, reader client.Reader) client.Reader {
	return trackingReader{reader, t, request}
}

type trackingReader struct {
	client.Reader

	tracker *Tracker
	request ctrl.Request
}

// Get tracks before it reads, so that no change falls between the two.
func (r trackingReader) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	r.tracker.track(r.request, reference{reflect.TypeOf(object), key})
	return r.Reader.Get(ctx, key, object, options...)
}

func (t *Tracker) track(request ctrl.Request, ref reference) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.readers == nil {
		t.readers, t.reads = map[reference]sets.Set[ctrl.Request]{}, map[ctrl.Request][]reference{}
	}
	if t.readers[ref] == nil {
		t.readers[ref] = sets.New[ctrl.Request]()
	}
	t.readers[ref].Insert(request)
	t.reads[request] = append(t.reads[request], ref)
}

// Forget drops what a request read. Call it at the start of each reconcile.
func (t *Tracker) Forget(request ctrl.Request) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, ref := range t.reads[request] {
		if t.readers[ref].Delete(request).Len() == 0 {
			delete(t.readers, ref)
		}
	}
	delete(t.reads, request)
}

// ReadersOf returns the requests that read the object with this key and the Go type of kind.
func (t *Tracker) ReadersOf(kind client.Object, key client.ObjectKey) []ctrl.Request {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.readers[reference{reflect.TypeOf(kind), key}].UnsortedList()
}

// EnqueueReaders returns a handler for a watch on kind, or on its metadata.
func (t *Tracker) EnqueueReaders(kind client.Object) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []ctrl.Request {
		return t.ReadersOf(kind, client.ObjectKeyFromObject(object))
	})
}

// All returns every request that has read something.
func (t *Tracker) All() []ctrl.Request {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return slices.Collect(maps.Keys(t.reads))
}

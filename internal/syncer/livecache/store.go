package livecache

import (
	"context"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"
)

// listTimeout is how long the first list is waited for, before objects are read one by one.
const listTimeout = 5 * time.Second

// Store has the newest version of each object in one scope, whether it came from the watch or in
// answer to a request. So a watch that lags never shows an object as it was before an apply.
type Store struct {
	changed func()
	// listed is done once the first list has succeeded or failed, or has taken too long.
	listed     <-chan struct{}
	markListed func()

	mutex   sync.Mutex
	objects map[string]*Object
	// deletedJobs has the last version of each deleted Job with a TTL.
	deletedJobs map[types.UID]*Object
	// version is how far the watch has come.
	version string
	// put names the objects that requests have returned since a list began, and is nil while none is under way.
	put sets.Set[string]
	// err is set while the member refuses or drops the watch.
	err error
	// isWatching is false from the end of one watch until the next has begun.
	isWatching bool
}

func newStore(changed func()) *Store {
	listed, markListed := context.WithTimeout(context.Background(), listTimeout)
	return &Store{
		changed: changed, listed: listed.Done(), markListed: markListed,
		objects: map[string]*Object{}, deletedJobs: map[types.UID]*Object{},
	}
}

// newer is false for versions that have no order, as an aggregated API's may not. The watch then wins.
func newer(version, other string) bool {
	order, err := resourceversion.CompareResourceVersion(version, other)
	return err == nil && order > 0
}

// Get returns nil for an object that has not been seen, and an error if the watch does not work.
func (s *Store) Get(name string) (*Object, error) {
	s.mutex.Lock()
	_, known := s.objects[name]
	s.mutex.Unlock()
	if !known {
		<-s.listed
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.objects[name], s.err
}

// current returns nil also if an event may have been lost.
func (s *Store) current(name string) *Object {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if !s.isWatching {
		return nil
	}
	return s.objects[name]
}

func (s *Store) setWatching(isWatching bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.isWatching = isWatching
}

// Put stores the answer to a request, unless the watch has seen something newer.
func (s *Store) Put(object *Object) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	switch known := s.objects[object.Name]; {
	case !object.Watched: // Nothing would keep it current.
	case s.put != nil && (!s.put.Has(object.Name) || newer(object.ResourceVersion, known.ResourceVersion)):
		// What is known may be from before a restore, and so have a higher version.
		s.objects[object.Name] = object
		s.put.Insert(object.Name)
	case known != nil && (known.ResourceVersion == object.ResourceVersion || newer(object.ResourceVersion, known.ResourceVersion)),
		known == nil && (s.version == "" || newer(object.ResourceVersion, s.version)):
		s.objects[object.Name] = object
	}
}

func (s *Store) beginList() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.put = sets.New[string]()
}

func (s *Store) deletedJob(uid types.UID) *Object {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.deletedJobs[uid]
}

func (s *Store) forgetDeletedJobs(unwanted func(*Object) bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	maps.DeleteFunc(s.deletedJobs, func(_ types.UID, job *Object) bool { return unwanted(job) })
}

// setError calls changed after every failure, so that objects which cannot be watched are read at
// each retry of the watch.
func (s *Store) setError(err error) {
	s.mutex.Lock()
	notify := err != nil || s.err != nil
	s.err = err
	s.mutex.Unlock()
	if notify {
		s.markListed()
		s.changed()
	}
}

// handleEvent makes a change under the lock, and records how far the watch has come.
func (s *Store) handleEvent(version string, change func()) {
	s.mutex.Lock()
	s.version = version
	change()
	s.mutex.Unlock()
	s.changed()
}

// set records the object that had a name at a version, or nil for none, unless a newer one is known.
func (s *Store) set(name string, object *Object, version string) {
	switch known := s.objects[name]; {
	case known != nil && newer(known.ResourceVersion, version):
	case object == nil:
		delete(s.objects, name)
	default:
		s.objects[name] = object
	}
}

// reflectorStore feeds a Reflector's events to a Store.
type reflectorStore struct {
	store     *Store
	summarize func(*unstructured.Unstructured) *Object
}

func (r reflectorStore) Add(item any) error { return r.Update(item) }

func (r reflectorStore) Update(item any) error {
	object := r.summarize(item.(*unstructured.Unstructured))
	r.store.handleEvent(object.ResourceVersion, func() { r.store.set(object.Name, object, object.ResourceVersion) })
	return nil
}

func (r reflectorStore) Delete(item any) error {
	last := r.summarize(item.(*unstructured.Unstructured))
	r.store.handleEvent(last.ResourceVersion, func() {
		r.store.set(last.Name, nil, last.ResourceVersion)
		if last.HasTTL {
			r.store.deletedJobs[last.UID] = last
		}
	})
	return nil
}

func (r reflectorStore) Replace(items []any, version string) error {
	defer r.store.markListed()
	listed := map[string]*Object{}
	for _, item := range items {
		object := r.summarize(item.(*unstructured.Unstructured))
		listed[object.Name] = object
	}
	r.store.handleEvent(version, func() {
		// The list is newer than all that was known when it began, whatever the versions say.
		maps.DeleteFunc(r.store.objects, func(name string, _ *Object) bool { return !r.store.put.Has(name) })
		r.store.put = nil
		for name := range r.store.objects {
			r.store.set(name, nil, version)
		}
		for name, object := range listed {
			r.store.set(name, object, version)
		}
	})
	return nil
}

func (reflectorStore) Resync() error { return nil }

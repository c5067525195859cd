package member

import (
	"context"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
)

// store holds the newest sighting of each object in one scope, whether it came from the watch or
// in answer to a request. So a watch that lags never shows an object as it was before an apply.
type store struct {
	sight   func(*unstructured.Unstructured) *sighting
	changed func()
	// listed is done once the first list has succeeded or failed, or has taken too long.
	listed    <-chan struct{}
	endListed func()

	mutex   sync.Mutex
	objects map[string]*sighting
	// expired holds the last sighting of each Job with a TTL that has gone.
	expired map[types.UID]*sighting
	// version is how far the watch has come.
	version string
	// err is set while the member refuses or drops the watch.
	err error
}

// listPatience is how long a list is waited for, before objects are read one by one.
const listPatience = 5 * time.Second

func newStore(sight func(*unstructured.Unstructured) *sighting, changed func()) *store {
	listed, endListed := context.WithTimeout(context.Background(), listPatience)
	return &store{
		sight: sight, changed: changed, listed: listed.Done(), endListed: endListed,
		objects: map[string]*sighting{}, expired: map[types.UID]*sighting{},
	}
}

// after is false for versions that have no order, as an aggregated API's may not. The watch then wins.
func after(version, other string) bool {
	order, err := resourceversion.CompareResourceVersion(version, other)
	return err == nil && order > 0
}

// get returns nil for an object that has not been seen, and an error if the watch does not work.
func (s *store) get(name string) (*sighting, error) {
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

// put takes an answer to a request, unless the watch knows better.
func (s *store) put(seen *sighting) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	switch known := s.objects[seen.Name]; {
	case !seen.watched: // Nothing would keep it current.
	case known != nil && (known.resourceVersion == seen.resourceVersion || after(seen.resourceVersion, known.resourceVersion)),
		known == nil && (s.version == "" || after(seen.resourceVersion, s.version)):
		s.objects[seen.Name] = seen
	}
}

func (s *store) lastSeen(uid types.UID) *sighting {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.expired[uid]
}

func (s *store) bury(unwanted func(*sighting) bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	maps.DeleteFunc(s.expired, func(_ types.UID, last *sighting) bool { return unwanted(last) })
}

// setError tells of every failure, so that objects which cannot be watched are read at each try.
func (s *store) setError(err error) {
	s.mutex.Lock()
	news := err != nil || s.err != nil
	s.err = err
	s.mutex.Unlock()
	if news {
		s.endListed()
		s.changed()
	}
}

// The rest is what a Reflector calls.

func (s *store) Add(item any) error { return s.Update(item) }

func (s *store) Update(item any) error {
	seen := s.sight(item.(*unstructured.Unstructured))
	return s.advance(seen.resourceVersion, func() { s.replace(seen.Name, seen, seen.resourceVersion) })
}

func (s *store) Delete(item any) error {
	last := s.sight(item.(*unstructured.Unstructured))
	return s.advance(last.resourceVersion, func() {
		s.replace(last.Name, nil, last.resourceVersion)
		if last.expires {
			s.expired[last.uid] = last
		}
	})
}

func (s *store) Replace(items []any, version string) error {
	defer s.endListed()
	listed := map[string]*sighting{}
	for _, item := range items {
		seen := s.sight(item.(*unstructured.Unstructured))
		listed[seen.Name] = seen
	}
	return s.advance(version, func() {
		for name := range s.objects {
			s.replace(name, nil, version)
		}
		for name, seen := range listed {
			s.replace(name, seen, version)
		}
	})
}

func (s *store) Resync() error { return nil }

func (s *store) advance(version string, change func()) error {
	s.mutex.Lock()
	s.version = version
	change()
	s.mutex.Unlock()
	s.changed()
	return nil
}

// replace records what a name stood for at a version, which is nil for nothing.
func (s *store) replace(name string, seen *sighting, version string) {
	switch known := s.objects[name]; {
	case known != nil && after(known.resourceVersion, version):
	case seen == nil:
		delete(s.objects, name)
	default:
		s.objects[name] = seen
	}
}

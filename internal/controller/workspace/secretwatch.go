package workspace

import (
	"context"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/metadata"
	toolscache "k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/tracker"
)

// secretWatch follows the metadata of Secrets without caching them. It enqueues the applies that
// read one, and remembers only which Secrets have an apply's finalizer. It is a Reflector's store.
type secretWatch struct {
	tracker *tracker.Tracker
	enqueue func([]ctrl.Request)

	mutex sync.Mutex
	users map[client.ObjectKey]sets.Set[ctrl.Request]
}

func (s *secretWatch) run(ctx context.Context, secrets metadata.ResourceInterface) {
	toolscache.NewNamedReflector("secrets", &toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return secrets.List(ctx, options)
		},
		WatchFuncWithContext: secrets.Watch,
	}, &metav1.PartialObjectMetadata{}, s, 0).RunWithContext(ctx)
}

func (s *secretWatch) usedBy(apply client.ObjectKey) sets.Set[string] {
	names := sets.New[string]()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for secret, users := range s.users {
		if users.Has(ctrl.Request{NamespacedName: apply}) {
			names.Insert(secret.Name)
		}
	}
	return names
}

func (s *secretWatch) Add(item any) error {
	key, users := usersOf(item)
	s.enqueue(append(s.setUsers(key, users), s.readers(key)...))
	return nil
}

// Update enqueues only the apply concerned when a finalizer comes or goes. Otherwise each of many
// applies that share credentials would enqueue all the others.
func (s *secretWatch) Update(item any) error {
	key, users := usersOf(item)
	if changed := s.setUsers(key, users); len(changed) > 0 {
		s.enqueue(changed)
	} else {
		s.enqueue(s.readers(key))
	}
	return nil
}

func (s *secretWatch) Delete(item any) error {
	key, _ := usersOf(item)
	s.enqueue(append(s.setUsers(key, nil), s.readers(key)...))
	return nil
}

// Replace follows a gap in the watch, in which anything may have happened.
func (s *secretWatch) Replace(items []any, _ string) error {
	all := map[client.ObjectKey]sets.Set[ctrl.Request]{}
	var affected []ctrl.Request
	for _, item := range items {
		if key, users := usersOf(item); len(users) > 0 {
			all[key], affected = users, append(affected, users.UnsortedList()...)
		}
	}
	s.mutex.Lock()
	s.users = all
	s.mutex.Unlock()
	s.enqueue(append(affected, s.tracker.All()...))
	return nil
}

func (s *secretWatch) Resync() error { return nil }

// Transformer keeps the first list small, and drops the copy of the data that `kubectl apply` annotates.
func (s *secretWatch) Transformer() toolscache.TransformFunc {
	return func(item any) (any, error) {
		if secret, ok := item.(*metav1.PartialObjectMetadata); ok {
			secret.Labels, secret.Annotations, secret.ManagedFields = nil, nil, nil
		}
		return item, nil
	}
}

// setUsers records the applies whose finalizers a Secret has, and returns those that were added or removed.
func (s *secretWatch) setUsers(key client.ObjectKey, users sets.Set[ctrl.Request]) []ctrl.Request {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	changed := s.users[key].SymmetricDifference(users).UnsortedList()
	if delete(s.users, key); len(users) > 0 {
		s.users[key] = users
	}
	return changed
}

func (s *secretWatch) readers(key client.ObjectKey) []ctrl.Request {
	return s.tracker.ReadersOf(&corev1.Secret{}, key)
}

func usersOf(item any) (client.ObjectKey, sets.Set[ctrl.Request]) {
	secret, users := item.(*metav1.PartialObjectMetadata), sets.New[ctrl.Request]()
	for _, finalizer := range secret.Finalizers {
		if apply, found := strings.CutPrefix(finalizer, infrav1.InUseFinalizerPrefix); found {
			users.Insert(ctrl.Request{NamespacedName: client.ObjectKey{Namespace: secret.Namespace, Name: apply}})
		}
	}
	return client.ObjectKeyFromObject(secret), users
}

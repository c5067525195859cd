package workspace

import (
	"context"
	"reflect"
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
)

// secretWatch follows the metadata of Secrets without caching them. It wakes the applies that
// read one, and remembers only which Secrets have an apply's finalizer. It is a Reflector's store.
type secretWatch struct {
	interests *interests
	wake      func([]ctrl.Request)

	mutex   sync.Mutex
	holders map[client.ObjectKey]sets.Set[ctrl.Request]
}

func (s *secretWatch) run(ctx context.Context, secrets metadata.ResourceInterface) {
	toolscache.NewNamedReflector("secrets", &toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return secrets.List(ctx, options)
		},
		WatchFuncWithContext: secrets.Watch,
	}, &metav1.PartialObjectMetadata{}, s, 0).RunWithContext(ctx)
}

func (s *secretWatch) heldBy(apply client.ObjectKey) (names []string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for secret, holders := range s.holders {
		if holders.Has(ctrl.Request{NamespacedName: apply}) {
			names = append(names, secret.Name)
		}
	}
	return names
}

func (s *secretWatch) Add(item any) error {
	key, holders := holdersOf(item)
	s.wake(append(s.swap(key, holders), s.readers(key)...))
	return nil
}

// Update wakes only the apply concerned when a finalizer comes or goes. Otherwise each of many
// applies that share credentials would wake all the others.
func (s *secretWatch) Update(item any) error {
	key, holders := holdersOf(item)
	if changed := s.swap(key, holders); len(changed) > 0 {
		s.wake(changed)
	} else {
		s.wake(s.readers(key))
	}
	return nil
}

func (s *secretWatch) Delete(item any) error {
	key, _ := holdersOf(item)
	s.wake(append(s.swap(key, nil), s.readers(key)...))
	return nil
}

// Replace follows a gap in the watch, in which anything may have happened.
func (s *secretWatch) Replace(items []any, _ string) error {
	all := map[client.ObjectKey]sets.Set[ctrl.Request]{}
	var woken []ctrl.Request
	for _, item := range items {
		if key, holders := holdersOf(item); len(holders) > 0 {
			all[key], woken = holders, append(woken, holders.UnsortedList()...)
		}
	}
	s.mutex.Lock()
	s.holders = all
	s.mutex.Unlock()
	s.wake(append(woken, s.interests.everyone()...))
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

// swap notes a Secret's holders, and returns those that came or went.
func (s *secretWatch) swap(key client.ObjectKey, holders sets.Set[ctrl.Request]) []ctrl.Request {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	changed := s.holders[key].SymmetricDifference(holders).UnsortedList()
	if delete(s.holders, key); len(holders) > 0 {
		s.holders[key] = holders
	}
	return changed
}

func (s *secretWatch) readers(key client.ObjectKey) []ctrl.Request {
	return s.interests.in(subject{reflect.TypeFor[*corev1.Secret](), key})
}

func holdersOf(item any) (client.ObjectKey, sets.Set[ctrl.Request]) {
	secret, holders := item.(*metav1.PartialObjectMetadata), sets.New[ctrl.Request]()
	for _, finalizer := range secret.Finalizers {
		if apply, found := strings.CutPrefix(finalizer, infrav1.InUseFinalizerPrefix); found {
			holders.Insert(ctrl.Request{NamespacedName: client.ObjectKey{Namespace: secret.Namespace, Name: apply}})
		}
	}
	return client.ObjectKeyFromObject(secret), holders
}

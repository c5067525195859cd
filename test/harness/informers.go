package harness

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
)

// versions are objects' resourceVersions.
type versions map[types.UID]string

// informers are those of one manager's cache.
type informers struct {
	mutex sync.Mutex
	all   []informer
}

type informer struct {
	toolscache.SharedIndexInformer

	lister toolscache.ListerWithContext
}

func (i *informers) new(source toolscache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
	created := toolscache.NewSharedIndexInformer(source, kind, resync, indexers)
	i.mutex.Lock()
	defer i.mutex.Unlock()
	i.all = append(i.all, informer{created, toolscache.ToListerWithContext(source)})
	return created
}

// current returns what the cache has of a namespace. It fails if the API server has something else.
func (i *informers) current(ctx context.Context, namespace string) (versions, error) {
	i.mutex.Lock()
	all := slices.Clone(i.all)
	i.mutex.Unlock()

	found := versions{}
	for _, informer := range all {
		list, err := informer.lister.ListWithContext(ctx, metav1.ListOptions{})
		if apierrors.IsNotFound(err) {
			continue // A spec has deleted the CRD.
		} else if err != nil {
			return nil, err
		}
		items, err := meta.ExtractList(list)
		if err != nil {
			return nil, err
		}
		live, cached := versionsIn(namespace, items), versionsIn(namespace, informer.GetStore().List())
		if !maps.Equal(live, cached) {
			return nil, fmt.Errorf("the manager's cache of a %T has %v, and the API server %v", list, cached, live)
		}
		maps.Copy(found, live)
	}
	return found, nil
}

// versionsIn includes cluster-scoped objects.
func versionsIn[T any](namespace string, items []T) versions {
	found := versions{}
	for _, item := range items {
		if object := any(item).(metav1.Object); object.GetNamespace() == namespace || object.GetNamespace() == "" {
			found[object.GetUID()] = object.GetResourceVersion()
		}
	}
	return found
}

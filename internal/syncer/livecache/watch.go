package livecache

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

// minWatchTimeout is long, since each new watch costs a list.
const minWatchTimeout = 30 * time.Minute

// trackedWatch tells its Store when it has ended. A Reflector stops each watch, however it ends, before it backs off.
type trackedWatch struct {
	watch.Interface

	store *Store
}

func (w trackedWatch) Stop() {
	w.store.setWatching(false)
	w.Interface.Stop()
}

// keepCurrent feeds a scope's objects to a store until ctx ends.
//
// A Reflector resumes a watch that has ended from the last resourceVersion that it saw. On a member
// that was restored from a backup, that watch would wait in silence for the versions to catch up.
// So every watch here begins with a list of what the member has now.
func (c *Cache) keepCurrent(ctx context.Context, objects dynamic.ResourceInterface, events reflectorStore) {
	isListed, wasListed := false, false
	list := func(ctx context.Context) (*unstructured.UnstructuredList, error) {
		events.store.beginList()
		current, err := objects.List(ctx, metav1.ListOptions{LabelSelector: member.ManagedSelector})
		if isListed = err == nil; err != nil {
			events.store.setError(err)
			return nil, err
		}
		if wasListed {
			c.relists.Add(1)
		}
		wasListed = true
		return current, nil
	}
	// A streaming list would hide a Job that finishes and expires before its bookmark.
	source := kubeapi.ListThenWatch{ListWatch: &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) { return list(ctx) },
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			if !isListed {
				current, err := list(ctx)
				if err != nil {
					return nil, err
				}
				items := make([]any, len(current.Items))
				for i := range current.Items {
					items[i] = &current.Items[i]
				}
				options.ResourceVersion = current.GetResourceVersion()
				if err := events.Replace(items, options.ResourceVersion); err != nil {
					return nil, err
				}
			}
			isListed, options.LabelSelector = false, member.ManagedSelector
			watcher, err := objects.Watch(ctx, options)
			if events.store.setError(err); err != nil {
				return nil, err
			}
			events.store.setWatching(true)
			return trackedWatch{watcher, events.store}, nil
		},
	}}
	cache.NewReflectorWithOptions(source, &unstructured.Unstructured{}, events, cache.ReflectorOptions{MinWatchTimeout: minWatchTimeout}).RunWithContext(ctx)
}

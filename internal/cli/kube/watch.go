package kube

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice-fleet/sluice/internal/kubeapi"
)

// maxOutage outlasts the restart of an API server.
const maxOutage = 2 * time.Minute

// ErrDeleted means that an object was deleted during a wait for it.
var ErrDeleted = errors.New("was deleted")

// Await watches an object until done is true for it. It returns the last that it saw of the
// object, also with an error.
func Await[T client.Object](ctx context.Context, c *Cluster, object T, done func(T) bool) (T, error) {
	if done(object) {
		return object, nil
	}
	name, uid := object.GetName(), object.GetUID()
	deleted := fmt.Errorf("%s %w", name, ErrDeleted)
	source, err := newListWatch(c, object, client.InNamespace(object.GetNamespace()), client.MatchingFields{"metadata.name": name})
	if err != nil {
		return object, err
	}
	source.onList = func(objects map[string]T) error {
		if len(objects) == 0 {
			return deleted
		}
		return nil
	}
	err = source.until(ctx, func(eventType watch.EventType, live T) (bool, error) {
		if eventType == watch.Deleted || live.GetUID() != uid {
			return false, deleted
		}
		object = live
		return done(live), nil
	})
	return object, err
}

// listWatch lists and watches objects of one kind for watchtools. That would retry for ever, and a
// pipeline would hang on a hub that is gone, so this ends the wait with the error.
type listWatch[T client.Object] struct {
	cluster   *Cluster
	example   T
	emptyList client.ObjectList
	options   []client.ListOption
	// onList sees each list. An error from it ends the wait.
	onList func(map[string]T) error

	mutex sync.Mutex
	// listed is true once a list has succeeded.
	listed bool
	// failingSince is zero while the API server answers.
	failingSince time.Time
}

func newListWatch[T client.Object](c *Cluster, example T, options ...client.ListOption) (*listWatch[T], error) {
	kind, err := c.GroupVersionKindFor(example)
	if err != nil {
		return nil, err
	}
	list, err := c.Scheme().New(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err != nil {
		return nil, err
	}
	return &listWatch[T]{cluster: c, example: example, emptyList: list.(client.ObjectList), options: options}, nil
}

// list asks for the newest state, and not for the API server's cache, which may lack a new object.
func (l *listWatch[T]) list(ctx context.Context) (client.ObjectList, map[string]T, error) {
	list, objects := l.emptyList.DeepCopyObject().(client.ObjectList), map[string]T{}
	if err := l.cluster.List(ctx, list, l.options...); err != nil {
		return nil, nil, err
	}
	l.mutex.Lock()
	l.listed, l.failingSince = true, time.Time{}
	l.mutex.Unlock()
	return list, objects, meta.EachListItem(list, func(item runtime.Object) error {
		objects[item.(T).GetName()] = item.(T)
		return nil
	})
}

// until calls condition for each object, and then for each event, until that is done or fails.
func (l *listWatch[T]) until(ctx context.Context, condition func(watch.EventType, T) (bool, error)) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var justListed atomic.Bool
	source := kubeapi.ListThenWatch{ListWatch: &cache.ListWatch{
		ListWithContextFunc: func(context.Context, metav1.ListOptions) (runtime.Object, error) {
			list, objects, err := l.list(ctx)
			switch {
			case err == nil:
				if err = l.onList(objects); err != nil {
					stop(err)
				}
			case ctx.Err() == nil: // A cancelled list says nothing about the API server.
				l.recordError(err, stop)
			}
			justListed.Store(err == nil)
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			// Only a list shows an outage: client-go answers a dropped connection with an empty watch, and no error.
			if !justListed.Swap(false) {
				return nil, apierrors.NewResourceExpired("a watch that has ended is followed by a list")
			}
			watcher, err := l.cluster.Watch(ctx, l.emptyList, (&client.ListOptions{Raw: &options}).ApplyOptions(l.options))
			if apierrors.IsForbidden(err) {
				stop(err)
			}
			return watcher, err
		},
	}}
	_, err := watchtools.UntilWithSync(ctx, source, l.example, nil, func(event watch.Event) (bool, error) {
		return condition(event.Type, event.Object.(T))
	})
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// recordError gives up if no list has ever succeeded, and after an outage of maxOutage.
func (l *listWatch[T]) recordError(err error, giveUp func(error)) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	switch {
	case !l.listed, !l.failingSince.IsZero() && time.Since(l.failingSince) > maxOutage:
		giveUp(err)
	case l.failingSince.IsZero():
		l.failingSince = time.Now()
	}
}

func (l *listWatch[T]) failing() bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return !l.failingSince.IsZero()
}

package kube

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	retryAfter = time.Second
	// patience outlasts the restart of an API server.
	patience = 2 * time.Minute
)

// ErrDeleted means that an object was deleted during a wait for it.
var ErrDeleted = errors.New("was deleted")

// Mirror is a copy of some objects of one kind. Unlike an informer, which logs and tries for
// ever, it gives up with an error, so that a pipeline does not hang on a hub that is gone.
type Mirror[T client.Object] struct {
	cluster *Cluster
	empty   client.ObjectList
	options []client.ListOption
	version string

	mutex   sync.Mutex
	objects map[string]T
	behind  bool
}

// List fills a Mirror with objects of the same kind as example.
func List[T client.Object](ctx context.Context, c *Cluster, example T, options ...client.ListOption) (*Mirror[T], error) {
	kind, err := c.GroupVersionKindFor(example)
	if err != nil {
		return nil, err
	}
	list, err := c.Scheme().New(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err != nil {
		return nil, err
	}
	m := &Mirror[T]{cluster: c, empty: list.(client.ObjectList), options: options}
	return m, m.list(ctx)
}

// Objects returns the objects by name. They are shared, and must not be changed.
func (m *Mirror[T]) Objects() map[string]T {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return maps.Clone(m.objects)
}

// Behind reports whether the API server is out of reach for now.
func (m *Mirror[T]) Behind() bool {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.behind
}

// Follow keeps the Mirror current, and calls changed after each change. It returns when ctx ends
// or the API server has been out of reach for long, and always with an error.
func (m *Mirror[T]) Follow(ctx context.Context, changed func()) error {
	opened, err := m.watch(ctx, changed)
	if !opened && apierrors.IsForbidden(err) {
		return err
	}
	for reached := time.Now(); time.Since(reached) < patience; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(retryAfter):
		}
		err = m.list(ctx)
		changed()
		if err != nil {
			continue
		}
		if opened, err = m.watch(ctx, changed); opened {
			reached = time.Now()
		}
	}
	return err
}

func (m *Mirror[T]) list(ctx context.Context) error {
	list, objects := m.empty.DeepCopyObject().(client.ObjectList), map[string]T{}
	err := m.cluster.List(ctx, list, m.options...)
	if err == nil {
		err = meta.EachListItem(list, func(item runtime.Object) error {
			objects[item.(T).GetName()] = item.(T)
			return nil
		})
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.behind = err != nil; !m.behind {
		m.objects, m.version = objects, list.GetResourceVersion()
	}
	return err
}

func (m *Mirror[T]) watch(ctx context.Context, changed func()) (opened bool, err error) {
	options := &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: m.version}}
	stream, err := m.cluster.Watch(ctx, m.empty, options.ApplyOptions(m.options))
	if err != nil {
		return false, err
	}
	defer stream.Stop()
	for event := range stream.ResultChan() {
		object, ok := event.Object.(T)
		if !ok {
			return true, apierrors.FromObject(event.Object)
		}
		m.mutex.Lock()
		if event.Type == watch.Deleted {
			delete(m.objects, object.GetName())
		} else {
			m.objects[object.GetName()] = object
		}
		m.mutex.Unlock()
		changed()
	}
	return true, errors.New("the watch was closed")
}

// Await watches an object until done holds for it. It returns the last that it saw of the
// object, also with an error.
func Await[T client.Object](ctx context.Context, c *Cluster, object T, done func(T) bool) (T, error) {
	if done(object) {
		return object, nil
	}
	name, uid := object.GetName(), object.GetUID()
	m, err := List(ctx, c, object, client.InNamespace(object.GetNamespace()), client.MatchingFields{"metadata.name": name})
	if err != nil {
		return object, err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var ended bool
	var outcome error
	look := func() {
		if ended {
			return
		}
		if live, found := m.Objects()[name]; found && live.GetUID() == uid {
			object, ended = live, done(live)
		} else {
			ended, outcome = true, fmt.Errorf("%s %w", name, ErrDeleted)
		}
		if ended {
			stop()
		}
	}
	if look(); !ended {
		err = m.Follow(ctx, look)
	}
	if ended {
		return object, outcome
	}
	return object, err
}

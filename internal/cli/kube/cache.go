package kube

import (
	"context"
	"maps"
	"sync"

	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Cache is a copy of some objects of one kind.
type Cache[T client.Object] struct {
	source *listWatch[T]

	mutex   sync.Mutex
	objects map[string]T
}

// List fills a Cache with objects of the same kind as example.
func List[T client.Object](ctx context.Context, c *Cluster, example T, options ...client.ListOption) (*Cache[T], error) {
	source, err := newListWatch(c, example, options...)
	if err != nil {
		return nil, err
	}
	cached := &Cache[T]{source: source}
	source.onList = func(objects map[string]T) error {
		cached.mutex.Lock()
		defer cached.mutex.Unlock()
		cached.objects = objects
		return nil
	}
	_, cached.objects, err = source.list(ctx)
	return cached, err
}

// Objects returns the objects by name. They are shared, and must not be changed.
func (c *Cache[T]) Objects() map[string]T {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return maps.Clone(c.objects)
}

// Stale reports whether the API server is out of reach for now.
func (c *Cache[T]) Stale() bool { return c.source.failing() }

// Watch keeps the Cache current. It returns when ctx ends or the API server has been out of reach
// for long, and always with an error.
func (c *Cache[T]) Watch(ctx context.Context) error {
	return c.source.until(ctx, func(eventType watch.EventType, object T) (bool, error) {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		if c.objects[object.GetName()] = object; eventType == watch.Deleted {
			delete(c.objects, object.GetName())
		}
		return false, nil
	})
}

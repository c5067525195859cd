package main

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	toolswatch "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// follow watches a namespace's objects from now on. It resumes when the API server drops a
// watcher that falls behind, which a busy machine causes.
func follow(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) (watch.Interface, error) {
	options = append(options, client.InNamespace(namespace))
	if err := c.List(ctx, list, append(options, client.Limit(1))...); err != nil {
		return nil, err
	}
	return toolswatch.NewRetryWatcherWithContext(ctx, list.GetResourceVersion(), &toolscache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, from metav1.ListOptions) (watch.Interface, error) {
			return c.Watch(ctx, list, append([]client.ListOption{&client.ListOptions{Raw: &from}}, options...)...)
		},
	})
}

// until returns once seen has said true of an object that changed.
func until[T client.Object](ctx context.Context, watcher watch.Interface, seen func(T) bool) error {
	for event := range watcher.ResultChan() {
		if object, ok := event.Object.(T); ok && seen(object) {
			return nil
		}
	}
	return errors.Join(errors.New("a watch ended early"), context.Cause(ctx))
}

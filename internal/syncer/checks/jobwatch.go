package checks

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

// jobWatch enqueues a Check whenever its Job changes.
type jobWatch struct {
	member *member.Client
	cancel context.CancelFunc
}

// watchJob makes sure of a watch with these credentials. It ends with stop, or with the controller.
func (r *Reconciler) watchJob(ctx context.Context, w *work, with *member.Client) {
	if w.jobWatch != nil && w.jobWatch.member == with {
		return
	}
	w.jobWatch.stop()
	ctx, cancel := context.WithCancel(ctx)
	w.jobWatch = &jobWatch{with, cancel}

	queue, request := r.queue, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(w.check)}
	jobs, byName := with.Watcher(jobEndpoint, w.check.Spec.Job.Namespace), fields.OneTermEqualSelector("metadata.name", request.Name).String()
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: &unstructured.Unstructured{},
		ListerWatcher: kubeapi.ListThenWatch{ListWatch: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				// An empty list makes no event, and after a failed one the credentials may have changed.
				defer queue.Add(request)
				options.FieldSelector = byName
				return jobs.List(ctx, options)
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				options.FieldSelector = byName
				return jobs.Watch(ctx, options)
			},
		}},
		Handler: cache.ResourceEventHandlerFuncs{
			UpdateFunc: func(_, _ any) { queue.Add(request) },
			DeleteFunc: func(any) { queue.Add(request) },
		},
	})
	go informer.RunWithContext(ctx)
}

// stop takes nil.
func (w *jobWatch) stop() {
	if w != nil {
		w.cancel()
	}
}

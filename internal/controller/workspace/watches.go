package workspace

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
)

// SetupWithManager registers the reconciler.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager, options controller.Options) error {
	metadataClient, err := metadata.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	r.secrets.interests, r.secrets.wake = &r.interests, r.wake
	b := ctrl.NewControllerManagedBy(mgr).Named(Name).WithOptions(options).For(&infrav1.WorkspaceTemplateApply{}).
		WatchesRawSource(source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
			r.queue = queue
			go r.secrets.run(ctx, metadataClient.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(r.Namespace))
			return nil
		})).
		WatchesMetadata(&corev1.ConfigMap{}, r.wakeReaders(&corev1.ConfigMap{})).
		Watches(&batchv1.Job{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, job client.Object) []ctrl.Request {
			return append(labelledApply(ctx, job), r.line.head()...)
		}))
	for _, kind := range []client.Object{&infrav1.WorkspaceTemplate{}, &infrav1.WorkspaceTemplateApply{}, &infrav1.CAPTCluster{}} {
		b = b.Watches(kind, r.wakeReaders(kind))
	}
	for _, kind := range rightsKinds() {
		b = b.Watches(kind, handler.EnqueueRequestsFromMapFunc(labelledApply))
	}
	return b.Complete(r)
}

func (r *Reconciler) wakeReaders(kind client.Object) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []ctrl.Request {
		return r.interests.in(subject{reflect.TypeOf(kind), client.ObjectKeyFromObject(object)})
	})
}

func (r *Reconciler) wake(applies []ctrl.Request) {
	for _, apply := range applies {
		r.queue.Add(apply)
	}
}

func labelledApply(_ context.Context, object client.Object) []ctrl.Request {
	name := object.GetLabels()[infrav1.ApplyLabel]
	if name == "" {
		return nil
	}
	return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: name}}}
}

func (w *workspace) request() ctrl.Request { return ctrl.Request{NamespacedName: w.key(w.apply.Name)} }

// read gets an object, and has any later change to it, or its creation, wake the apply.
func (w *workspace) read(ctx context.Context, from client.Reader, name string, object client.Object) error {
	w.interests.add(w.request(), subject{reflect.TypeOf(object), w.key(name)})
	return from.Get(ctx, w.key(name), object)
}

type subject struct {
	kind reflect.Type
	key  client.ObjectKey
}

// interests remember what each apply read when it was last reconciled. An index could not tell:
// the names come from its template, its variables and its state.
type interests struct {
	mutex    sync.Mutex
	readers  map[subject]sets.Set[ctrl.Request]
	subjects map[ctrl.Request][]subject
}

func (i *interests) add(apply ctrl.Request, s subject) {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	if i.readers == nil {
		i.readers, i.subjects = map[subject]sets.Set[ctrl.Request]{}, map[ctrl.Request][]subject{}
	}
	if i.readers[s] == nil {
		i.readers[s] = sets.New[ctrl.Request]()
	}
	i.readers[s].Insert(apply)
	i.subjects[apply] = append(i.subjects[apply], s)
}

func (i *interests) forget(apply ctrl.Request) {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	for _, s := range i.subjects[apply] {
		if i.readers[s].Delete(apply).Len() == 0 {
			delete(i.readers, s)
		}
	}
	delete(i.subjects, apply)
}

func (i *interests) in(s subject) []ctrl.Request {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	return i.readers[s].UnsortedList()
}

func (i *interests) everyone() []ctrl.Request {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	return slices.Collect(maps.Keys(i.subjects))
}

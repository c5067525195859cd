package workspace

import (
	"context"

	controlplanev1 "github.com/sluice-fleet/sluice/api/controlplane/v1beta1"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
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
	r.secrets.tracker, r.secrets.enqueue = &r.tracker, r.enqueue
	b := ctrl.NewControllerManagedBy(mgr).Named(Name).WithOptions(options).For(&infrav1.WorkspaceTemplateApply{}).
		WatchesRawSource(source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
			r.workQueue = queue
			go r.secrets.run(ctx, metadataClient.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(r.Namespace))
			return nil
		})).
		WatchesMetadata(&corev1.ConfigMap{}, r.tracker.EnqueueReaders(&corev1.ConfigMap{})).
		Watches(&infrav1.WorkspaceTemplateApply{}, handler.EnqueueRequestsFromMapFunc(r.deletedApplies)).
		Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(labelledApply)).
		Watches(&batchv1.Job{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, job client.Object) []ctrl.Request {
			return append(labelledApply(ctx, job), r.jobQueue.Head()...)
		}))
	for _, kind := range []client.Object{&infrav1.WorkspaceTemplate{}, &infrav1.WorkspaceTemplateApply{}, &infrav1.CAPTCluster{}, &controlplanev1.CAPTControlPlane{}} {
		b = b.Watches(kind, r.tracker.EnqueueReaders(kind))
	}
	for _, kind := range rbacKinds() {
		b = b.Watches(kind, handler.EnqueueRequestsFromMapFunc(labelledApply))
	}
	return b.Complete(r)
}

func (r *Reconciler) enqueue(applies []ctrl.Request) {
	for _, apply := range applies {
		r.workQueue.Add(apply)
	}
}

// deletedApplies returns those whose destroy may be waiting for this one.
func (r *Reconciler) deletedApplies(ctx context.Context, object client.Object) (requests []ctrl.Request) {
	list := &infrav1.WorkspaceTemplateApplyList{}
	if err := r.Client.List(ctx, list, client.InNamespace(object.GetNamespace()), client.UnsafeDisableDeepCopy); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list the applies that an event concerns")
	}
	for i := range list.Items {
		if apply := &list.Items[i]; !apply.DeletionTimestamp.IsZero() {
			requests = append(requests, requestFor(apply))
		}
	}
	return requests
}

func labelledApply(_ context.Context, object client.Object) []ctrl.Request {
	name := object.GetLabels()[infrav1.ApplyLabel]
	if name == "" {
		return nil
	}
	return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: name}}}
}

func requestFor(apply *infrav1.WorkspaceTemplateApply) ctrl.Request {
	return ctrl.Request{NamespacedName: client.ObjectKeyFromObject(apply)}
}

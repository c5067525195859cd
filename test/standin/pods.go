package standin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/sluice-fleet/sluice/test/controlplane"
	"github.com/sluice-fleet/sluice/test/subprocess"
)

// Pods runs each Deployment and Job labelled app.kubernetes.io/name=sluice as one local process.
type Pods struct {
	Cluster *controlplane.Cluster
	// Namespace, if set, is the only one. That is for a member.
	Namespace string
	// Images are the folders that stand for images, by name, and Image is the one for any other:
	// `/manager` runs Image/manager.
	Images map[string]string
	Image  string
	// Dir takes the pods' files, and their logs in Dir/logs.
	Dir string
	// EditArgs, if set, returns the arguments for a workload's process, given those of its container.
	EditArgs func(workload client.ObjectKey, args []string) []string

	supervisor *subprocess.Supervisor
	client     client.Client
	queue      workqueue.TypedRateLimitingInterface[workload]

	mutex sync.Mutex
	pods  map[workload]*pod
}

// workload names a Deployment or a Job.
type workload struct {
	client.ObjectKey

	job bool
}

// Run runs pods until ctx ends, and returns once their processes have.
func (p *Pods) Run(ctx context.Context) error {
	mgr, err := newManager(p.Cluster, p.Namespace, nil)
	if err != nil {
		return err
	}
	if p.supervisor, err = subprocess.NewSupervisor(p.Dir); err != nil {
		return err
	}
	p.client = mgr.GetClient()
	itself := handler.TypedEnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []workload {
		_, job := object.(*batchv1.Job)
		return []workload{{client.ObjectKeyFromObject(object), job}}
	})
	err = builder.TypedControllerManagedBy[workload](mgr).Named("pods").
		WatchesRawSource(source.TypedFunc[workload](func(_ context.Context, queue workqueue.TypedRateLimitingInterface[workload]) error {
			p.queue = queue
			return nil
		})).
		Watches(&appsv1.Deployment{}, itself).
		Watches(&batchv1.Job{}, itself).
		Watches(&corev1.Secret{}, handler.TypedEnqueueRequestsFromMapFunc(p.workloadsInNamespace)).
		Complete(reconcile.TypedFunc[workload](p.reconcile))
	if err == nil {
		err = mgr.Start(ctx)
	}

	started := p.running()
	for _, pod := range started {
		pod.cancel()
	}
	for _, pod := range started {
		<-pod.done
	}
	return errors.Join(err, p.supervisor.Close())
}

// Signal sends a signal to the process of a Deployment. It is started again if it ends.
func (p *Pods) Signal(deployment client.ObjectKey, signal syscall.Signal) error {
	return p.signal(workload{ObjectKey: deployment}, signal)
}

// SignalJob sends a signal to the process of a Job.
func (p *Pods) SignalJob(job client.ObjectKey, signal syscall.Signal) error {
	return p.signal(workload{job, true}, signal)
}

func (p *Pods) signal(w workload, signal syscall.Signal) error {
	if pod := p.running()[w]; pod != nil {
		if process := pod.current().process; process != nil {
			return process.Signal(signal)
		}
	}
	return fmt.Errorf("no process runs for %s", w.ObjectKey)
}

// LogPath returns the file that has the output of all of a workload's processes.
func (p *Pods) LogPath(workload client.ObjectKey) string {
	name := workload.Namespace + "-" + workload.Name
	if p.Namespace != "" {
		name = p.Cluster.Name + "-" + workload.Name
	}
	return filepath.Join(p.Dir, "logs", name+".log")
}

// Address returns where a Deployment's container port is served, or "".
func (p *Pods) Address(deployment client.ObjectKey, port int32) string {
	if pod := p.running()[workload{ObjectKey: deployment}]; pod != nil {
		return pod.current().addresses[port]
	}
	return ""
}

func (p *Pods) reconcile(ctx context.Context, w workload) (ctrl.Result, error) {
	object, template, wanted, err := p.read(ctx, w)
	if err != nil {
		return ctrl.Result{}, err
	}
	pod := p.running()[w]
	if pod != nil && (!wanted || pod.owner != object.GetUID() || !equality.Semantic.DeepEqual(pod.template, template)) {
		pod.cancel()
		<-pod.done
		pod = nil
		p.put(w, nil)
	}
	if !wanted {
		if deployment, ok := object.(*appsv1.Deployment); ok && isSluice(object) {
			return ctrl.Result{}, Report(ctx, p.client, deployment, Starting)
		}
		return ctrl.Result{}, nil
	}
	if pod == nil {
		if pod, err = p.start(ctx, w, object.GetUID(), template); err != nil {
			return ctrl.Result{}, err
		}
		p.put(w, pod)
	}
	// Also for a new pod: a Secret that arrived before it was listed enqueued nothing.
	if err := pod.mountSecrets(ctx, p.client); err != nil {
		return ctrl.Result{}, err
	}
	progress := pod.current().progress
	if job, isJob := object.(*batchv1.Job); isJob && progress != Starting && template.Annotations[SidecarAnnotation] == "true" {
		return ctrl.Result{}, reportSidecar(ctx, p.client, job, pod.name)
	}
	return ctrl.Result{}, Report(ctx, p.client, object, progress)
}

// read returns a workload, its pod template, and whether a pod should run for it.
func (p *Pods) read(ctx context.Context, w workload) (object client.Object, template corev1.PodTemplateSpec, wanted bool, err error) {
	if w.job {
		job := &batchv1.Job{}
		err = p.client.Get(ctx, w.ObjectKey, job)
		object, template, wanted = job, job.Spec.Template, !ended(job)
	} else {
		deployment := &appsv1.Deployment{}
		err = p.client.Get(ctx, w.ObjectKey, deployment)
		object, template, wanted = deployment, deployment.Spec.Template, ptr.Deref(deployment.Spec.Replicas, 0) > 0
	}
	return object, template, wanted && isSluice(object) && object.GetDeletionTimestamp() == nil, client.IgnoreNotFound(err)
}

func isSluice(object client.Object) bool {
	return object.GetLabels()["app.kubernetes.io/name"] == "sluice"
}

func (p *Pods) workloadsInNamespace(_ context.Context, secret client.Object) []workload {
	return slices.DeleteFunc(slices.Collect(maps.Keys(p.running())), func(w workload) bool { return w.Namespace != secret.GetNamespace() })
}

func (p *Pods) running() map[workload]*pod {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return maps.Clone(p.pods)
}

func (p *Pods) put(w workload, started *pod) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.pods == nil {
		p.pods = map[workload]*pod{}
	}
	if p.pods[w] = started; started == nil {
		delete(p.pods, w)
	}
}

package standin

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/test/controlplane"
)

// ReadyAfterAnnotation says how long a workload takes to become available.
const ReadyAfterAnnotation = "sandbox.sluice.dev/ready-after"

// SimulateWorkloads marks each new generation of a workload available after readyAfter, or after
// its ReadyAfterAnnotation, until ctx ends. One with "broken" in an image never is.
func SimulateWorkloads(ctx context.Context, member *controlplane.Cluster, readyAfter time.Duration) error {
	// There is nothing to finish, and after an outage an informer can back off for a minute before it sees that it should stop.
	mgr, err := newManager(member, "", new(time.Duration(0)))
	if err != nil {
		return err
	}
	for _, kind := range []client.Object{
		&appsv1.Deployment{}, &appsv1.StatefulSet{}, &appsv1.DaemonSet{}, &appsv1.ReplicaSet{},
		&batchv1.Job{}, &corev1.Pod{}, &corev1.PersistentVolumeClaim{},
	} {
		p := &workloadSimulator{client: mgr.GetClient(), kind: kind, readyAfter: readyAfter, began: map[revision]time.Time{}, running: map[types.UID]*corev1.PodTemplateSpec{}}
		if err := ctrl.NewControllerManagedBy(mgr).For(kind).Complete(p); err != nil {
			return err
		}
	}
	return mgr.Start(ctx)
}

type revision struct {
	uid        types.UID
	generation int64
}

type workloadSimulator struct {
	client     client.Client
	kind       client.Object
	readyAfter time.Duration

	mutex sync.Mutex
	began map[revision]time.Time
	// running has the pod template with which each workload last became available.
	running map[types.UID]*corev1.PodTemplateSpec
}

func (s *workloadSimulator) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	object := s.kind.DeepCopyObject().(client.Object)
	if err := s.client.Get(ctx, req.NamespacedName, object); err != nil || req.Namespace == names.MemberNamespace && isSluice(object) {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	outcome, after, err := s.outcomeOf(object)
	if err != nil {
		return ctrl.Result{}, reconcile.TerminalError(err)
	}
	if left := after - s.age(object); left > 0 {
		return ctrl.Result{RequeueAfter: left}, report(ctx, s.client, object, Starting, s.kept(object))
	}
	if outcome == Done {
		s.mutex.Lock()
		s.running[object.GetUID()], _ = replicasOf(object.DeepCopyObject().(client.Object))
		s.mutex.Unlock()
	}
	return ctrl.Result{}, Report(ctx, s.client, object, outcome)
}

// kept returns the replicas that stay available, which they do when a workload is only scaled.
func (s *workloadSimulator) kept(object client.Object) int32 {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if template, available := replicasOf(object); equality.Semantic.DeepEqual(template, s.running[object.GetUID()]) {
		return available
	}
	return 0
}

// outcomeOf returns what becomes of a workload, and how long that takes.
func (s *workloadSimulator) outcomeOf(object client.Object) (Progress, time.Duration, error) {
	spec := podSpecOf(object)
	if slices.ContainsFunc(slices.Concat(spec.InitContainers, spec.Containers), func(c corev1.Container) bool { return strings.Contains(c.Image, "broken") }) {
		if deployment, ok := object.(*appsv1.Deployment); ok {
			return Failed, time.Duration(*deployment.Spec.ProgressDeadlineSeconds) * time.Second, nil
		}
		return Starting, 0, nil
	}
	text, annotated := object.GetAnnotations()[ReadyAfterAnnotation]
	if !annotated {
		return Done, s.readyAfter, nil
	}
	after, err := time.ParseDuration(text)
	if err != nil {
		return Starting, 0, fmt.Errorf("%s: %w", ReadyAfterAnnotation, err)
	}
	return Done, after, nil
}

func (s *workloadSimulator) age(object client.Object) time.Duration {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	key := revision{object.GetUID(), object.GetGeneration()}
	if _, known := s.began[key]; !known {
		s.began[key] = time.Now()
	}
	return time.Since(s.began[key])
}

package standin

import (
	"context"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

// SidecarAnnotation on a Job's pod template stands for a mesh that injects a sidecar which never exits.
const SidecarAnnotation = "sandbox.sluice.dev/inject-sidecar"

// reportSidecar leaves the Job running, with a Pod in which only the sidecar still does.
func reportSidecar(ctx context.Context, c client.Client, job *batchv1.Job, name string) error {
	template := job.Spec.Template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: job.Namespace, Name: name, Labels: template.Labels}, Spec: template.Spec}
	pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "sidecar", Image: "sidecar", SecurityContext: pod.Spec.Containers[0].SecurityContext})
	if err := controllerutil.SetControllerReference(job, pod, c.Scheme()); err != nil {
		return err
	}
	if err := c.Create(ctx, pod); err != nil {
		return client.IgnoreAlreadyExists(err)
	}
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{
		{Name: pod.Spec.Containers[0].Name, State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}},
		{Name: "sidecar", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}},
	}}
	return c.Status().Update(ctx, pod)
}

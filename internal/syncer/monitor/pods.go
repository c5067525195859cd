package monitor

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/syncer/inventory"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

const maxPodsRead = 100

// WithPodProblems adds to the message what keeps the workloads' pods from running, where the member says.
func (h Health) WithPodProblems(ctx context.Context, client *member.Client) conditions.State {
	if len(h.unhealthy) == 0 {
		return h.State
	}
	objects := slices.Clone(h.unhealthy)
	for i, object := range objects[:min(len(objects), maxNamed)] {
		objects[i].state.Message += PodProblem(ctx, client, object.Entry)
	}
	return describeUnhealthy(objects)
}

// PodProblem says in brackets, after a space, what keeps one of an object's pods from running. It may be empty.
func PodProblem(ctx context.Context, client *member.Client, entry inventory.Entry) string {
	for _, pod := range PodsOf(ctx, client, entry) {
		if problem := podProblem(&pod); problem != "" {
			return fmt.Sprintf(" (pod %s: %s)", pod.Name, problem)
		}
	}
	return ""
}

// PodsOf returns an object's pods, newest first. It returns none on any error: the credentials need not cover pods.
func PodsOf(ctx context.Context, client *member.Client, e inventory.Entry) []corev1.Pod {
	options := metav1.ListOptions{Limit: maxPodsRead}
	switch {
	case e.GroupKind() == member.PodKind:
		options.FieldSelector = "metadata.name=" + e.Name
	case e.Group == "apps" || e.GroupKind() == member.JobKind:
		object, _ := client.Get(ctx, e.Ref, e.Version)
		if object == nil {
			return nil
		}
		var selector metav1.LabelSelector
		fields, _, _ := unstructured.NestedMap(object.Object, "spec", "selector")
		if len(fields) == 0 || runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &selector) != nil {
			return nil
		}
		options.LabelSelector = metav1.FormatLabelSelector(&selector)
	default:
		return nil
	}
	list, err := client.Core.Pods(e.Namespace).List(ctx, options)
	if err != nil {
		return nil
	}
	// The newest are this release's.
	slices.SortStableFunc(list.Items, func(a, b corev1.Pod) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	return list.Items
}

// podProblem leaves out a container's own messages, which may contain anything.
func podProblem(pod *corev1.Pod) string {
	if pod.DeletionTimestamp != nil {
		return ""
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		switch waiting, ended := container.State.Waiting, container.State.Terminated; {
		case waiting != nil && waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing":
			return fmt.Sprintf("container %s, image %s: %s", container.Name, container.Image, waiting.Reason)
		case ended != nil && ended.ExitCode != 0:
			return fmt.Sprintf("container %s, image %s: %s, exit code %d", container.Name, container.Image, ended.Reason, ended.ExitCode)
		}
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return condition.Reason + ": " + condition.Message
		}
	}
	return ""
}

package member

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/sluice-fleet/sluice/internal/conditions"
)

const maxPodsRead = 100

// Explain adds to a verdict what keeps its workloads' pods from running, where the member lets on.
// Pods are not watched, so this costs requests.
func (c *Cluster) Explain(ctx context.Context, v Verdict) conditions.State {
	if len(v.ailing) == 0 {
		return v.State
	}
	ailing := slices.Clone(v.ailing)
	for i, a := range ailing[:min(len(ailing), maxNamed)] {
		pods := c.podsOf(ctx, a.entry)
		for j := range pods {
			if trouble := troubleOf(&pods[j]); trouble != "" {
				ailing[i].state.Message += fmt.Sprintf(" (pod %s: %s)", pods[j].Name, trouble)
				break
			}
		}
	}
	return verdictOn(ailing).State
}

// podsOf returns none on any error: the credentials need not cover pods.
func (c *Cluster) podsOf(ctx context.Context, e entry) []corev1.Pod {
	options := metav1.ListOptions{Limit: maxPodsRead}
	switch {
	case e.groupKind() == podKind:
		options.FieldSelector = "metadata.name=" + e.Name
	case e.Group == "apps" || e.groupKind() == jobKind:
		object, _ := c.get(ctx, e)
		if object == nil {
			return nil
		}
		var selector metav1.LabelSelector
		fields, _ := field(object.Object, "spec", "selector").(map[string]any)
		if len(fields) == 0 || runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &selector) != nil {
			return nil
		}
		options.LabelSelector = metav1.FormatLabelSelector(&selector)
	default:
		return nil
	}
	list, err := c.core.Pods(e.Namespace).List(ctx, options)
	if err != nil {
		return nil
	}
	// The newest are this release's.
	slices.SortStableFunc(list.Items, func(a, b corev1.Pod) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	return list.Items
}

// troubleOf leaves out a container's own messages, which may hold anything.
func troubleOf(pod *corev1.Pod) string {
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

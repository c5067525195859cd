package checks

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/sluice-fleet/sluice/internal/redact"
	"github.com/sluice-fleet/sluice/internal/syncer/inventory"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
	"github.com/sluice-fleet/sluice/internal/syncer/monitor"
)

// logOf returns the end of the log of a Job's newest pod. Without one, note may say why, to add to a message.
func logOf(ctx context.Context, client *member.Client, job *unstructured.Unstructured) (tail, note string) {
	entry := inventory.Entry{Ref: member.RefOf(job), Version: jobEndpoint.Resource.Version}
	pods := monitor.PodsOf(ctx, client, entry)
	if len(pods) == 0 {
		return "", ""
	}
	pod := &pods[0]
	options := monitor.FailedContainerOf(pod)
	if options == nil {
		options = &corev1.PodLogOptions{Container: pod.Spec.Containers[0].Name}
	}
	var secrets redact.Values
	for _, name := range secretNames(&pod.Spec) {
		secret, err := client.Core.Secrets(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return "", fmt.Sprintf("; its log is not shown, since the syncer cannot read Secret %s to mask it", name)
		}
		for _, value := range secret.Data {
			secrets.Add(string(value))
		}
	}
	if tail, err := monitor.LogTail(ctx, client, pod, *options, secrets); err == nil && tail != "" {
		return tail, ""
	}
	return "", monitor.PodProblem(ctx, client, entry)
}

// secretNames returns those whose values a pod's containers are given.
func secretNames(pod *corev1.PodSpec) []string {
	names := sets.New[string]()
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, variable := range container.Env {
			if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
				names.Insert(from.SecretKeyRef.Name)
			}
		}
		for _, from := range container.EnvFrom {
			if from.SecretRef != nil {
				names.Insert(from.SecretRef.Name)
			}
		}
	}
	for _, volume := range pod.Volumes {
		if volume.Secret != nil {
			names.Insert(volume.Secret.SecretName)
		}
		for _, source := range ptr.Deref(volume.Projected, corev1.ProjectedVolumeSource{}).Sources {
			if source.Secret != nil {
				names.Insert(source.Secret.Name)
			}
		}
	}
	return sets.List(names)
}

package manager

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// containerName is also what clusterctl requires.
const containerName = "manager"

// inheritImages takes the images that no flag names from the manager's own Pod. Whatever changes
// that one image, be it kustomize, clusterctl or a registry mirror's webhook, so changes them all.
func (o *Options) inheritImages(ctx context.Context, hub client.Reader) error {
	if o.OwnPod == "" {
		return nil
	}
	namespace, name, _ := strings.Cut(o.OwnPod, "/")
	pod := &corev1.Pod{}
	if err := hub.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, pod); err != nil {
		return fmt.Errorf("--own-pod: %w", err)
	}
	i := slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == containerName })
	if i < 0 {
		return fmt.Errorf("--own-pod: Pod %s has no container named %s", o.OwnPod, containerName)
	}
	image := pod.Spec.Containers[i].Image
	o.Syncer.Image = cmp.Or(o.Syncer.Image, image)
	o.Provisioning.RunnerImage = cmp.Or(o.Provisioning.RunnerImage, runnerImageOf(image))
	o.Syncer.PullSecrets = pod.Spec.ImagePullSecrets
	return nil
}

// runnerImageOf adds -runner to an image's name. An image with a digest has none: the runner has
// cloud credentials, and must not go by a mere tag where everything else is pinned.
func runnerImageOf(image string) string {
	if strings.Contains(image, "@") {
		return ""
	}
	repository, last := path.Split(image)
	name, tag, tagged := strings.Cut(last, ":")
	if !tagged {
		return image + "-runner"
	}
	return repository + name + "-runner:" + tag
}

package member

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

// ManagedSelector selects the objects that a syncer has applied to.
const ManagedSelector = fleetv1.ManagedLabel + "=true"

// ListManaged returns the metadata of those objects, of every kind and namespace, in a fixed order. An error means
// that some kind could not be listed, and comes with the others.
func (c *Client) ListManaged(ctx context.Context) (objects []metav1.PartialObjectMetadata, firstErr error) {
	groups, firstErr := c.discovery.ServerPreferredResourcesWithContext(ctx)
	var kinds []metav1.APIResource
	for _, group := range groups {
		version, err := schema.ParseGroupVersion(group.GroupVersion)
		firstErr = cmp.Or(firstErr, err)
		for _, kind := range group.APIResources {
			if kind.Group, kind.Version = version.Group, version.Version; slices.Contains(kind.Verbs, "list") && slices.Contains(kind.Verbs, "patch") {
				kinds = append(kinds, kind)
			}
		}
	}
	var mutex sync.Mutex
	InParallel(kinds, func(kind metav1.APIResource) {
		version := schema.GroupVersion{Group: kind.Group, Version: kind.Version}
		list, err := c.metadata.Resource(version.WithResource(kind.Name)).List(ctx, metav1.ListOptions{LabelSelector: ManagedSelector})
		mutex.Lock()
		defer mutex.Unlock()
		if err != nil {
			firstErr = cmp.Or(firstErr, client.IgnoreNotFound(err))
			return
		}
		for _, object := range list.Items {
			object.SetGroupVersionKind(version.WithKind(kind.Kind))
			objects = append(objects, object)
		}
	})
	slices.SortStableFunc(objects, func(a, b metav1.PartialObjectMetadata) int {
		return strings.Compare(a.APIVersion+a.Kind, b.APIVersion+b.Kind)
	})
	return objects, firstErr
}

// ListSecretMetadata lists a namespace's Secrets by label, without their data.
func (c *Client) ListSecretMetadata(ctx context.Context, namespace, selector string) ([]metav1.PartialObjectMetadata, error) {
	list, err := c.metadata.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/cli/kube"
	"github.com/sluice-fleet/sluice/internal/source"
)

// abandonedAfter is when a source that no Placement names is surely not part of a release under way.
const abandonedAfter = time.Hour

// sourceKind is a kind of object that a release is stored in.
type sourceKind struct {
	list    schema.GroupVersionKind
	namesIn func([]fleetv1.Source) sets.Set[string]
}

var (
	configMapSources = sourceKind{corev1.SchemeGroupVersion.WithKind("ConfigMapList"), source.ConfigMapNames}
	secretSources    = sourceKind{corev1.SchemeGroupVersion.WithKind("SecretList"), source.SecretNames}
)

// mayCreateSecrets asks the hub, since a refused request could also be a quota's.
func (s *session) mayCreateSecrets(ctx context.Context) (bool, error) {
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: s.hub.Namespace, Verb: "create", Resource: "secrets"},
	}}
	err := s.hub.Create(ctx, review)
	return review.Status.Allowed, err
}

// deleteUnusedSources deletes the objects of a release that failed before its Placement named them.
func (s *session) deleteUnusedSources(ctx context.Context, objects []client.Object) {
	ctx, cancel := kube.CleanupContext(ctx)
	defer cancel()
	// A write whose answer was lost may still have happened.
	inUse, err := s.sourcesInUse(ctx)
	named := source.ConfigMapNames(inUse).Union(source.SecretNames(inUse))
	for _, object := range objects {
		if err == nil && object.GetUID() != "" && !named.Has(object.GetName()) {
			err = s.hub.Delete(ctx, object)
		}
	}
}

// replaceSources makes the new objects go with their Placement, and deletes those of earlier
// releases. Their content lives on in snapshots.
func (s *session) replaceSources(ctx context.Context, placement *fleetv1.Placement, objects []client.Object, replaced []fleetv1.Source) error {
	for _, object := range objects {
		before := object.DeepCopyObject().(client.Object)
		object.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: fleetv1.GroupVersion.String(), Kind: "Placement", Name: placement.Name, UID: placement.UID}})
		if err := s.hub.Patch(ctx, object, client.MergeFrom(before)); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	kinds, ours := []sourceKind{configMapSources}, sets.New[string]()
	if len(source.SecretNames(slices.Concat(replaced, placement.Spec.Sources))) > 0 {
		kinds = append(kinds, secretSources)
	}
	for _, kind := range kinds {
		found, err := s.deleteReplaced(ctx, kind, placement.Name, replaced, objects[0].GetCreationTimestamp().Time)
		if err != nil {
			return err
		}
		ours = ours.Union(found)
	}
	if slices.ContainsFunc(replaced, func(old fleetv1.Source) bool {
		return !ours.Has(ptr.Deref(old.ConfigMapRef, fleetv1.ConfigMapReference{}).Name) && !ours.Has(ptr.Deref(old.SecretRef, fleetv1.SecretReference{}).Name)
	}) {
		s.warn("Placement %s had sources that no release made; it now has only this release", placement.Name)
	}
	return nil
}

// deleteReplaced returns all the objects of a kind that releases had made for the Placement.
func (s *session) deleteReplaced(ctx context.Context, kind sourceKind, placement string, replaced []fleetv1.Source, now time.Time) (sets.Set[string], error) {
	stored := metadataList(kind.list)
	if err := s.hub.List(ctx, stored, s.hub.In(), client.MatchingLabels(s.metaFor(placement).Labels)); err != nil {
		return nil, err
	}
	inUse, err := s.sourcesInUse(ctx)
	if err != nil {
		return nil, err
	}
	named, old, found := kind.namesIn(inUse), kind.namesIn(replaced), sets.New[string]()
	for _, item := range stored.Items {
		if found.Insert(item.Name); !named.Has(item.Name) && (old.Has(item.Name) || now.Sub(item.CreationTimestamp.Time) > abandonedAfter) {
			item.SetGroupVersionKind(kind.list.GroupVersion().WithKind(strings.TrimSuffix(kind.list.Kind, "List")))
			if err := s.hub.Delete(ctx, &item); client.IgnoreNotFound(err) != nil {
				return nil, err
			}
		}
	}
	return found, nil
}

// sourcesInUse returns those of every Placement.
func (s *session) sourcesInUse(ctx context.Context) (sources []fleetv1.Source, _ error) {
	placements := &fleetv1.PlacementList{}
	err := s.hub.List(ctx, placements, s.hub.In())
	for _, placement := range placements.Items {
		sources = append(sources, placement.Spec.Sources...)
	}
	return sources, err
}

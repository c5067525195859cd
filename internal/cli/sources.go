package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/gzipped"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/internal/source"
)

// abandonedAfter is when a ConfigMap that no Placement names is surely not part of a release under way.
const abandonedAfter = time.Hour

var notForKeys = regexp.MustCompile(`[^-._a-zA-Z0-9]+`)

// packSources puts the files, as they are, into as few ConfigMaps as they fit in. The names are
// new each time, so that one release can tell whether another has come between.
func (s *session) packSources(placement string, files []manifest.File) (sources []*corev1.ConfigMap, err error) {
	const maxBaseName = 100
	room := 0
	for i, file := range files {
		data := file.Data
		if !gzipped.Is(data) {
			data = gzipped.Compress(data)
		}
		base := notForKeys.ReplaceAllString(filepath.Base(file.Origin), "-")
		key := fmt.Sprintf("%05d-%.*s.gz", i+1, maxBaseName, base)
		size := len(key) + len(data)
		if size > corev1.MaxSecretSize {
			return nil, fmt.Errorf("%s is over 1 MiB when compressed, which is more than a ConfigMap holds; split it", file.Origin)
		}
		if size > room {
			source := &corev1.ConfigMap{ObjectMeta: s.metaFor(placement), Immutable: new(true), BinaryData: map[string][]byte{}}
			source.Name = names.WithSuffix(placement, "release-"+rand.String(8))
			sources, room = append(sources, source), corev1.MaxSecretSize
		}
		sources[len(sources)-1].BinaryData[key] = data
		room -= size
	}
	return sources, nil
}

// deleteUnusedSources deletes the ConfigMaps of a release that failed before its Placement named them.
func (s *session) deleteUnusedSources(ctx context.Context, sources []*corev1.ConfigMap) {
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	// A write whose answer was lost may still have happened.
	named, err := s.namedSources(ctx)
	for _, source := range sources {
		if err == nil && source.UID != "" && !named.Has(source.Name) {
			err = s.hub.Delete(ctx, source)
		}
	}
}

// replaceSources makes the new ConfigMaps go with their Placement, and deletes those of earlier
// releases. Their content lives on in snapshots.
func (s *session) replaceSources(ctx context.Context, placement *fleetv1.Placement, sources []*corev1.ConfigMap, replaced []fleetv1.Source) error {
	for _, source := range sources {
		before := source.DeepCopy()
		source.OwnerReferences = []metav1.OwnerReference{{APIVersion: fleetv1.GroupVersion.String(), Kind: "Placement", Name: placement.Name, UID: placement.UID}}
		if err := s.hub.Patch(ctx, source, client.MergeFrom(before)); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	stored := metadataList(corev1.SchemeGroupVersion.WithKind("ConfigMapList"))
	if err := s.hub.List(ctx, stored, s.hub.In(), client.MatchingLabels(s.metaFor(placement.Name).Labels)); err != nil {
		return err
	}
	named, err := s.namedSources(ctx)
	if err != nil {
		return err
	}
	old, ours := source.ConfigMapNames(replaced), 0
	for _, item := range stored.Items {
		if old.Has(item.Name) {
			ours++
		}
		if !named.Has(item.Name) && (old.Has(item.Name) || sources[0].CreationTimestamp.Sub(item.CreationTimestamp.Time) > abandonedAfter) {
			if err := s.hub.Delete(ctx, &corev1.ConfigMap{ObjectMeta: item.ObjectMeta}); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	if ours < len(replaced) {
		s.warn("Placement %s had sources that no release made; it now has only this release", placement.Name)
	}
	return nil
}

// namedSources returns the ConfigMaps that any Placement reads.
func (s *session) namedSources(ctx context.Context) (sets.Set[string], error) {
	placements, named := &fleetv1.PlacementList{}, sets.New[string]()
	err := s.hub.List(ctx, placements, s.hub.In())
	for _, placement := range placements.Items {
		named = named.Union(source.ConfigMapNames(placement.Spec.Sources))
	}
	return named, err
}

// cleanupContext returns a context for cleaning up, which an interrupt does not end.
func cleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
}

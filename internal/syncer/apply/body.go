package apply

import (
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
	"github.com/sluice-fleet/sluice/internal/syncer/merge"
)

const replicasPath fleetv1.FieldPath = "/spec/replicas"

// update is what writing a step makes of an object that exists.
type update struct {
	live merge.Live
	// manifest has the live values of the fields that are not Sluice's to change.
	manifest map[string]any
	// body is what a server-side apply sends.
	body   *unstructured.Unstructured
	merged merge.Result
}

func (p *planner) updateOf(ctx context.Context, s *step, object *unstructured.Unstructured) (u update, err error) {
	if u.live, err = merge.NewLive(object, p.manager(s), p.dismissed(s)); err != nil {
		return u, err
	}
	ignored := s.ignored
	if s.autoscaled {
		ignored = append(slices.Clip(ignored), replicasPath)
	}
	preserved := u.live.Preserve(s.desired.Object, ignored)
	u.manifest = p.withOwnMetadata(s, preserved.WithValues).Object
	u.body = p.withOwnMetadata(s, merge.WithoutNulls(preserved.ToApply))
	if isShared(s.Ref, s.mode) {
		return u, nil // What others set in it is theirs to keep, so it is only ever applied.
	}

	var earlier []map[string]any
	for _, manifest := range p.earlierManifests(ctx, s, object) {
		earlier = append(earlier, u.live.Preserve(manifest, nil).ToApply)
	}
	u.merged = u.live.Merge(u.manifest, earlier...)
	return u, nil
}

// withOwnMetadata puts back Sluice's label and annotations, which no rule may ignore.
func (p *planner) withOwnMetadata(s *step, fields map[string]any) *unstructured.Unstructured {
	object, own := shallowCopy(&unstructured.Unstructured{Object: fields}), s.desired.GetAnnotations()
	maps.DeleteFunc(own, func(key, _ string) bool { return !strings.HasPrefix(key, fleetv1.GroupVersion.Group+"/") })
	if from := p.adoptedFrom(s); from != "" {
		own[fleetv1.AdoptedFromAnnotation] = from
	}
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), own))
	object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{fleetv1.ManagedLabel: "true"}))
	return object
}

// earlierManifests returns what was applied to an object before, where Sluice's managedFields do not
// tell: the object is someone else's, or an edit has taken fields over.
func (p *planner) earlierManifests(ctx context.Context, s *step, object *unstructured.Unstructured) (manifests []map[string]any) {
	lastApplied := &unstructured.Unstructured{}
	text := object.GetAnnotations()[corev1.LastAppliedConfigAnnotation]
	if p.isAdopting(s) && utiljson.Unmarshal([]byte(text), &lastApplied.Object) == nil && lastApplied.Object != nil {
		if s.GroupKind() == member.SecretKind {
			foldStringData(lastApplied)
		}
		// The annotation goes too, since it is no longer true.
		annotate(lastApplied, corev1.LastAppliedConfigAnnotation, text)
		manifests = append(manifests, lastApplied.Object)
	}
	if s.entry.Digest != "" && s.entry.Digest != s.digest && (!IsUnedited(p.owner, s.entry, s.live) || IsRescaled(s.entry, s.live)) {
		if applied := p.appliedManifests(ctx)[s.Ref]; applied != nil {
			manifests = append(manifests, applied.Object)
		}
	}
	return manifests
}

// appliedManifests finds, in the earlier contents that are at hand, what the inventory's entries were applied from.
func (p *planner) appliedManifests(ctx context.Context) map[member.Ref]*unstructured.Unstructured {
	p.findApplied.Do(func() {
		p.applied = map[member.Ref]*unstructured.Unstructured{}
		for bundle, err := range p.release.earlier() {
			if err != nil {
				continue // An edited field that the release drops then stays, as a field of the editor's.
			}
			earlier := Applier{p.member, p.cache, p.owner}.newPlanner(Release{Bundle: bundle}, nil)
			for _, object := range bundle.Objects {
				if s := earlier.prepare(ctx, object); p.entries[s.Ref] != nil && p.entries[s.Ref].Digest == s.digest {
					p.applied[s.Ref] = s.desired
				}
			}
		}
	})
	return p.applied
}

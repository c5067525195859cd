package member

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/manifest"
)

// Release is what a run asks a member to hold.
type Release struct {
	manifest.Bundle

	Adoption fleetv1.AdoptionPolicy
	// Attempt is the same for the retries of one request, and differs for the next request.
	Attempt string
}

// step is one object of a release, and what is to be done about it.
type step struct {
	ref

	desired *unstructured.Unstructured
	digest  string
	at      endpoint
	// entry is the object's in the inventory, until the step is taken, and then its new one.
	entry entry

	// The rest is what inspect found. live is nil for an object that does not exist.
	live *sighting
	// needed says that the object must be written.
	needed bool
	// yields says that an autoscaler decides on spec.replicas.
	yields bool
	err    error
}

func (s *step) scope() scope { return scope{s.desired.GroupVersionKind(), s.Namespace} }

// planner works out steps. It writes nothing, to the member or to the Cluster's memory.
type planner struct {
	*Cluster

	owner       Owner
	release     Release
	entries     map[ref]*entry
	autoscalers *autoscalers
	// endpoints also holds those of the release's own definitions, which may not be served yet.
	endpoints map[schema.GroupVersionKind]endpoint
	// unknown keeps a kind that cannot be looked up from being asked about for every object.
	unknown map[schema.GroupVersionKind]error
}

func (c *Cluster) newPlanner(owner Owner, release Release, inv *inventory) *planner {
	p := &planner{
		Cluster: c, owner: owner, release: release, entries: inv.index(), autoscalers: newAutoscalers(c.autoscaling),
		endpoints: map[schema.GroupVersionKind]endpoint{}, unknown: map[schema.GroupVersionKind]error{},
	}
	for _, object := range release.Objects {
		if refOf(object).groupKind() == crdKind {
			maps.Copy(p.endpoints, definedBy(object))
		}
	}
	return p
}

// plan returns a step for each object of the release, in the order of the manifests. One that
// cannot be taken has an err.
func (p *planner) plan(ctx context.Context) []*step {
	steps, seen := make([]*step, len(p.release.Objects)), sets.New[ref]()
	for i, object := range p.release.Objects {
		s := p.prepare(ctx, object)
		if seen.Has(s.ref) {
			s.err = conditions.Problemf(fleetv1.ReasonInvalidObject, "%s is in the manifests twice", s.ref)
		}
		seen.Insert(s.ref)
		steps[i] = s
	}
	p.autoscalers.expect(p.owner, steps)
	inParallel(steps, func(s *step) {
		if s.err == nil {
			s.err = p.inspect(ctx, s)
		}
	})
	return steps
}

// prepare makes a step whose object is as it is to be applied.
func (p *planner) prepare(ctx context.Context, object *unstructured.Unstructured) *step {
	s := &step{ref: refOf(object), desired: editable(object)}
	if s.at, s.err = p.locate(ctx, object); s.err != nil {
		return s
	}
	if s.Namespace = ""; s.at.namespaced {
		s.Namespace = cmp.Or(object.GetNamespace(), p.release.DefaultNamespace)
	}
	s.desired.SetNamespace(s.Namespace)
	if problems := slices.Concat(content.IsPathSegmentName(s.Name), content.IsPathSegmentName(s.Namespace)); len(problems) > 0 {
		s.err = conditions.Problemf(fleetv1.ReasonInvalidObject, "%s: a name %s", s.ref, problems[0])
	}
	switch kind := s.groupKind(); {
	case kind == secretKind:
		s.desired = s.desired.DeepCopy()
		foldStringData(s.desired)
	case kind == roleKind && s.desired.Object["aggregationRule"] != nil:
		delete(s.desired.Object, "rules") // A controller fills them in, and `rules: []` would undo that.
	}
	s.digest = mark(s.desired, p.owner)
	s.entry = entry{ref: s.ref, Version: object.GroupVersionKind().Version}
	if last := p.entries[s.ref]; last != nil {
		s.entry = *last
		s.entry.Job.note(p.expired(p.owner, s.entry))
	}
	return s
}

func (p *planner) locate(ctx context.Context, object *unstructured.Unstructured) (endpoint, error) {
	kind, r := object.GroupVersionKind(), refOf(object)
	at, found := p.endpoints[kind]
	err := p.unknown[kind]
	if !found && err == nil {
		at, err = p.kinds.lookup(ctx, kind)
		p.unknown[kind] = err
	}
	switch {
	case err == nil:
		return at, nil
	case errors.Is(err, errNotServed) && r.wave() != customWave: // No operator will add a built-in kind.
		return at, conditions.Problemf(fleetv1.ReasonInvalidObject, "%s: %v in %s", r, err, kind.GroupVersion())
	}
	return at, fmt.Errorf("%s (%s): %w", r, kind.GroupVersion(), err)
}

// foldStringData makes Sluice own a Secret's stored keys. Applied as stringData, a key that a
// later release drops would stay. A value that is no string is left for the API server to refuse.
func foldStringData(secret *unstructured.Unstructured) {
	values, _, err := unstructured.NestedNullCoercingStringMap(secret.Object, "stringData")
	if err != nil {
		return
	}
	if secret.Object["data"] == nil {
		delete(secret.Object, "data")
	}
	for key, value := range values {
		if unstructured.SetNestedField(secret.Object, base64.StdEncoding.EncodeToString([]byte(value)), "data", key) != nil {
			return
		}
	}
	delete(secret.Object, "stringData")
}

// inspect reads the live object, and decides whether it may and must be written.
func (p *planner) inspect(ctx context.Context, s *step) error {
	s.live, s.needed, s.yields = nil, true, false
	switch object, err := p.client(s.at, s.Namespace).Get(ctx, s.Name, metav1.GetOptions{}); {
	case err == nil:
		s.live = p.sight(object)
		s.entry.Job.note(ifUID(s.live, s.entry.UID))
	case unserved(err):
		p.kinds.forget(s.desired.GroupVersionKind())
	case !apierrors.IsNotFound(err):
		return fmt.Errorf("%s: %w", s.ref, err)
	}

	switch gone := s.live == nil || s.live.terminating; {
	case gone && s.entry.Job.spent(s.desired, p.release.Attempt):
		s.live, s.needed = nil, false
		return nil
	case s.live == nil:
		return nil
	case gone:
		return fmt.Errorf("%s is being deleted", s.ref)
	case !mayWrite(p.owner, s.entry.UID, s.live) && p.release.Adoption != fleetv1.AdoptionPolicyAlways:
		return ownershipConflict(s.live)
	}

	s.needed = !s.entry.intact(p.owner, s.live) || s.entry.Digest != s.digest
	// Leaving out a field that only Sluice owns resets it.
	if want := replicasOf(s.desired); s.live.replicas != nil && !ptr.Equal(want, s.live.replicas) && (want != nil || s.needed && s.live.ownsReplicas) {
		var err error
		if s.yields, err = p.autoscalers.scale(ctx, s.ref); err != nil {
			return fmt.Errorf("%s: %w", s.ref, err)
		}
	}
	s.needed = s.needed || s.entry.rescaled(s.live) && !s.yields
	return nil
}

package apply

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
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/syncer/inventory"
	"github.com/sluice-fleet/sluice/internal/syncer/livecache"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

// step is one object of a release, and what is to be done about it.
type step struct {
	member.Ref

	desired *unstructured.Unstructured
	digest  string
	at      member.Endpoint
	// entry is the object's in the inventory until the step is written, and then its new one.
	entry inventory.Entry

	// The rest is what inspect found. live is nil for an object that does not exist.
	live *livecache.Object
	// needsWrite says that the object must be written.
	needsWrite bool
	// autoscaled says that an autoscaler decides on spec.replicas.
	autoscaled bool
	err        error
}

func (s *step) batch() batch { return batchOf(s.Ref) }

// planner works out steps. It writes nothing, to the member or to the cache.
type planner struct {
	member      *member.Client
	cache       *livecache.Cache
	owner       member.Owner
	release     Release
	entries     map[member.Ref]*inventory.Entry
	autoscalers *Autoscalers
	// endpoints are those of the release's own CRDs, which may not be served yet.
	endpoints map[schema.GroupVersionKind]member.Endpoint
	// lookupErrors keep a kind that cannot be looked up from being asked about for every object.
	lookupErrors map[schema.GroupVersionKind]error
}

func (a Applier) newPlanner(release Release, entries []inventory.Entry) *planner {
	p := &planner{
		member: a.Member, cache: a.Cache, owner: a.Owner, release: release, autoscalers: NewAutoscalers(a.Member.Autoscaling),
		entries:   make(map[member.Ref]*inventory.Entry, len(entries)),
		endpoints: map[schema.GroupVersionKind]member.Endpoint{}, lookupErrors: map[schema.GroupVersionKind]error{},
	}
	for _, entry := range entries {
		p.entries[entry.Ref] = &entry
	}
	for _, object := range release.Objects {
		if member.RefOf(object).GroupKind() == member.CRDKind {
			maps.Copy(p.endpoints, member.EndpointsOf(object))
		}
	}
	return p
}

// plan returns a step for each object of the release, in the order of the manifests. One that
// cannot be written has an err.
func (p *planner) plan(ctx context.Context) []*step {
	steps, seen := make([]*step, len(p.release.Objects)), sets.New[member.Ref]()
	for i, object := range p.release.Objects {
		s := p.prepare(ctx, object)
		if seen.Has(s.Ref) {
			s.err = conditions.Problemf(fleetv1.ReasonInvalidObject, "%s is in the manifests twice", s.Ref)
		}
		seen.Insert(s.Ref)
		steps[i] = s
	}
	p.autoscalers.useRelease(p.owner, steps)
	member.InParallel(steps, func(s *step) {
		if s.err == nil {
			s.err = p.inspect(ctx, s)
		}
	})
	return steps
}

// prepare makes a step whose object is as it is to be applied.
func (p *planner) prepare(ctx context.Context, object *unstructured.Unstructured) *step {
	s := &step{Ref: member.RefOf(object), desired: shallowCopy(object)}
	if s.at, s.err = p.locate(ctx, object); s.err != nil {
		return s
	}
	if s.Namespace = ""; s.at.Namespaced {
		s.Namespace = cmp.Or(object.GetNamespace(), p.release.DefaultNamespace)
	}
	s.desired.SetNamespace(s.Namespace)
	if problems := slices.Concat(content.IsPathSegmentName(s.Name), content.IsPathSegmentName(s.Namespace)); len(problems) > 0 {
		s.err = conditions.Problemf(fleetv1.ReasonInvalidObject, "%s: a name %s", s.Ref, problems[0])
	}
	switch kind := s.GroupKind(); {
	case kind == member.SecretKind:
		s.desired = s.desired.DeepCopy()
		foldStringData(s.desired)
	case kind == member.ClusterRoleKind && s.desired.Object["aggregationRule"] != nil:
		delete(s.desired.Object, "rules") // A controller fills them in, and `rules: []` would undo that.
	}
	s.digest = addOwnerMetadata(s.desired, p.owner)
	s.entry = inventory.Entry{Ref: s.Ref, Version: object.GroupVersionKind().Version}
	if last := p.entries[s.Ref]; last != nil {
		s.entry = *last
		s.entry.Job.RecordOutcome(p.cache.DeletedJob(p.owner, s.entry).HealthOf(s.entry.UID))
	}
	return s
}

func (p *planner) locate(ctx context.Context, object *unstructured.Unstructured) (member.Endpoint, error) {
	kind, r := object.GroupVersionKind(), member.RefOf(object)
	at, found := p.endpoints[kind]
	err := p.lookupErrors[kind]
	if !found && err == nil {
		at, err = p.member.Kinds.Lookup(ctx, kind)
		p.lookupErrors[kind] = err
	}
	switch {
	case err == nil:
		return at, nil
	case errors.Is(err, member.ErrNotServed) && batchOf(r) != customBatch: // No operator will add a built-in kind.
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
	s.live, s.needsWrite, s.autoscaled = nil, true, false
	switch object, err := p.resource(s).Get(ctx, s.Name, metav1.GetOptions{}); {
	case err == nil:
		s.live = p.cache.Summarize(object)
		s.entry.Job.RecordOutcome(s.live.HealthOf(s.entry.UID))
	case kubeapi.IsKindNotServed(err):
		p.member.Kinds.Forget(s.desired.GroupVersionKind())
	case !apierrors.IsNotFound(err):
		return fmt.Errorf("%s: %w", s.Ref, err)
	}

	switch gone := s.live == nil || s.live.Terminating; {
	case gone && s.entry.Job.HasRun(s.desired, p.release.Attempt):
		s.live, s.needsWrite = nil, false
		return nil
	case s.live == nil:
		return nil
	case gone:
		return fmt.Errorf("%s is being deleted", s.Ref)
	}
	if err := p.checkOwnership(s, s.live); err != nil {
		return err
	}

	s.needsWrite = !IsUnedited(p.owner, s.entry, s.live) || s.entry.Digest != s.digest
	// Leaving out a field that only Sluice owns resets it.
	if want := livecache.ReplicasOf(s.desired); s.live.Replicas != nil && !ptr.Equal(want, s.live.Replicas) && (want != nil || s.needsWrite && s.live.OwnsReplicas) {
		var err error
		if s.autoscaled, err = p.autoscalers.Scales(ctx, s.Ref); err != nil {
			return fmt.Errorf("%s: %w", s.Ref, err)
		}
	}
	s.needsWrite = s.needsWrite || IsRescaled(s.entry, s.live) && !s.autoscaled
	return nil
}

package apply

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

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
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/syncer/inventory"
	"github.com/sluice-fleet/sluice/internal/syncer/livecache"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
	"github.com/sluice-fleet/sluice/internal/syncer/merge"
)

// step is one object of a release, and what is to be done about it.
type step struct {
	member.Ref

	desired     *unstructured.Unstructured
	mode        fleetv1.ApplyMode
	ignored     []fleetv1.FieldPath
	digest      string
	at          member.Endpoint
	isNotServed bool
	wave        int
	// entry is the object's in the inventory until the step is written, and then its new one.
	entry inventory.Entry

	// These are what inspect found. live is nil for an object that does not exist.
	live *livecache.Object
	// isFromWatch says that live was not read.
	isFromWatch bool
	// needsWrite says that the object must be written, and body is then what to apply.
	needsWrite bool
	body       *unstructured.Unstructured
	// needsMerge says that a server-side apply is known not to do.
	needsMerge bool
	// autoscaled says that an autoscaler decides on spec.replicas.
	autoscaled bool
	// before is the whole of live. Only a correction keeps it, to say what it has changed.
	before *unstructured.Unstructured

	// deferred says that a webhook did not answer the check.
	deferred bool
	// isDone says that the writer has come to the step, with an error or without.
	isDone bool
	// wasMerged says that the last request was no server-side apply.
	wasMerged bool
	// changed are the fields that a correction has put back.
	changed []string
	err     error
}

// newBody returns what creates the object.
func (s *step) newBody() *unstructured.Unstructured {
	return shallowCopy(&unstructured.Unstructured{Object: merge.WithoutNulls(s.desired.Object)})
}

// appliedEntry returns the step's entry with what its manifest says.
func (s *step) appliedEntry() inventory.Entry {
	e, annotations := s.entry, s.desired.GetAnnotations()
	e.Version, e.Mode, e.Digest = s.desired.GroupVersionKind().Version, s.mode, s.digest
	e.AdoptedBy, e.Dropped, e.Unexpected = "", false, false
	e.HealthExempt = annotations[fleetv1.HealthAnnotation] == fleetv1.HealthDisabled
	e.Replaces = annotations[fleetv1.ReplacesAnnotation]
	// Any other object says so itself.
	choice := annotations[fleetv1.PruneAnnotation]
	e.Keep = s.mode == fleetv1.ApplyCreateOnly && !IsPrunable(s.GroupKind(), annotations) || s.mode == fleetv1.ApplyMerge && choice != "" && choice != fleetv1.PruneEnabled
	if e.Replicas = livecache.ReplicasOf(s.desired); s.mode == fleetv1.ApplyCreateOnly || merge.Covers(s.ignored, replicasPath) {
		e.Replicas = nil
	}
	return e
}

func (s *step) batch() batch { return batchOf(s.Ref) }

func (s *step) isPending() bool { return !s.isDone && (s.needsWrite || s.err != nil) }

// planner works out steps. It writes nothing, to the member or to the cache.
type planner struct {
	member  *member.Client
	cache   *livecache.Cache
	owner   member.Owner
	release Release
	// correcting says that no run asked for this, so that nothing may be deleted or adopted.
	correcting bool
	// refs name the objects of the release, once it is planned.
	refs        sets.Set[member.Ref]
	entries     map[member.Ref]*inventory.Entry
	autoscalers *Autoscalers
	// endpoints are those of the release's own CRDs, which may not be served yet.
	endpoints map[schema.GroupVersionKind]member.Endpoint
	// lookupErrors keep a kind that cannot be looked up from being asked about for every object.
	lookupErrors map[schema.GroupVersionKind]error

	findApplied sync.Once
	applied     map[member.Ref]*unstructured.Unstructured
}

func (a Applier) newPlanner(release Release, entries []inventory.Entry) *planner {
	p := &planner{
		member: a.Member, cache: a.Cache, owner: a.Owner, release: release, autoscalers: NewAutoscalers(a.Member), refs: sets.New[member.Ref](),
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
	steps := make([]*step, len(p.release.Objects))
	for i, object := range p.release.Objects {
		s := p.prepare(ctx, object)
		if p.refs.Has(s.Ref) {
			s.err = conditions.Problemf(fleetv1.ReasonInvalidObject, "%s is in the manifests twice", s.Ref)
		}
		p.refs.Insert(s.Ref)
		steps[i] = s
	}
	p.autoscalers.useRelease(p.owner, steps)
	member.InParallel(steps, func(s *step) {
		if s.err == nil && !p.watchShowsUnchanged(ctx, s) {
			s.err = p.inspect(ctx, s)
		}
	})
	return steps
}

// prepare makes a step whose object is as it is to be applied.
func (p *planner) prepare(ctx context.Context, object *unstructured.Unstructured) *step {
	s := &step{Ref: member.RefOf(object), desired: shallowCopy(object), ignored: p.release.Ignored[object], wave: p.waveOf(object)}
	if s.at, s.err = p.locate(ctx, object); s.err != nil {
		if s.isNotServed = errors.Is(p.lookupErrors[object.GroupVersionKind()], member.ErrNotServed); !s.isNotServed {
			return s
		}
		// Only the inventory can still say whether it has a namespace.
		s.at.Namespaced = p.entries[member.Ref{Group: s.Group, Kind: s.Kind, Name: s.Name}] == nil
	}
	if s.Namespace = ""; s.at.Namespaced {
		s.Namespace = cmp.Or(object.GetNamespace(), p.release.DefaultNamespace)
	}
	s.desired.SetNamespace(s.Namespace)
	if problems := slices.Concat(content.IsPathSegmentName(s.Name), content.IsPathSegmentName(s.Namespace)); len(problems) > 0 {
		s.err = conditions.Problemf(fleetv1.ReasonInvalidObject, "%s: a name %s", s.Ref, problems[0])
	}
	var err error
	if s.mode, err = manifest.ApplyModeOf(object); err != nil {
		s.err = conditions.Problemf(fleetv1.ReasonInvalidObject, "%s: %v", s.Ref, err)
	}
	switch kind := s.GroupKind(); {
	case kind == member.SecretKind:
		s.desired = s.desired.DeepCopy()
		foldStringData(s.desired)
	case kind == member.ClusterRoleKind && s.desired.Object["aggregationRule"] != nil:
		delete(s.desired.Object, "rules") // A controller fills them in, and `rules: []` would undo that.
	}
	s.addOwnerMetadata(p.owner)
	s.entry = inventory.Entry{Ref: s.Ref, Version: object.GroupVersionKind().Version, Mode: s.mode}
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

// watchShowsUnchanged takes the place of inspect if it returns true. A Job that expires is always read, since it may just have.
func (p *planner) watchShowsUnchanged(ctx context.Context, s *step) bool {
	if !p.release.TrustsWatches || s.entry.Digest != s.digest || s.entry.Job.IsSet() {
		return false
	}
	s.live = p.cache.Current(p.owner, s.entry)
	s.isFromWatch = s.live != nil && p.checkOwnership(s, s.live) == nil && p.compare(ctx, s) == nil && !s.needsWrite
	return s.isFromWatch
}

// inspect reads the live object, and decides whether it may and must be written, and with what.
func (p *planner) inspect(ctx context.Context, s *step) error {
	s.live, s.before, s.needsWrite, s.needsMerge, s.autoscaled = nil, nil, true, false, false
	object, err := p.resource(s).Get(ctx, s.Name, metav1.GetOptions{})
	switch {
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
	case s.live == nil && s.mode == fleetv1.ApplyMerge:
		return fmt.Errorf("%s does not exist, and %s: %s never creates an object", s.Ref, fleetv1.ApplyAnnotation, s.mode)
	case s.live == nil:
		s.body = s.newBody()
		return nil
	case gone:
		return fmt.Errorf("%s is being deleted", s.Ref)
	case s.mode == fleetv1.ApplyCreateOnly:
		s.needsWrite = false
		return nil
	}
	if err := p.checkOwnership(s, s.live); err != nil {
		return err
	}
	if err := p.inspectExisting(ctx, s, object); err != nil {
		return fmt.Errorf("%s: %w", s.Ref, err)
	}
	return nil
}

func (p *planner) inspectExisting(ctx context.Context, s *step, object *unstructured.Unstructured) error {
	if err := p.compare(ctx, s); err != nil || !s.needsWrite {
		return err
	}
	u, err := p.updateOf(ctx, s, object)
	if s.body, s.needsMerge = u.body, u.merged.DiffersFromApply; p.correcting {
		s.before = object
	}
	return err
}

// compare sets needsWrite and autoscaled, from live.
func (p *planner) compare(ctx context.Context, s *step) (err error) {
	s.needsWrite = !IsUnedited(p.owner, s.entry, s.live) || s.entry.Digest != s.digest
	// Leaving out a field that was set before resets it.
	want, wasSet := livecache.ReplicasOf(s.desired), s.live.OwnsReplicas || s.entry.Replicas != nil || p.isAdopting(s)
	if _, isGiven, _ := unstructured.NestedFieldNoCopy(s.desired.Object, "spec", "replicas"); isGiven {
		wasSet = true // Also by null.
	}
	if s.live.Replicas != nil && !ptr.Equal(want, s.live.Replicas) && (want != nil || s.needsWrite && wasSet) {
		if s.autoscaled, err = p.autoscalers.Scales(ctx, s.Ref); err != nil {
			return err
		}
	}
	s.needsWrite = s.needsWrite || IsRescaled(s.entry, s.live) && !s.autoscaled
	return nil
}

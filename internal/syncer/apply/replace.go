package apply

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/log"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/syncer/inventory"
	"github.com/sluice-fleet/sluice/internal/syncer/livecache"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

const quotaWording = "exceeded quota"

// These are how the API server and webhooks say that another object has what this one asks for.
var takenWording = regexp.MustCompile(`(?i)already|in use|` + quotaWording)

// mayRecreate reports whether the cure for refused is to delete the object: its manifest allows
// that, only immutable fields are in the way, and the API server would accept it as a new object.
// If it would not, the error says why.
func (p *planner) mayRecreate(ctx context.Context, s *step, refused error) (bool, error) {
	if s.live == nil || s.mode != "" || s.desired.GetAnnotations()[fleetv1.RecreateAnnotation] != fleetv1.RecreateEnabled || len(immutableFields(refused)) == 0 {
		return false, nil
	}
	live, err := p.resource(s).Get(ctx, s.Name, metav1.GetOptions{})
	if err == nil {
		err = p.dryRunInPlaceOf(ctx, s, live)
	}
	if err != nil {
		return false, fmt.Errorf("%w; it was not deleted, since it could not be created again", s.writeError(err))
	}
	return true, nil
}

// dryRunInPlaceOf returns the error that creating the step's object would give once old is gone.
func (p *planner) dryRunInPlaceOf(ctx context.Context, s *step, old *unstructured.Unstructured) error {
	body := s.newBody()
	if s.GroupKind() == member.ServiceKind {
		body = withoutAllocationsOf(old, body) // They are checked ahead of the rest.
	}
	_, err := p.resource(s).Create(ctx, body, metav1.CreateOptions{DryRun: dryRunAll, FieldValidation: metav1.FieldValidationStrict})
	switch {
	// The API server checks admission after validation, and the name last.
	case err == nil, apierrors.IsAlreadyExists(err):
	case exceedsOnlyCounts(err):
	case s.GroupKind() != member.ServiceKind && !strings.Contains(err.Error(), quotaWording) && takenWording.MatchString(err.Error()) && strings.Contains(err.Error(), old.GetName()):
	default:
		return err
	}
	return nil
}

var quotaNumbers = regexp.MustCompile(quotaWording + `.*, requested: (\S+), used: (\S+), limited: (\S+)`)

// exceedsOnlyCounts reports whether a quota refuses an object only for one more of something, of
// which deleting one of its kind would free one. Nothing tells how much storage or CPU that frees.
func exceedsOnlyCounts(err error) bool {
	match := quotaNumbers.FindStringSubmatch(err.Error())
	return match != nil && match[2] == match[3] && !strings.Contains(match[2]+",", "=0,") &&
		!slices.ContainsFunc(strings.Split(match[1], ","), func(requested string) bool { return !strings.HasSuffix(requested, "=1") })
}

// withoutAllocationsOf returns a Service without the ports and addresses that old has been given.
func withoutAllocationsOf(old, service *unstructured.Unstructured) *unstructured.Unstructured {
	allocations := func(service *unstructured.Unstructured, visit func(fields map[string]any, key string)) {
		spec, _ := service.Object["spec"].(map[string]any)
		ports, _ := spec["ports"].([]any)
		for _, item := range ports {
			port, _ := item.(map[string]any)
			visit(port, "nodePort")
		}
		for _, key := range []string{"healthCheckNodePort", "clusterIP", "clusterIPs"} {
			visit(spec, key)
		}
	}
	var held []string
	allocations(old, func(fields map[string]any, key string) { held = append(held, fmt.Sprint(fields[key])) })
	service = service.DeepCopy()
	allocations(service, func(fields map[string]any, key string) {
		if value := fmt.Sprint(fields[key]); slices.Contains(held, value) && !strings.Contains(value, "None") {
			delete(fields, key)
		}
	})
	return service
}

// droppedLike returns the entries of a step's kind that the release drops.
func (p *planner) droppedLike(s *step) (dropped []inventory.Entry) {
	for ref, entry := range p.entries {
		if ref.GroupKind() == s.GroupKind() && ref.Namespace == s.Namespace && !p.refs.Has(ref) {
			dropped = append(dropped, *entry)
		}
	}
	slices.SortFunc(dropped, func(a, b inventory.Entry) int { return strings.Compare(a.Name, b.Name) })
	return dropped
}

// findReplaced returns the dropped object that must be deleted before a new one is created, or nil. It is
// the one that the manifest names or, on the way back, the one that named this object.
func (p *planner) findReplaced(ctx context.Context, s *step) (*unstructured.Unstructured, error) {
	name := s.desired.GetAnnotations()[fleetv1.ReplacesAnnotation]
	if s.live != nil || p.correcting || name == "" && !p.release.Rollback {
		return nil, nil
	}
	for _, entry := range p.droppedLike(s) {
		if entry.Name != name && entry.Replaces != s.Name {
			continue
		}
		object, err := p.member.Get(ctx, entry.Ref, entry.Version)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", entry.Ref, err)
		}
		if object != nil && disposalOf(p.owner, entry, livecache.NewObject(object, nil), p.release.Rollback) == deleteObject {
			return object, nil
		}
	}
	return nil, nil
}

// deleteReplaced returns nil once nothing is left that the step's object replaces.
func (p *planner) deleteReplaced(ctx context.Context, s *step) error {
	old, err := p.findReplaced(ctx, s)
	if old == nil || err != nil {
		return err
	}
	ref := member.RefOf(old)
	if old.GetDeletionTimestamp() == nil {
		if err := p.dryRunInPlaceOf(ctx, s, old); err != nil {
			return s.writeError(err)
		}
		log.FromContext(ctx).Info("Deleting an object that another replaces", "object", ref.String())
		if err := deleteUnchanged(ctx, p.resource(s), livecache.NewObject(old, nil)); err != nil {
			return fmt.Errorf("%s: deleting %s, which it replaces: %s", s.Ref, ref, describeError(ref, err))
		}
	}
	if old, err = p.findReplaced(ctx, s); old != nil {
		return fmt.Errorf("%s: it replaces %s, and %w", s.Ref, ref, errFinalizer)
	}
	return err
}

// refusalOf is writeError. It also names the cure if a dropped object may have what a new one asks for.
func (p *planner) refusalOf(s *step, refused error) error {
	err := s.writeError(refused)
	if s.live != nil || p.correcting || !takenWording.MatchString(refused.Error()) || s.desired.GetAnnotations()[fleetv1.ReplacesAnnotation] != "" {
		return err
	}
	var names []string
	for _, entry := range p.droppedLike(s) {
		names = append(names, entry.Name)
	}
	if len(names) == 0 {
		return err
	}
	cure := fmt.Sprintf("; if the dropped %s %s has that, annotate this one %s: %s", s.Kind, conditions.Names(names), fleetv1.ReplacesAnnotation, names[0])
	if problem, isProblem := errors.AsType[*conditions.Problem](err); isProblem {
		return conditions.Problemf(problem.Reason, "%s%s", problem.Message, cure)
	}
	return fmt.Errorf("%w%s", err, cure)
}

package apply

import (
	"context"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

// Check has the API server try every changed object in a dry run, and returns the error that would
// stop Apply halfway. A single changed object is its own check, unless hooks come before it.
//
// What an earlier wave or a hook may cure does not count yet.
func (p *Plan) Check(ctx context.Context, beforeHooks bool) error {
	next := p.NextWave()
	mayBeCured := func(s *step) bool {
		problem, isProblem := conditions.FromProblem(s.err)
		return !isProblem && (beforeHooks || s.wave > next) || beforeHooks && problem.Reason == fleetv1.ReasonImmutableField
	}
	if err := blockingError(slices.DeleteFunc(slices.Clone(p.steps), mayBeCured)); err != nil {
		return err
	}
	changed := slices.DeleteFunc(slices.Clone(p.steps), func(s *step) bool { return s.err != nil || !s.needsWrite })
	if len(changed) == 0 || len(changed) == 1 && !beforeHooks {
		return nil
	}
	needs := p.planner.prerequisites(ctx, p.steps)
	// A webhook that times out would cost its timeout for each object.
	var timedOut sync.Map
	// Where a Namespace is missing, every object of a kind gets the same answer.
	var notFound sync.Map
	member.InParallel(changed, func(s *step) {
		if _, s.deferred = timedOut.Load(s.GroupKind()); s.deferred {
			return
		}
		scope := member.Ref{Group: s.Group, Kind: s.Kind, Namespace: s.Namespace}
		known, _ := notFound.Load(scope)
		refused, isKnown := known.(error)
		if !isKnown {
			if _, refused = p.planner.dryRun(ctx, s); needs.namespaces.Has(s.Namespace) && kubeapi.IsObjectNotFound(refused) {
				notFound.Store(scope, refused)
			}
		}
		if s.deferred = isWebhookDown(refused); s.deferred && isWebhookTimeout(refused) {
			timedOut.Store(s.GroupKind(), true)
		}
		if refused != nil {
			if s.err = p.planner.judge(ctx, s, refused, needs).err; mayBeCured(s) {
				s.err = nil
			}
		}
	})
	return firstError(changed)
}

// dryRun returns the object as writing the step would leave it. The error is the API server's own,
// unless the object has changed since it was read, and may no longer be written.
func (p *planner) dryRun(ctx context.Context, s *step) (written *unstructured.Unstructured, err error) {
	for try := 1; ; try++ {
		if written, err = p.send(ctx, s, dryRunAll); !hasChanged(err) || try == maxTries {
			return written, err
		}
		if err := p.inspect(ctx, s); err != nil || !s.needsWrite {
			return nil, err
		}
	}
}

// judgment is what the refusal of a dry run means for the real write.
type judgment struct {
	// recreates says that the write deletes the object first.
	recreates bool
	// unchecked says why the refusal may not hold for the write.
	unchecked string
	err       error
}

func (p *planner) judge(ctx context.Context, s *step, refused error, needs prerequisites) judgment {
	if recreate, err := p.mayRecreate(ctx, s, refused); recreate || err != nil {
		return judgment{recreates: recreate, err: err}
	}
	if old, err := p.findReplaced(ctx, s); err != nil {
		return judgment{err: err}
	} else if old != nil {
		if refused = p.dryRunInPlaceOf(ctx, s, old); refused == nil {
			return judgment{}
		}
	}
	switch definition, cure := needs.definitionOf(s), needs.cureFor(s, refused); {
	case isWebhookDown(refused):
		return judgment{unchecked: "a webhook does not answer"}
	case isDryRunUnsupported(refused):
		return judgment{unchecked: "the cluster does not support a dry run of it"}
	case definition != "" && (kubeapi.IsKindNotServed(refused) || isInvalid(refused) || isConversionFailure(refused)):
		return judgment{unchecked: definition}
	case needs.namespaces.Has(s.Namespace) && apierrors.IsNotFound(refused):
		return judgment{unchecked: "the run creates its Namespace", err: p.validateInDefaultNamespace(ctx, s)}
	case cure != "":
		return judgment{unchecked: cure}
	}
	return judgment{err: p.refusalOf(s, refused)}
}

// validateInDefaultNamespace finds the invalid fields of an object whose Namespace does not exist
// yet. Any other refusal may be about the namespace `default`, and does not count.
func (p *planner) validateInDefaultNamespace(ctx context.Context, s *step) error {
	moved := s.newBody()
	moved.SetNamespace(metav1.NamespaceDefault)
	options := metav1.CreateOptions{DryRun: dryRunAll, FieldValidation: metav1.FieldValidationStrict}
	_, err := p.member.Resource(s.at, metav1.NamespaceDefault).Create(ctx, moved, options)
	if err == nil || isAdmissionRefusal(err) || !isInvalid(err) {
		return nil
	}
	return s.writeError(err)
}

package apply

import (
	"context"
	"errors"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sluice-fleet/sluice/internal/escape"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/syncer/merge"
)

// absentVersion is a resourceVersion that no object has. The API server ignores it when it creates.
const absentVersion = "1"

var dryRunAll = []string{metav1.DryRunAll}

// send writes a step's object, or tries that in a dry run, provided that the live one is still as
// inspect found it. That makes the checks of ownership and replicas atomic with the write.
//
// It uses server-side apply where that gives what `kubectl apply` would, and otherwise a merge
// patch. The error is the API server's own.
func (p *planner) send(ctx context.Context, s *step, dryRun []string) (written *unstructured.Unstructured, err error) {
	apply := metav1.ApplyOptions{Force: true, DryRun: dryRun}
	if s.wasMerged = s.needsMerge; !s.needsMerge {
		if written, err = p.applyBody(ctx, s, apply); err == nil || isShared(s.Ref, s.mode) || !mergeMayCure(err, s.live != nil) {
			return written, err
		}
		s.wasMerged = true
	}
	if s.live == nil {
		options := metav1.CreateOptions{DryRun: dryRun, FieldManager: p.manager(s), FieldValidation: metav1.FieldValidationStrict}
		return p.resource(s).Create(ctx, s.body, options)
	}
	if written, err = p.sendMerged(ctx, s, dryRun); isMalformedPatch(err) {
		// That error quotes the whole object ahead of the cause, and an apply's does not.
		apply.DryRun = dryRunAll
		if _, plainer := p.applyBody(ctx, s, apply); plainer != nil {
			return nil, plainer
		}
	}
	return written, err
}

func (p *planner) applyBody(ctx context.Context, s *step, options metav1.ApplyOptions) (*unstructured.Unstructured, error) {
	body := shallowCopy(s.body)
	body.SetResourceVersion(absentVersion)
	if s.live != nil {
		body.SetResourceVersion(s.live.ResourceVersion)
	}
	options.FieldManager = p.manager(s)
	return serverSideApply(ctx, p.resource(s), body, options)
}

func serverSideApply(ctx context.Context, resource dynamic.ResourceInterface, body *unstructured.Unstructured, options metav1.ApplyOptions) (*unstructured.Unstructured, error) {
	encoded, err := body.MarshalJSON()
	if err != nil {
		return nil, err
	}
	// The API server reads an apply as YAML.
	return resource.Patch(ctx, body.GetName(), types.ApplyYAMLPatchType, escape.JSON(encoded), options.ToPatchOptions())
}

// sendMerged writes the manifest's values, and removes what it drops and what clashes with it, in one patch.
func (p *planner) sendMerged(ctx context.Context, s *step, dryRun []string) (*unstructured.Unstructured, error) {
	live, err := p.resource(s).Get(ctx, s.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && live.GetResourceVersion() != s.live.ResourceVersion {
		return nil, apierrors.NewConflict(s.at.Resource.GroupResource(), s.Name, errors.New("it has changed"))
	} else if err != nil {
		return nil, err
	}
	u, err := p.updateOf(ctx, s, live)
	if err != nil {
		return nil, err
	}
	patch := func(fields map[string]any, dryRun []string) (*unstructured.Unstructured, error) {
		options := metav1.PatchOptions{DryRun: dryRun, FieldManager: p.manager(s), FieldValidation: metav1.FieldValidationStrict}
		return patchTo(ctx, p.resource(s), live, withCurrentManagers(fields), options)
	}
	written, refused := patch(u.merged.Object, dryRun)
	if refused == nil || len(immutableFields(refused)) > 0 {
		return written, refused
	}

	resolved, removed := u.live.Resolve(u.merged.Object, u.manifest, verdictOf(refused), func(fields map[string]any) merge.Verdict {
		_, err := patch(fields, dryRunAll)
		if err != nil && !isInvalid(err) && !apierrors.IsForbidden(err) {
			refused = err // The search has not shown that the manifest is at fault.
		}
		return verdictOf(err)
	})
	if resolved == nil {
		return nil, refused
	}
	if written, err = patch(resolved, dryRun); err == nil && dryRun == nil {
		log.FromContext(ctx).Info("Removed fields that clash with the manifest", "object", s.String(), "fields", removed)
	}
	return written, err
}

// withCurrentManagers moves a custom resource's managedFields to its API version. The API server stops
// tracking fields if it cannot convert the object to the version of each.
func withCurrentManagers(fields map[string]any) *unstructured.Unstructured {
	object := shallowCopy(&unstructured.Unstructured{Object: fields})
	if entries := object.GetManagedFields(); len(entries) > 0 && !kubeapi.IsBuiltInGroup(object.GroupVersionKind().Group) {
		for i := range entries {
			entries[i].APIVersion = object.GetAPIVersion()
		}
		object.SetManagedFields(entries)
	}
	return object
}

func (p *planner) resource(s *step) dynamic.ResourceInterface {
	return p.member.Resource(s.at, s.Namespace)
}

// shallowCopy returns a copy of object whose top level, metadata and spec can be given other fields.
// Copying a large CRD in depth would cost more than sending it.
func shallowCopy(object *unstructured.Unstructured) *unstructured.Unstructured {
	top := maps.Clone(object.Object)
	for _, key := range []string{"metadata", "spec"} {
		if fields, isMap := top[key].(map[string]any); isMap {
			top[key] = maps.Clone(fields)
		}
	}
	return &unstructured.Unstructured{Object: top}
}

package apply

import (
	"context"
	"fmt"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/escape"
)

// send applies a step's object, provided that the live one is still as inspect found it. That makes
// the checks of ownership and replicas atomic with the write.
func (p *planner) send(ctx context.Context, s *step, options metav1.ApplyOptions) (*unstructured.Unstructured, error) {
	body := shallowCopy(s.desired)
	body.SetResourceVersion(absentVersion)
	if s.live != nil {
		body.SetResourceVersion(s.live.ResourceVersion)
	}
	if s.autoscaled {
		unstructured.RemoveNestedField(body.Object, "spec", "replicas")
		if s.live.OwnsReplicas {
			if err := unstructured.SetNestedField(body.Object, *s.live.Replicas, "spec", "replicas"); err != nil {
				return nil, err
			}
		}
	}
	options.FieldManager = fieldManager(s.Ref, p.owner)
	encoded, err := body.MarshalJSON()
	if err != nil {
		return nil, err
	}
	// The API server reads an apply as YAML.
	return p.resource(s).Patch(ctx, s.Name, types.ApplyYAMLPatchType, escape.JSON(encoded), options.ToPatchOptions())
}

// dryRun returns the object as writing the step would leave it. The error is the API server's own.
func (p *planner) dryRun(ctx context.Context, s *step) (*unstructured.Unstructured, error) {
	return p.send(ctx, s, metav1.ApplyOptions{Force: true, DryRun: []string{metav1.DryRunAll}})
}

// mayRecreate reports whether the cure for refused is to delete the object: its manifest allows
// that, only immutable fields are in the way, and the API server would accept it as a new object.
// If it would not, the error says why.
func (p *planner) mayRecreate(ctx context.Context, s *step, refused error) (bool, error) {
	if s.live == nil || s.desired.GetAnnotations()[fleetv1.RecreateAnnotation] != fleetv1.RecreateEnabled || len(immutableFields(refused)) == 0 {
		return false, nil
	}
	// The API server checks the name last, so AlreadyExists means that validation and admission passed.
	options := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldValidation: metav1.FieldValidationStrict}
	if _, err := p.resource(s).Create(ctx, s.desired, options); client.IgnoreAlreadyExists(err) != nil {
		return false, fmt.Errorf("%w; it was not deleted, since it could not be created again", writeError(s.Ref, err))
	}
	return true, nil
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

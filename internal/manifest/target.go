package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

// ErrNoMatch means that a patch or a rule is for no object. It is most likely a typo, and
// clusters would silently go without.
var ErrNoMatch = errors.New("it matches no object")

// selector picks the objects that a patch or a rule is for.
type selector func(object *unstructured.Unstructured) bool

// selectNamed picks the object that a strategic merge patch names.
func (b Bundle) selectNamed(patch any) (selector, error) {
	fields, _ := patch.(map[string]any)
	named := &unstructured.Unstructured{Object: fields}
	if validate(named) != nil {
		return nil, errors.New("give it a target, or the apiVersion, kind and metadata.name of the object to patch")
	}
	return func(object *unstructured.Unstructured) bool {
		want, got := b.identify(named), b.identify(object)
		return got.kind == want.kind && got.name == want.name && (named.GetNamespace() == "" || got.namespace == want.namespace)
	}, nil
}

func (b Bundle) selectTarget(target fleetv1.PatchTarget) (selector, error) {
	var patterns []*regexp.Regexp
	for _, source := range []string{target.Group, target.Version, target.Kind, target.Namespace, target.Name} {
		pattern, err := regexp.Compile("^(?:" + cmp.Or(source, ".*") + ")$")
		if err != nil {
			return nil, fmt.Errorf("target: %w", err)
		}
		patterns = append(patterns, pattern)
	}
	byLabel, labelErr := labels.Parse(target.LabelSelector)
	byAnnotation, annotationErr := labels.Parse(target.AnnotationSelector)
	if err := cmp.Or(labelErr, annotationErr); err != nil {
		return nil, fmt.Errorf("target: %w", err)
	}
	return func(object *unstructured.Unstructured) bool {
		id := b.identify(object)
		values := []string{id.kind.Group, object.GroupVersionKind().Version, id.kind.Kind, id.namespace, id.name}
		return slices.EqualFunc(patterns, values, (*regexp.Regexp).MatchString) &&
			byLabel.Matches(labels.Set(object.GetLabels())) && byAnnotation.Matches(labels.Set(object.GetAnnotations()))
	}, nil
}

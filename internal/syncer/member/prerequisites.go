package member

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
)

// prerequisites are what a run would write before the objects that need them. A dry run leaves
// nothing behind, so it fails for want of these where the run would not.
type prerequisites struct {
	// namespaces are the ones that the run creates.
	namespaces sets.Set[string]
	// defaultNamespace says that one of those is in no manifest.
	defaultNamespace bool
	// definitions says, by kind, whether the run "creates" or "changes" its definition.
	definitions map[schema.GroupKind]string
	// accounts are the new ServiceAccounts, roles and classes, which admission looks up.
	accounts []ref
}

func (p *planner) prerequisites(ctx context.Context, steps []*step) prerequisites {
	first := prerequisites{namespaces: sets.New[string](), definitions: map[schema.GroupKind]string{}}
	for _, s := range steps {
		switch {
		case !s.needed:
		case s.groupKind() == crdKind:
			for kind := range definedBy(s.desired) {
				if first.definitions[kind.GroupKind()] = "changes"; s.live == nil {
					first.definitions[kind.GroupKind()] = "creates"
				}
			}
		case s.live != nil:
		case s.groupKind() == namespaceKind:
			first.namespaces.Insert(s.Name)
		case s.wave() == accountWave:
			first.accounts = append(first.accounts, s.ref)
		}
	}
	name := p.release.DefaultNamespace
	if !first.namespaces.Has(name) && slices.ContainsFunc(steps, func(s *step) bool { return s.needed && s.live == nil && s.Namespace == name }) {
		if _, err := p.core.Namespaces().Get(ctx, name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			first.namespaces.Insert(name)
			first.defaultNamespace = true
		}
	}
	return first
}

// definitionOf says why the API server cannot judge an object by the schema that will hold, if it cannot.
func (first prerequisites) definitionOf(s *step) string {
	if verb, found := first.definitions[s.groupKind()]; found {
		return "the run " + verb + " its CustomResourceDefinition"
	}
	return ""
}

// missedBy names the account whose absence an error is about, if there is one. Admission says
// that only in words.
func (first prerequisites) missedBy(refused error) string {
	for _, r := range first.accounts {
		if strings.Contains(refused.Error(), `"`+r.Name+`" not found`) || strings.Contains(refused.Error(), "with name "+r.Name+" was found") {
			return r.String()
		}
	}
	return ""
}

package apply

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/sluice-fleet/sluice/internal/syncer/member"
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
	accounts []member.Ref
}

func (p *planner) prerequisites(ctx context.Context, steps []*step) prerequisites {
	needs := prerequisites{namespaces: sets.New[string](), definitions: map[schema.GroupKind]string{}}
	for _, s := range steps {
		switch {
		case !s.needsWrite:
		case s.GroupKind() == member.CRDKind:
			for kind := range member.EndpointsOf(s.desired) {
				if needs.definitions[kind.GroupKind()] = "changes"; s.live == nil {
					needs.definitions[kind.GroupKind()] = "creates"
				}
			}
		case s.live != nil:
		case s.GroupKind() == member.NamespaceKind:
			needs.namespaces.Insert(s.Name)
		case s.batch() == accountBatch:
			needs.accounts = append(needs.accounts, s.Ref)
		}
	}
	name := p.release.DefaultNamespace
	if !needs.namespaces.Has(name) && slices.ContainsFunc(steps, func(s *step) bool { return s.needsWrite && s.live == nil && s.Namespace == name }) {
		if _, err := p.member.Core.Namespaces().Get(ctx, name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			needs.namespaces.Insert(name)
			needs.defaultNamespace = true
		}
	}
	return needs
}

// definitionOf says why the API server cannot validate an object against the schema that will apply, if it cannot.
func (needs prerequisites) definitionOf(s *step) string {
	if verb, found := needs.definitions[s.GroupKind()]; found {
		return "the run " + verb + " its CustomResourceDefinition"
	}
	return ""
}

// namedIn names the account whose absence an error is about, if there is one. Admission says
// that only in words.
func (needs prerequisites) namedIn(refused error) string {
	for _, r := range needs.accounts {
		if strings.Contains(refused.Error(), `"`+r.Name+`" not found`) || strings.Contains(refused.Error(), "with name "+r.Name+" was found") {
			return r.String()
		}
	}
	return ""
}

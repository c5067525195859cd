package apply

import (
	"cmp"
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
	// changed are the objects that admission may look up.
	changed []prerequisite
}

type prerequisite struct {
	member.Ref

	isNew bool
}

func (p *planner) prerequisites(ctx context.Context, steps []*step) prerequisites {
	needs := prerequisites{namespaces: sets.New[string](), definitions: map[schema.GroupKind]string{}}
	for _, s := range steps {
		if s.needsWrite {
			needs.changed = append(needs.changed, prerequisite{s.Ref, s.live == nil})
		}
		switch {
		case !s.needsWrite:
		case s.GroupKind() == member.CRDKind:
			for kind := range member.EndpointsOf(s.desired) {
				if needs.definitions[kind.GroupKind()] = "changes"; s.live == nil {
					needs.definitions[kind.GroupKind()] = "creates"
				}
			}
		case s.live == nil && s.GroupKind() == member.NamespaceKind:
			needs.namespaces.Insert(s.Name)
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

// cureFor names the write, ahead of a step's, that may end a refusal by admission. Admission says only
// in words what it has looked up.
func (needs prerequisites) cureFor(s *step, refused error) string {
	if !isAdmissionRefusal(refused) {
		return ""
	}
	missing := says(refused, "not found", "was found", "does not exist")
	for _, other := range needs.changed {
		if other.Ref == s.Ref || batchOf(other.Ref) > s.batch() {
			continue
		}
		if other.isNew && missing && mentions(refused.Error(), other.Name) {
			return "the run creates " + other.String()
		}
		if wordings := lookedUpBy[other.Kind]; !other.isNew && other.Group == "" && cmp.Or(other.Namespace, other.Name) == s.Namespace && says(refused, wordings...) {
			return "the run changes " + other.String()
		}
		// A LimitRange fills in the requests that a quota asks for.
		if other.isNew && other.Kind == "LimitRange" && other.Namespace == s.Namespace && says(refused, "failed quota") {
			return "the run creates " + other.String()
		}
	}
	return ""
}

// lookedUpBy has, by kind, the wordings of the refusals that an object of the same namespace causes.
var lookedUpBy = map[string][]string{
	"Namespace":     {"PodSecurity", "admission webhook", "ValidatingAdmissionPolicy"},
	"ResourceQuota": {quotaWording, "failed quota"},
	"LimitRange":    {"usage per", "ratio per", "failed quota"},
}

// mentions reports whether a message has a name as a word of its own.
func mentions(message, name string) bool {
	return slices.Contains(strings.FieldsFunc(message, func(r rune) bool { return strings.ContainsRune(` "'/,`, r) }), name)
}

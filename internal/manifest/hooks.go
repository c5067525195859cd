package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"unicode"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/names"
)

// The annotations of Helm and Argo CD that mean a hook or a wave.
const (
	helmHook         = "helm.sh/hook"
	helmWeight       = "helm.sh/hook-weight"
	helmDeletePolicy = "helm.sh/hook-delete-policy"
	argoHook         = "argocd.argoproj.io/hook"
	argoWave         = "argocd.argoproj.io/sync-wave"
	argoDeletePolicy = "argocd.argoproj.io/hook-delete-policy"
)

var orderAnnotations = []string{helmHook, argoHook, argoWave, fleetv1.WaveAnnotation}

// Operation is what happens to a Placement on a cluster. Inventories store it.
type Operation string

// The operations.
const (
	Install  Operation = "install"
	Upgrade  Operation = "upgrade"
	Rollback Operation = "rollback"
	Delete   Operation = "delete"
)

// Phase is when, in an Operation, a hook runs. Inventories store it.
type Phase string

// The phases. Sync hooks run among the waves of the other objects.
const (
	Pre  Phase = "pre"
	Sync Phase = "sync"
	Post Phase = "post"
)

// Event is a Phase of an Operation.
type Event struct {
	Phase     Phase
	Operation Operation
}

// String returns Helm's name for the event, such as pre-install.
func (e Event) String() string { return string(e.Phase) + "-" + string(e.Operation) }

// Hook is an object that is created for some events, and is not kept in sync.
type Hook struct {
	*unstructured.Unstructured
	Events []Event
	// These say when it is deleted.
	DeleteBeforeCreation, DeleteOnSuccess, DeleteOnFailure bool
}

// argoEvents has none for SyncFail and Skip, which never run. Nor do the others on a rollback: they
// are written for going forward.
var argoEvents = map[string][]Event{
	"presync": {{Pre, Install}, {Pre, Upgrade}}, "sync": {{Sync, Install}, {Sync, Upgrade}}, "postsync": {{Post, Install}, {Post, Upgrade}},
	"predelete": {{Pre, Delete}}, "postdelete": {{Post, Delete}},
}

func annotationOf(object *unstructured.Unstructured, key string) string {
	value, _, _ := unstructured.NestedString(object.Object, "metadata", "annotations", key)
	return value
}

// wordsOf returns the items of an annotation that is a list, in lower case.
func wordsOf(object *unstructured.Unstructured, key string) []string {
	return strings.FieldsFunc(strings.ToLower(annotationOf(object, key)), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

// HookOf reports false for an ordinary object. A hook without events, such as a test, never runs.
// Helm's annotations win over Argo CD's.
func HookOf(object *unstructured.Unstructured) (hook Hook, isHook bool) {
	hook.Unstructured = object
	helm, argo := wordsOf(object, helmHook), wordsOf(object, argoHook)
	// Helm 2 had this for what is now in the crds folder.
	if slices.Contains(helm, "crd-install") || len(helm)+len(argo) == 0 {
		return hook, false
	}
	for _, operation := range []Operation{Install, Upgrade, Rollback, Delete} {
		for _, event := range []Event{{Pre, operation}, {Post, operation}} {
			if slices.Contains(helm, event.String()) {
				hook.Events = append(hook.Events, event)
			}
		}
	}
	policies := wordsOf(object, helmDeletePolicy)
	if len(helm) == 0 {
		for _, name := range argo {
			hook.Events = append(hook.Events, argoEvents[name]...)
		}
		policies = wordsOf(object, argoDeletePolicy)
	}
	has := func(policy string) bool {
		return slices.ContainsFunc(policies, func(given string) bool { return strings.ReplaceAll(given, "-", "") == policy })
	}
	hook.DeleteBeforeCreation, hook.DeleteOnSuccess, hook.DeleteOnFailure = len(policies) == 0 || has("beforehookcreation"), has("hooksucceeded"), has("hookfailed")
	return hook, true
}

// nameHook gives a hook that has only a generateName a fixed one, by which it is found after a crash.
func nameHook(hook Hook) {
	if prefix := strings.TrimRight(hook.GetGenerateName(), "-."); hook.GetName() == "" && prefix != "" {
		hook.SetName(names.WithSuffix(prefix, "hook"))
		hook.SetGenerateName("")
	}
}

// WaveOf returns an object's wave. As in Helm and Argo CD, one of their annotations that is no integer is 0.
func (b Bundle) WaveOf(object *unstructured.Unstructured) int {
	if b.IgnoresHooks {
		return 0
	}
	var weight string
	if annotationOf(object, helmHook) != "" {
		weight = annotationOf(object, helmWeight)
	}
	wave, err := parseWave(cmp.Or(annotationOf(object, fleetv1.WaveAnnotation), weight, annotationOf(object, argoWave)))
	if err != nil {
		return 0
	}
	return wave
}

func parseWave(text string) (int, error) {
	wave, err := strconv.ParseInt(strings.TrimSpace(text), 10, 32)
	return int(wave), err
}

// checkWave refuses a typo, which would apply the object out of turn. A variable is checked once it is replaced.
func (b Bundle) checkWave(object *unstructured.Unstructured) error {
	text := annotationOf(object, fleetv1.WaveAnnotation)
	if _, err := parseWave(text); err == nil || text == "" || b.IgnoresHooks || strings.Contains(text, variableStart) {
		return nil
	}
	return fmt.Errorf("the annotation %s must be an integer", fleetv1.WaveAnnotation)
}

// HasHooksOrWaves reports whether an object has one of their annotations, or may get one from a patch.
func (b Bundle) HasHooksOrWaves() bool {
	return slices.ContainsFunc(orderAnnotations, func(key string) bool {
		inPatch := func(p fleetv1.Patch) bool {
			return strings.Contains(p.Patch, key) || strings.Contains(p.Patch, strings.ReplaceAll(key, "/", "~1"))
		}
		return slices.ContainsFunc(b.Objects, func(object *unstructured.Unstructured) bool { return annotationOf(object, key) != "" }) ||
			slices.ContainsFunc(b.Overrides, func(override fleetv1.Override) bool { return slices.ContainsFunc(override.Patches, inPatch) })
	})
}

// ErrOnlyHooks means that nothing would stay on the clusters. Shipping that would prune everything.
var ErrOnlyHooks = errors.New("the sources hold only hooks; a release needs an ordinary object too")

func (b Bundle) separateHooks() (Bundle, error) {
	if b.IgnoresHooks {
		return b, nil
	}
	var ordinary []*unstructured.Unstructured
	for _, object := range b.Objects {
		if hook, isHook := HookOf(object); !isHook {
			ordinary = append(ordinary, object)
		} else if len(hook.Events) > 0 {
			b.Hooks = append(b.Hooks, hook)
		}
	}
	if b.Objects = ordinary; len(ordinary) == 0 {
		return Bundle{}, ErrOnlyHooks
	}
	return b, nil
}

// ObjectsAndHooks returns all that a rendered bundle has.
func (b Bundle) ObjectsAndHooks() []*unstructured.Unstructured {
	objects := slices.Clip(b.Objects)
	for _, hook := range b.Hooks {
		objects = append(objects, hook.Unstructured)
	}
	return objects
}

// HasHooksFor reports whether a rendered bundle has a hook for an operation.
func (b Bundle) HasHooksFor(operation Operation) bool {
	return slices.ContainsFunc(b.Hooks, func(hook Hook) bool {
		return slices.ContainsFunc(hook.Events, func(event Event) bool { return event.Operation == operation })
	})
}

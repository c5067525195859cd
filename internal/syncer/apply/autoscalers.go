package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

// scaledObjectKind is KEDA's. KEDA deletes its HorizontalPodAutoscaler while one is paused.
var scaledObjectKind = schema.GroupVersionKind{Group: "keda.sh", Version: "v1alpha1", Kind: "ScaledObject"}

// Autoscalers says which objects a HorizontalPodAutoscaler or a ScaledObject targets, whoever made
// it. It lists a namespace once, and only when asked about it.
type Autoscalers struct {
	member *member.Client
	// replacedFor is the Placement whose live autoscalers a release is about to replace, if any.
	replacedFor string

	mutex  sync.Mutex
	listed sets.Set[string]
	// targets have no group, which a scaleTargetRef may leave out.
	targets sets.Set[member.Ref]
}

// NewAutoscalers returns an Autoscalers that has listed nothing yet.
func NewAutoscalers(client *member.Client) *Autoscalers {
	return &Autoscalers{member: client, listed: sets.New[string](), targets: sets.New[member.Ref]()}
}

// useRelease counts the autoscalers of a whole release, in place of those that its owner has now.
func (a *Autoscalers) useRelease(owner member.Owner, steps []*step) {
	a.replacedFor = owner.String()
	for _, s := range steps {
		if s.GroupKind() == member.HPAKind || s.GroupKind() == scaledObjectKind.GroupKind() {
			a.targets.Insert(targetOf(s.desired))
		}
	}
}

func targetOf(autoscaler *unstructured.Unstructured) member.Ref {
	target, _, _ := unstructured.NestedNullCoercingStringMap(autoscaler.Object, "spec", "scaleTargetRef")
	return member.Ref{Kind: cmp.Or(target["kind"], "Deployment"), Namespace: autoscaler.GetNamespace(), Name: target["name"]}
}

// Scales reports whether an autoscaler targets the object.
func (a *Autoscalers) Scales(ctx context.Context, ref member.Ref) (bool, error) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	ref.Group = ""
	if a.targets.Has(ref) || a.listed.Has(ref.Namespace) || ref.Namespace == "" {
		return a.targets.Has(ref), nil
	}
	for _, kind := range []schema.GroupVersionKind{member.HPAKind.WithVersion("v1"), scaledObjectKind} {
		// Credentials that were granted without KEDA in mind keep working.
		if err := a.list(ctx, kind, ref.Namespace); err != nil && (kind != scaledObjectKind || !apierrors.IsForbidden(err)) {
			return false, fmt.Errorf("looking for its autoscaler: %w", err)
		}
	}
	a.listed.Insert(ref.Namespace)
	return a.targets.Has(ref), nil
}

func (a *Autoscalers) list(ctx context.Context, kind schema.GroupVersionKind, namespace string) error {
	at, err := a.member.Kinds.Lookup(ctx, kind)
	if errors.Is(err, member.ErrNotServed) {
		return nil
	} else if err != nil {
		return err
	}
	list, err := a.member.Resource(at, namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	for i := range list.Items {
		annotations := list.Items[i].GetAnnotations()
		if a.replacedFor == "" || annotations[fleetv1.OwnerAnnotation] != a.replacedFor || !IsPrunable(kind.GroupKind(), annotations) {
			a.targets.Insert(targetOf(&list.Items[i]))
		}
	}
	return nil
}

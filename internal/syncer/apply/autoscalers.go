package apply

import (
	"context"
	"fmt"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	autoscalingclient "k8s.io/client-go/kubernetes/typed/autoscaling/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

// Autoscalers says which objects a HorizontalPodAutoscaler targets, whoever made it. It lists a
// namespace once, and only when asked about it.
type Autoscalers struct {
	client autoscalingclient.AutoscalingV1Interface
	// replacedFor is the Placement whose live autoscalers a release is about to replace, if any.
	replacedFor string

	mutex  sync.Mutex
	listed sets.Set[string]
	// targets have no group, which a scaleTargetRef may leave out.
	targets sets.Set[member.Ref]
}

// NewAutoscalers returns an Autoscalers that has listed nothing yet.
func NewAutoscalers(client autoscalingclient.AutoscalingV1Interface) *Autoscalers {
	return &Autoscalers{client: client, listed: sets.New[string](), targets: sets.New[member.Ref]()}
}

// useRelease counts the autoscalers of a whole release, in place of those that its owner has now.
func (a *Autoscalers) useRelease(owner member.Owner, steps []*step) {
	a.replacedFor = owner.String()
	for _, s := range steps {
		if s.GroupKind() == member.HPAKind {
			target, _, _ := unstructured.NestedNullCoercingStringMap(s.desired.Object, "spec", "scaleTargetRef")
			a.targets.Insert(member.Ref{Kind: target["kind"], Namespace: s.Namespace, Name: target["name"]})
		}
	}
}

// Scales reports whether an autoscaler targets the object.
func (a *Autoscalers) Scales(ctx context.Context, ref member.Ref) (bool, error) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	ref.Group = ""
	if a.targets.Has(ref) || a.listed.Has(ref.Namespace) || ref.Namespace == "" {
		return a.targets.Has(ref), nil
	}
	list, err := a.client.HorizontalPodAutoscalers(ref.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return false, fmt.Errorf("looking for its autoscaler: %w", err)
	}
	a.listed.Insert(ref.Namespace)
	for _, hpa := range list.Items {
		if a.replacedFor == "" || hpa.Annotations[fleetv1.OwnerAnnotation] != a.replacedFor || !prunable(member.HPAKind, hpa.Annotations) {
			a.targets.Insert(member.Ref{Kind: hpa.Spec.ScaleTargetRef.Kind, Namespace: ref.Namespace, Name: hpa.Spec.ScaleTargetRef.Name})
		}
	}
	return a.targets.Has(ref), nil
}

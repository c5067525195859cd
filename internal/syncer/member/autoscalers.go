package member

import (
	"context"
	"fmt"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	autoscalingclient "k8s.io/client-go/kubernetes/typed/autoscaling/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

// autoscalers says which objects a HorizontalPodAutoscaler targets, whoever made it. It lists a
// namespace once, and only when asked about it.
type autoscalers struct {
	client autoscalingclient.AutoscalingV1Interface
	// replacedFor is the Placement whose live autoscalers a release is about to replace, if any.
	replacedFor string

	mutex  sync.Mutex
	listed sets.Set[string]
	// targets have no group, which a scaleTargetRef may leave out.
	targets sets.Set[ref]
}

func newAutoscalers(client autoscalingclient.AutoscalingV1Interface) *autoscalers {
	return &autoscalers{client: client, listed: sets.New[string](), targets: sets.New[ref]()}
}

// expect counts the autoscalers of a whole release, in place of those that its owner has now.
func (a *autoscalers) expect(owner Owner, steps []*step) {
	a.replacedFor = owner.String()
	for _, s := range steps {
		if s.groupKind() == autoscalerKind {
			target := field(s.desired.Object, "spec", "scaleTargetRef")
			a.targets.Insert(ref{Kind: text(target, "kind"), Namespace: s.Namespace, Name: text(target, "name")})
		}
	}
}

func (a *autoscalers) scale(ctx context.Context, r ref) (bool, error) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	r.Group = ""
	if a.targets.Has(r) || a.listed.Has(r.Namespace) || r.Namespace == "" {
		return a.targets.Has(r), nil
	}
	list, err := a.client.HorizontalPodAutoscalers(r.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return false, fmt.Errorf("looking for its autoscaler: %w", err)
	}
	a.listed.Insert(r.Namespace)
	for _, hpa := range list.Items {
		if a.replacedFor == "" || hpa.Annotations[fleetv1.OwnerAnnotation] != a.replacedFor || !prunable(autoscalerKind, hpa.Annotations) {
			a.targets.Insert(ref{Kind: hpa.Spec.ScaleTargetRef.Kind, Namespace: r.Namespace, Name: hpa.Spec.ScaleTargetRef.Name})
		}
	}
	return a.targets.Has(r), nil
}

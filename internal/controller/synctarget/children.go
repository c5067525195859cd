package synctarget

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	coordinationv1ac "k8s.io/client-go/applyconfigurations/coordination/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	rbacv1ac "k8s.io/client-go/applyconfigurations/rbac/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/heartbeat"
	"github.com/sluice-fleet/sluice/internal/keys"
	"github.com/sluice-fleet/sluice/internal/names"
)

const (
	fieldOwner     = "sluice"
	managedByLabel = "app.kubernetes.io/managed-by"
)

// ChildKinds are the kinds that make up a syncer, in the order of their deletion.
func ChildKinds() []client.Object {
	return []client.Object{&appsv1.Deployment{}, &rbacv1.RoleBinding{}, &rbacv1.Role{}, &corev1.ServiceAccount{}, &coordinationv1.Lease{}}
}

// ChildSelector matches the objects of ChildKinds that are Sluice's. The manager caches no others.
func ChildSelector() labels.Selector {
	return labels.SelectorFromSet(labels.Set{managedByLabel: "sluice"})
}

// ensureChildren makes the syncer's objects what they should be, the Deployment last so that its
// pod finds the rest. Even a [conditions.Problem] needs a retry here: no watch sees someone
// else's object go, or a quota lifted.
func (r *Reconciler) ensureChildren(ctx context.Context, target *fleetv1.SyncTarget) error {
	if err := r.removeOtherMode(ctx, target); err != nil {
		return err
	}
	name, namespace := names.Syncer(target.Name), target.Namespace
	account, wantedAccount, wantedLease := &corev1.ServiceAccount{}, corev1ac.ServiceAccount(name, namespace), coordinationv1ac.Lease(name, namespace)
	if isPull(target) {
		wantedAccount.WithAnnotations(map[string]string{modeAnnotation: string(fleetv1.SyncModePull)})
		wantedLease.WithAnnotations(heartbeat.PullSettings(r.Syncer.HeartbeatInterval, registeredCluster(target)))
	}
	if err := ensure(ctx, r, target, account, wantedAccount, corev1ac.ExtractServiceAccount); err != nil {
		return err
	}
	if err := ensure(ctx, r, target, &rbacv1.Role{}, role(target), rbacv1ac.ExtractRole); err != nil {
		return err
	}
	if err := ensure(ctx, r, target, &rbacv1.RoleBinding{}, roleBinding(target), rbacv1ac.ExtractRoleBinding); err != nil {
		return err
	}
	if err := ensure(ctx, r, target, &coordinationv1.Lease{}, wantedLease, coordinationv1ac.ExtractLease); err != nil {
		return err
	}
	if !isPull(target) {
		if err := r.ensureDeployment(ctx, target, account.UID); err != nil {
			return err
		}
	}
	// So that no run has to. One that finds the key missing creates it, and says why it cannot.
	if target.Status.ObservedGeneration <= 0 && target.DeletionTimestamp.IsZero() {
		if _, err := keys.Ensure(ctx, r.Live, r.Client, keys.OfTarget(namespace, target.Name)); err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "Cannot create the SyncTarget's key")
		}
	}
	return nil
}

// getChild asks the API server when the cache has nothing, since it never contains other people's
// objects, and after a change to the spec, when it may have an outdated Deployment.
func (r *Reconciler) getChild(ctx context.Context, target *fleetv1.SyncTarget, child client.Object) error {
	if target.Status.ObservedGeneration == target.Generation {
		if err := r.Client.Get(ctx, childKey(target), child); !apierrors.IsNotFound(err) {
			return err
		}
	}
	return r.Live.Get(ctx, childKey(target), child)
}

// childConfiguration is the part of an apply configuration that every child shares.
type childConfiguration[A any] interface {
	runtime.ApplyConfiguration
	GetKind() *string
	WithLabels(map[string]string) A
	WithOwnerReferences(...*metav1ac.OwnerReferenceApplyConfiguration) A
}

// ensure applies desired unless the fields that Sluice owns already match it, and leaves the
// result in live. Fields that others add are not compared, so they cause no loop.
func ensure[O client.Object, A childConfiguration[A]](
	ctx context.Context, r *Reconciler, target *fleetv1.SyncTarget, live O, desired A, extract func(O, string) (A, error),
) error {
	desired.WithLabels(childLabels(target))
	// Under foreground deletion, an owned child would be collected as fast as it was brought back.
	// A pull syncer's account would not even bring its token back.
	if target.DeletionTimestamp.IsZero() && (!isPull(target) || *desired.GetKind() != rbacv1.ServiceAccountKind) {
		desired.WithOwnerReferences(metav1ac.OwnerReference().
			WithAPIVersion(fleetv1.GroupVersion.String()).WithKind("SyncTarget").
			WithName(target.Name).WithUID(target.UID).WithController(true).WithBlockOwnerDeletion(true))
	}

	key, kind := childKey(target), *desired.GetKind()
	switch err := r.getChild(ctx, target, live); {
	case apierrors.IsNotFound(err):
	case err != nil:
		return fmt.Errorf("reading %s %s: %w", kind, key.Name, err)
	case !belongsTo(live, target):
		return conditions.Problemf(fleetv1.ReasonChildNotOwned,
			"%s %s exists and is not this SyncTarget's; delete it, or give the SyncTarget another name", kind, key.Name)
	case !live.GetDeletionTimestamp().IsZero():
		return nil // Its deletion event brings it back.
	default:
		if owned, err := extract(live, fieldOwner); err == nil && equality.Semantic.DeepEqual(owned, desired) {
			return nil
		}
	}
	if err := r.Client.Apply(ctx, desired, client.FieldOwner(fieldOwner), client.ForceOwnership); err != nil {
		return fmt.Errorf("applying %s %s: %w", kind, key.Name, err)
	}
	return r.Live.Get(ctx, key, live)
}

// belongsTo goes by name and labels, not UID, since a restore changes UIDs and an orphaning
// deletion strips owner references.
func belongsTo(child client.Object, target *fleetv1.SyncTarget) bool {
	if owner := metav1.GetControllerOfNoCopy(child); owner != nil {
		return owner.APIVersion == fleetv1.GroupVersion.String() && owner.Kind == "SyncTarget" && owner.Name == target.Name
	}
	return child.GetLabels()[fleetv1.TargetLabel] == target.Name && ChildSelector().Matches(labels.Set(child.GetLabels()))
}

func childKey(target *fleetv1.SyncTarget) client.ObjectKey {
	return client.ObjectKey{Namespace: target.Namespace, Name: names.Syncer(target.Name)}
}

func childLabels(target *fleetv1.SyncTarget) map[string]string {
	return labels.Merge(podSelector(target), labels.Set{"app.kubernetes.io/name": "sluice", managedByLabel: "sluice"})
}

func podSelector(target *fleetv1.SyncTarget) map[string]string {
	return map[string]string{"app.kubernetes.io/component": "syncer", fleetv1.TargetLabel: target.Name}
}

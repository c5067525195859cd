package synctarget

import (
	"cmp"
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// writeStatus stores the status if it has changed, and returns when the heartbeat expires.
func (r *Reconciler) writeStatus(ctx context.Context, target *fleetv1.SyncTarget, deletion conditions.State, workErr error) (time.Time, error) {
	deployment, lease := &appsv1.Deployment{}, &coordinationv1.Lease{}
	for _, child := range []client.Object{deployment, lease} {
		if err := r.getChild(ctx, target, child); client.IgnoreNotFound(err) != nil {
			return time.Time{}, err
		}
	}

	now, before := r.Clock.Now(), *target.Status.DeepCopy()
	wasLost := conditions.Get(before.Conditions, fleetv1.SyncTargetConditionConnected).Reason == fleetv1.ReasonHeartbeatLost
	report, expiry := r.heartbeats.Observe(client.ObjectKeyFromObject(target), lease, wasLost, now)

	deploymentReady := deploymentReady(target, deployment, workErr)
	connected := connected(target, report.Connected)
	deleting := deleting(deletion, connected)
	ready := conditions.Summarize(conditions.True(fleetv1.ReasonReady, "the syncer runs and reaches the cluster"), deploymentReady, connected)
	if deleting.IsPresent() {
		ready = conditions.False(fleetv1.ReasonDeleting, "%s", deleting.Message)
	}

	status := &target.Status
	status.ObservedGeneration = target.Generation
	status.Replicas = deployment.Status.Replicas
	status.ReadyReplicas = deployment.Status.ReadyReplicas
	status.AvailableReplicas = deployment.Status.AvailableReplicas
	status.KubernetesVersion = cmp.Or(report.KubernetesVersion, status.KubernetesVersion)
	w := conditions.For(&status.Conditions, target.Generation, now)
	w.Set(fleetv1.SyncTargetConditionDeploymentReady, deploymentReady)
	w.Set(fleetv1.SyncTargetConditionConnected, connected)
	w.Set(fleetv1.SyncTargetConditionReady, ready)
	w.Set(fleetv1.SyncTargetConditionDeleting, deleting)

	if equality.Semantic.DeepEqual(&before, status) {
		return expiry, nil
	}
	if err := r.Client.Status().Update(ctx, target); err != nil {
		return expiry, fmt.Errorf("writing the status: %w", err)
	}
	r.recordEvents(target, conditions.Get(before.Conditions, fleetv1.SyncTargetConditionReady))
	return expiry, nil
}

func (r *Reconciler) recordEvents(target *fleetv1.SyncTarget, was conditions.State) {
	is := conditions.Get(target.Status.Conditions, fleetv1.SyncTargetConditionReady)
	starting := is.Reason == fleetv1.ReasonDeploymentNotReady || is.Reason == fleetv1.ReasonWaitingForSyncer
	if is.Reason == was.Reason || starting && !was.IsTrue() {
		return
	}
	eventType := corev1.EventTypeWarning
	if is.IsTrue() || is.Reason == fleetv1.ReasonDeleting {
		eventType = corev1.EventTypeNormal
	}
	r.Recorder.Eventf(target, nil, eventType, string(is.Reason), "Sync", "%s", is.Message)
}

func deploymentReady(target *fleetv1.SyncTarget, deployment *appsv1.Deployment, workErr error) conditions.State {
	if problem, isProblem := conditions.FromProblem(workErr); isProblem {
		return problem
	}
	name := childKey(target).Name
	switch {
	case target.DeletionTimestamp.IsZero() && (apierrors.IsInvalid(workErr) || apierrors.IsForbidden(workErr)):
		return conditions.False(fleetv1.ReasonChildRefused, "%v", workErr)
	case deployment.UID == "":
		return conditions.False(fleetv1.ReasonDeploymentNotFound, "Deployment %s does not exist", name)
	// The Deployment's controller acknowledges a new template while the old pod still counts as available.
	case deployment.Status.AvailableReplicas > 0 && (deployment.Status.UpdatedReplicas == 0 || deployment.Status.ObservedGeneration < deployment.Generation):
		return conditions.False(fleetv1.ReasonDeploymentNotReady, "Deployment %s has yet to replace its pod", name)
	case deployment.Status.AvailableReplicas > 0:
		return conditions.True(fleetv1.ReasonDeploymentAvailable, "Deployment %s is available", name)
	}
	for _, c := range deployment.Status.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
			return conditions.False(fleetv1.ReasonDeploymentNotReady, "Deployment %s cannot create its pod: %s", name, c.Message)
		}
	}
	return conditions.False(fleetv1.ReasonDeploymentNotReady, "Deployment %s has no available pod", name)
}

// connected adds the Secret's name, which the syncer does not know, to a report about it.
func connected(target *fleetv1.SyncTarget, reported conditions.State) conditions.State {
	switch reported.Reason {
	case fleetv1.ReasonKubeconfigNotFound, fleetv1.ReasonKubeconfigInvalid, fleetv1.ReasonUnauthorized:
		secret, key := kubeconfigSecret(target)
		reported.Message = fmt.Sprintf("Secret %s, key %s: %s", secret, key, reported.Message)
	}
	return reported
}

func deleting(deletion, connected conditions.State) conditions.State {
	if deletion.Reason != fleetv1.ReasonRemovingObjects {
		return deletion
	}
	const wayOut = "set spec.deletionPolicy to Orphan to leave them and finish the deletion"
	if !connected.IsTrue() {
		return conditions.True(fleetv1.ReasonMemberUnreachable, "the cluster's objects cannot be removed; %s (%s)", wayOut, connected.Message)
	}
	return conditions.True(deletion.Reason, "%s; %s", deletion.Message, wayOut)
}

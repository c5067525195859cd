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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/heartbeat"
)

// writeStatus stores the status if it has changed, and returns when the heartbeat or the token next expires.
func (r *Reconciler) writeStatus(ctx context.Context, target *fleetv1.SyncTarget, deletion conditions.State, workErr error) (time.Time, error) {
	deployment, lease := &appsv1.Deployment{}, &coordinationv1.Lease{}
	children := []client.Object{lease}
	if !isPull(target) {
		children = append(children, deployment)
	}
	for _, child := range children {
		if err := r.getChild(ctx, target, child); client.IgnoreNotFound(err) != nil {
			return time.Time{}, err
		}
	}

	now, before := r.Clock.Now(), *target.Status.DeepCopy()
	wasLost := conditions.Get(before.Conditions, fleetv1.SyncTargetConditionConnected).Reason == fleetv1.ReasonHeartbeatLost
	report, expiry := r.heartbeats.Observe(client.ObjectKeyFromObject(target), lease, wasLost, now)

	if isPull(target) && report.Connected.IsTrue() {
		if err := r.registerCluster(ctx, target, lease); err != nil {
			return expiry, err
		}
	}

	status := &target.Status
	var deployed, connected, refused conditions.State
	if isPull(target) {
		status.SyncerImage, refused = r.Syncer.Image, heartbeat.RefusalOn(lease)
		if !report.TokenExpiry.IsZero() {
			status.TokenExpirationTime = new(metav1.NewTime(report.TokenExpiry))
		}
		if token := status.TokenExpirationTime; expiry.IsZero() && token != nil && token.After(now) {
			expiry = token.Time
		}
		// The syncer of Push mode may still hold the Lease.
		if report.Connected.Reason != fleetv1.ReasonHeartbeatLost && heartbeat.HoldingCluster(lease) == "" {
			report.Connected = heartbeat.Waiting()
		}
		connected = cmp.Or(childProblem(target, workErr), connectedByPull(target, report.Connected, refused, now))
	} else {
		status.SyncerImage, status.TokenExpirationTime = "", nil
		deployed, connected = cmp.Or(childProblem(target, workErr), deploymentReady(target, deployment)), connectedByPush(target, report.Connected)
	}
	deleting := deleting(deletion, connected)
	ready := conditions.Summarize(conditions.True(fleetv1.ReasonReady, "the syncer runs and reaches the cluster"), cmp.Or(deployed, connected), connected)
	if deleting.IsPresent() {
		ready = conditions.False(fleetv1.ReasonDeleting, "%s", deleting.Message)
	}

	status.ObservedGeneration = target.Generation
	status.Replicas = deployment.Status.Replicas
	status.ReadyReplicas = deployment.Status.ReadyReplicas
	status.AvailableReplicas = deployment.Status.AvailableReplicas
	status.KubernetesVersion = cmp.Or(report.KubernetesVersion, status.KubernetesVersion)
	status.SyncerVersion = cmp.Or(report.SyncerVersion, status.SyncerVersion)
	w := conditions.For(&status.Conditions, target.Generation, now)
	w.Set(fleetv1.SyncTargetConditionDeploymentReady, deployed)
	w.Set(fleetv1.SyncTargetConditionSyncerRefused, refused)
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

// childProblem is absent unless a person must act before the syncer's objects can be written.
func childProblem(target *fleetv1.SyncTarget, workErr error) conditions.State {
	if problem, isProblem := conditions.FromProblem(workErr); isProblem {
		return problem
	}
	if target.DeletionTimestamp.IsZero() && (apierrors.IsInvalid(workErr) || apierrors.IsForbidden(workErr)) {
		return conditions.False(fleetv1.ReasonChildRefused, "%v", workErr)
	}
	return conditions.State{}
}

func deploymentReady(target *fleetv1.SyncTarget, deployment *appsv1.Deployment) conditions.State {
	name := childKey(target).Name
	switch {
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

// connectedByPush adds to a report the name of the object to look at.
func connectedByPush(target *fleetv1.SyncTarget, reported conditions.State) conditions.State {
	switch reported.Reason {
	case fleetv1.ReasonHeartbeatLost:
		reported.Message += "; see the pod of Deployment " + childKey(target).Name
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

package synctarget

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/internal/syncerpod"
)

const (
	kubeconfigDir  = "/etc/sluice/member"
	kubeconfigFile = "kubeconfig"

	// A pod's token is revoked with its ServiceAccount, so a new account must roll the pod.
	accountAnnotation = "fleet.sluice.dev/service-account-uid"
)

// SyncerOptions are the manager's settings for every syncer. No SyncTarget can override them.
type SyncerOptions struct {
	Image string
	// PullSecrets are looked for in each SyncTarget's namespace. A kubelet passes over missing ones.
	PullSecrets       []corev1.LocalObjectReference
	HeartbeatInterval time.Duration
	AllowInsecure     bool
}

func (r *Reconciler) ensureDeployment(ctx context.Context, target *fleetv1.SyncTarget, account types.UID) error {
	live, desired := &appsv1.Deployment{}, deployment(target, account, r.Syncer)
	err := ensure(ctx, r, target, live, desired, appsv1ac.ExtractDeployment)
	if !apierrors.IsInvalid(err) || live.UID == "" {
		return err
	}
	// An apply cannot undo a switch to another variant, such as RollingUpdate: the fields of both
	// would be set. Replacing the spec can.
	spec, convertErr := json.Marshal(desired.Spec)
	live.Spec = appsv1.DeploymentSpec{}
	if err := errors.Join(convertErr, json.Unmarshal(spec, &live.Spec)); err != nil {
		return err
	}
	return r.Client.Update(ctx, live)
}

func deployment(target *fleetv1.SyncTarget, account types.UID, options SyncerOptions) *appsv1ac.DeploymentApplyConfiguration {
	secret, key := kubeconfigSecret(target)
	container := syncerpod.Container(target, options.Image,
		"--member-kubeconfig="+path.Join(kubeconfigDir, kubeconfigFile),
		"--heartbeat-interval="+options.HeartbeatInterval.String(),
		fmt.Sprintf("--allow-insecure-kubeconfig=%t", options.AllowInsecure),
	).WithVolumeMounts(corev1ac.VolumeMount().WithName("kubeconfig").WithMountPath(kubeconfigDir).WithReadOnly(true))
	pod := syncerpod.Spec(target, names.Syncer(target.Name), container).
		// Optional, so that the syncer starts without the Secret and can say that it is missing.
		WithVolumes(corev1ac.Volume().WithName("kubeconfig").WithSecret(corev1ac.SecretVolumeSource().
			WithSecretName(secret).WithOptional(true).WithItems(corev1ac.KeyToPath().WithKey(key).WithPath(kubeconfigFile))))
	for _, pullSecret := range options.PullSecrets {
		pod.WithImagePullSecrets(corev1ac.LocalObjectReference().WithName(pullSecret.Name))
	}
	return appsv1ac.Deployment(names.Syncer(target.Name), target.Namespace).WithSpec(appsv1ac.DeploymentSpec().
		WithReplicas(1).
		// A new pod is not ready until it has the Lease, so a rolling update would never finish.
		WithStrategy(appsv1ac.DeploymentStrategy().WithType(appsv1.RecreateDeploymentStrategyType)).
		WithRevisionHistoryLimit(1).
		WithSelector(metav1ac.LabelSelector().WithMatchLabels(podSelector(target))).
		WithTemplate(corev1ac.PodTemplateSpec().
			WithLabels(childLabels(target)).
			WithAnnotations(map[string]string{accountAnnotation: string(account)}).
			WithSpec(pod)))
}

// kubeconfigSecret defaults to the Secret that Cluster API writes for a Cluster of this name.
func kubeconfigSecret(target *fleetv1.SyncTarget) (name, key string) {
	ref := target.Spec.KubeconfigSecretRef
	return cmp.Or(ref.Name, target.Name+"-kubeconfig"), cmp.Or(ref.Key, "value")
}

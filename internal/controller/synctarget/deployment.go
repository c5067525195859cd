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
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/names"
)

const (
	kubeconfigDir  = "/etc/sluice/member"
	kubeconfigFile = "kubeconfig"
	probePort      = 8081
	nonRootUser    = 65532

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
	pod := corev1ac.PodSpec().
		WithServiceAccountName(names.Syncer(target.Name)).
		WithEnableServiceLinks(false).
		WithSecurityContext(corev1ac.PodSecurityContext().WithRunAsNonRoot(true).WithRunAsUser(nonRootUser).
			WithSeccompProfile(corev1ac.SeccompProfile().WithType(corev1.SeccompProfileTypeRuntimeDefault))).
		WithContainers(container(target, options)).
		// Optional, so that the syncer starts without the Secret and can say that it is missing.
		WithVolumes(corev1ac.Volume().WithName("kubeconfig").WithSecret(corev1ac.SecretVolumeSource().
			WithSecretName(secret).WithOptional(true).WithItems(corev1ac.KeyToPath().WithKey(key).WithPath(kubeconfigFile)))).
		WithNodeSelector(target.Spec.Syncer.NodeSelector)
	for _, pullSecret := range options.PullSecrets {
		pod.WithImagePullSecrets(corev1ac.LocalObjectReference().WithName(pullSecret.Name))
	}
	for _, t := range target.Spec.Syncer.Tolerations {
		pod.WithTolerations(&corev1ac.TolerationApplyConfiguration{
			Key: unlessZero(t.Key), Operator: unlessZero(t.Operator), Value: unlessZero(t.Value),
			Effect: unlessZero(t.Effect), TolerationSeconds: t.TolerationSeconds,
		})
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

func container(target *fleetv1.SyncTarget, options SyncerOptions) *corev1ac.ContainerApplyConfiguration {
	return corev1ac.Container().
		WithName("syncer").
		WithImage(options.Image).
		WithCommand("/manager").
		WithArgs("syncer",
			"--namespace="+target.Namespace,
			"--target="+target.Name,
			"--identity=$(POD_NAME)",
			"--member-kubeconfig="+path.Join(kubeconfigDir, kubeconfigFile),
			"--heartbeat-interval="+options.HeartbeatInterval.String(),
			fmt.Sprintf("--allow-insecure-kubeconfig=%t", options.AllowInsecure),
			fmt.Sprintf("--health-probe-bind-address=:%d", probePort),
		).
		WithEnv(corev1ac.EnvVar().WithName("POD_NAME").WithValueFrom(corev1ac.EnvVarSource().
			WithFieldRef(corev1ac.ObjectFieldSelector().WithAPIVersion("v1").WithFieldPath("metadata.name")))).
		// A hub runs one syncer for each cluster, so their memory counts for more than their CPU.
		WithEnv(corev1ac.EnvVar().WithName("GOGC").WithValue("50")).
		WithPorts(corev1ac.ContainerPort().WithName("probes").WithContainerPort(probePort).WithProtocol(corev1.ProtocolTCP)).
		WithReadinessProbe(probe("/readyz").WithPeriodSeconds(2)).
		WithLivenessProbe(probe("/healthz").WithPeriodSeconds(20)).
		WithResources(resources(target.Spec.Syncer.Resources)).
		WithVolumeMounts(corev1ac.VolumeMount().WithName("kubeconfig").WithMountPath(kubeconfigDir).WithReadOnly(true)).
		WithSecurityContext(corev1ac.SecurityContext().WithAllowPrivilegeEscalation(false).WithReadOnlyRootFilesystem(true).
			WithCapabilities(corev1ac.Capabilities().WithDrop("ALL")))
}

// probe allows for a busy node, where a pod that requests so little CPU is slow to answer.
func probe(path string) *corev1ac.ProbeApplyConfiguration {
	return corev1ac.Probe().WithTimeoutSeconds(5).WithHTTPGet(corev1ac.HTTPGetAction().WithPath(path).WithPort(intstr.FromInt32(probePort)))
}

func resources(spec fleetv1.SyncerResources) *corev1ac.ResourceRequirementsApplyConfiguration {
	if spec == (fleetv1.SyncerResources{}) {
		// Enough for a large release, or for an ordinary one in the pod that is charged for the program's text.
		spec.Requests = fleetv1.ComputeResources{CPU: new(resource.MustParse("10m")), Memory: new(resource.MustParse("96Mi"))}
	}
	return &corev1ac.ResourceRequirementsApplyConfiguration{Requests: resourceList(spec.Requests), Limits: resourceList(spec.Limits)}
}

func resourceList(amounts fleetv1.ComputeResources) *corev1.ResourceList {
	list := corev1.ResourceList{}
	for name, amount := range map[corev1.ResourceName]*resource.Quantity{
		corev1.ResourceCPU: amounts.CPU, corev1.ResourceMemory: amounts.Memory, corev1.ResourceEphemeralStorage: amounts.EphemeralStorage,
	} {
		if amount != nil {
			list[name] = *amount
		}
	}
	if len(list) == 0 {
		return nil
	}
	return &list
}

// kubeconfigSecret defaults to the Secret that Cluster API writes for a Cluster of this name.
func kubeconfigSecret(target *fleetv1.SyncTarget) (name, key string) {
	ref := target.Spec.KubeconfigSecretRef
	return cmp.Or(ref.Name, target.Name+"-kubeconfig"), cmp.Or(ref.Key, "value")
}

// unlessZero matches how the API server stores a field, so that comparing with it finds no change.
func unlessZero[T ~string](value T) *T {
	if value == "" {
		return nil
	}
	return &value
}

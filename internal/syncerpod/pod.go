// Package syncerpod describes a syncer's pod, which is the same on the hub and on a member but for its
// credentials, and what else a syncer in Pull mode needs on its member.
package syncerpod

import (
	"fmt"
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

const (
	probePort   = 8081
	nonRootUser = 65532
)

// Spec returns a pod that meets the restricted Pod Security Standard.
func Spec(target *fleetv1.SyncTarget, account string, container *corev1ac.ContainerApplyConfiguration) *corev1ac.PodSpecApplyConfiguration {
	pod := corev1ac.PodSpec().
		WithServiceAccountName(account).
		WithEnableServiceLinks(false).
		WithSecurityContext(corev1ac.PodSecurityContext().WithRunAsNonRoot(true).WithRunAsUser(nonRootUser).
			WithSeccompProfile(corev1ac.SeccompProfile().WithType(corev1.SeccompProfileTypeRuntimeDefault))).
		WithContainers(container).
		WithNodeSelector(target.Spec.Syncer.NodeSelector)
	for _, t := range target.Spec.Syncer.Tolerations {
		pod.WithTolerations(&corev1ac.TolerationApplyConfiguration{
			Key: unlessZero(t.Key), Operator: unlessZero(t.Operator), Value: unlessZero(t.Value),
			Effect: unlessZero(t.Effect), TolerationSeconds: t.TolerationSeconds,
		})
	}
	return pod
}

// Container returns the pod's only one. args are those of the mode.
func Container(target *fleetv1.SyncTarget, image string, args ...string) *corev1ac.ContainerApplyConfiguration {
	return corev1ac.Container().
		WithName("syncer").
		WithImage(image).
		WithCommand("/manager").
		WithArgs("syncer", "--namespace="+target.Namespace, "--target="+target.Name, "--identity=$(POD_NAME)").
		WithArgs(args...).
		WithArgs(fmt.Sprintf("--health-probe-bind-address=:%d", probePort)).
		WithEnv(corev1ac.EnvVar().WithName("POD_NAME").WithValueFrom(corev1ac.EnvVarSource().
			WithFieldRef(corev1ac.ObjectFieldSelector().WithAPIVersion("v1").WithFieldPath("metadata.name")))).
		// There is one syncer for each cluster, so their memory counts for more than their CPU.
		WithEnv(corev1ac.EnvVar().WithName("GOGC").WithValue("50")).
		WithPorts(corev1ac.ContainerPort().WithName("probes").WithContainerPort(probePort).WithProtocol(corev1.ProtocolTCP)).
		// A syncer stays ready once it is, and may wait for that as long as it likes. To ask on would be most of an idle one's work.
		WithStartupProbe(probe("/readyz").WithPeriodSeconds(1).WithFailureThreshold(math.MaxInt32)).
		WithLivenessProbe(probe("/healthz").WithPeriodSeconds(20)).
		WithResources(resources(target.Spec.Syncer.Resources)).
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

// unlessZero matches how the API server stores a field, so that comparing with it finds no change.
func unlessZero[T ~string](value T) *T {
	if value == "" {
		return nil
	}
	return &value
}

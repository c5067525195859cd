package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/provisioning"
	"github.com/sluice-fleet/sluice/internal/runner/state"
)

const (
	workDir     = "/workspace"
	secretsDir  = "/etc/sluice/secrets"
	nonRootUser = 65532
)

// JobSelector matches the runners' Jobs and pods. The manager caches no others.
func JobSelector() labels.Selector {
	return labels.SelectorFromSet(labels.Set{managedByLabel: "sluice", provisioning.ComponentLabel: provisioning.RunnerComponent})
}

// newJobName never repeats itself, so an old acknowledgedInterruption matches no later Job.
func newJobName(apply string) string {
	const maxReadable = 48 // Leaves room for a pod's suffix.
	return strings.ReplaceAll(apply[:min(len(apply), maxReadable)], ".", "-") + "-" + rand.String(8)
}

func jobFor(apply *infrav1.WorkspaceTemplateApply, run *state.Run, pullSecrets []corev1.LocalObjectReference) *batchv1.Job {
	meta := childMeta(apply, run.Job, provisioning.RunnerComponent)
	pod := corev1.PodSpec{
		RestartPolicy:                 corev1.RestartPolicyNever,
		ServiceAccountName:            accountFor(apply, &run.Config),
		ImagePullSecrets:              pullSecrets,
		AutomountServiceAccountToken:  new(true),
		EnableServiceLinks:            new(false),
		TerminationGracePeriodSeconds: new(int64(state.GracePeriod.Seconds())),
		NodeSelector:                  run.Config.Runner.NodeSelector,
		Tolerations:                   run.Config.Runner.Tolerations,
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: new(true), RunAsUser: new(int64(nonRootUser)), RunAsGroup: new(int64(nonRootUser)), FSGroup: new(int64(nonRootUser)),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		Containers: []corev1.Container{containerFor(apply, run)},
	}
	mount(&pod, "work", workDir, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	mount(&pod, "tmp", "/tmp", corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	for i, file := range run.Config.VarFiles {
		if file.Secret != nil {
			mountKey(&pod, fmt.Sprintf("vars-%02d", i), *file.Secret, "--secret-var-file")
		}
	}
	for i, file := range run.Config.Runner.Files {
		mountKey(&pod, fmt.Sprintf("file-%02d", i), state.SecretKey{Name: file.SecretKeyRef.Name, Key: file.SecretKeyRef.Key}, "--home-file")
	}
	annotations := map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": "false", "karpenter.sh/do-not-disrupt": "true"}
	maps.Copy(annotations, run.Config.Runner.PodAnnotations)
	return &batchv1.Job{ObjectMeta: meta, Spec: batchv1.JobSpec{
		// Whether another try is safe depends on the journal, which the Job controller cannot read.
		BackoffLimit:         new(int32(0)),
		PodReplacementPolicy: new(batchv1.Failed),
		Template:             corev1.PodTemplateSpec{Spec: pod, ObjectMeta: metav1.ObjectMeta{Labels: meta.Labels, Annotations: annotations}},
	}}
}

func containerFor(apply *infrav1.WorkspaceTemplateApply, run *state.Run) corev1.Container {
	memory := *cmp.Or(run.Config.Runner.Memory, new(resource.MustParse("1536Mi")))
	container := corev1.Container{
		Name:    provisioning.RunnerContainer,
		Image:   run.Image,
		Command: []string{"/manager"},
		Args: []string{"runner",
			"--namespace=" + apply.Namespace,
			"--state-secret=" + state.SecretName(apply.Name),
			"--job=" + run.Job,
			"--identity=$(POD_NAME)",
			"--work-dir=" + workDir,
		},
		Env: []corev1.EnvVar{
			{Name: "POD_NAME", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"}}},
			{Name: "HOME", Value: workDir},
		},
		Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: memory},
			Limits:   corev1.ResourceList{corev1.ResourceMemory: memory},
		},
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
			Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
	}
	if name := run.Config.Credentials; name != "" {
		container.EnvFrom = []corev1.EnvFromSource{{
			Prefix: state.SecretEnvPrefix, SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}},
		}}
	}
	for _, name := range slices.Sorted(maps.Keys(run.Config.SecretEnv)) {
		ref := run.Config.SecretEnv[name]
		container.Env = append(container.Env, corev1.EnvVar{Name: state.SecretEnvPrefix + name, ValueFrom: &corev1.EnvVarSource{
			SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: ref.Name}, Key: ref.Key},
		}})
	}
	return container
}

// mountKey mounts one key of a Secret, and passes its path to the runner in a flag.
func mountKey(pod *corev1.PodSpec, name string, key state.SecretKey, flag string) {
	mount(pod, name, path.Join(secretsDir, name), corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{
		SecretName: key.Name, Items: []corev1.KeyToPath{{Key: key.Key, Path: "file"}},
	}})
	pod.Containers[0].Args = append(pod.Containers[0].Args, flag+"="+path.Join(secretsDir, name, "file"))
}

func mount(pod *corev1.PodSpec, name, dir string, source corev1.VolumeSource) {
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: name, VolumeSource: source})
	pod.Containers[0].VolumeMounts = append(pod.Containers[0].VolumeMounts, corev1.VolumeMount{Name: name, MountPath: dir, ReadOnly: source.Secret != nil})
}

// pruneJobs keeps the Job of the run under way, and the last one for its log.
func (r *Reconciler) pruneJobs(ctx context.Context, apply client.ObjectKey, record *state.Record) error {
	jobs, err := r.jobsOf(ctx, apply)
	for _, job := range jobs {
		run, last := record.Run, record.Last
		if (run == nil || job.Name != run.Job) && (last == nil || job.Name != last.Job || !provisioning.JobEnded(&job)) {
			err = errors.Join(err, r.delete(ctx, &job))
		}
	}
	return err
}

func (r *Reconciler) jobsOf(ctx context.Context, apply client.ObjectKey) ([]batchv1.Job, error) {
	jobs := &batchv1.JobList{}
	err := r.Client.List(ctx, jobs, client.InNamespace(apply.Namespace), client.MatchingLabels{infrav1.ApplyLabel: apply.Name})
	return jobs.Items, err
}

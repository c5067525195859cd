package workspace

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/provisioning"
	"github.com/sluice-fleet/sluice/internal/runner/state"
)

// saveRecord stores a step's record, and counts the run that it ends.
func (r *Reconciler) saveRecord(ctx context.Context, f provisioning.Facts, step provisioning.Step) error {
	if step.MarkHasState {
		if err := r.markHasState(ctx, f.Apply); err != nil {
			return err
		}
	}
	if _, err := r.writeStateSecret(ctx, f, step.Record); err != nil {
		return err
	}
	if step.RunEnded {
		r.Metrics.count(f.Apply.Namespace, step.Record.Last)
	}
	return nil
}

// startJob stores a step's run and then creates its Job, unless too many are running. It returns
// the state as it is stored afterwards, without a Record if that is not known.
func (r *Reconciler) startJob(ctx context.Context, f provisioning.Facts, step provisioning.Step) (_ provisioning.State, queued bool, err error) {
	run := step.Record.Run
	queued, err = r.jobQueue.Start(requestFor(f.Apply), func() (bool, error) { return r.hasRoomForJob(ctx) }, func() (err error) {
		if err := r.ensureRBAC(ctx, f.Apply, &run.Config); err != nil {
			return err
		}
		if err := r.blockMove(ctx, f.Apply, true); err != nil {
			return err
		}
		if f.State.Record.Run == nil {
			if f.State, err = r.writeStateSecret(ctx, f, step.Record); err != nil {
				return err
			}
		}
		if step.MarkHasState {
			if err := r.markHasState(ctx, f.Apply); err != nil {
				return err
			}
		}
		if err := r.setSecretFinalizers(ctx, client.ObjectKeyFromObject(f.Apply), f.SecretsInUse()); err != nil {
			return err
		}
		return writeError("Job", run.Job, r.Client.Create(ctx, jobFor(f.Apply, run, r.PullSecrets)))
	})
	return f.State, queued, err
}

func (r *Reconciler) hasRoomForJob(ctx context.Context) (bool, error) {
	// The cache is enough to say no. It may lack the Job that was created a moment ago.
	for _, reader := range []client.Reader{r.Client, r.Live} {
		jobs := &batchv1.JobList{}
		if err := reader.List(ctx, jobs, client.InNamespace(r.Namespace), client.MatchingLabelsSelector{Selector: JobSelector()}); err != nil {
			return false, fmt.Errorf("counting the Jobs: %w", err)
		}
		if len(slices.DeleteFunc(jobs.Items, func(job batchv1.Job) bool { return provisioning.JobEnded(&job) })) >= r.MaxJobs {
			return false, nil
		}
	}
	return true, nil
}

// writeStateSecret fails with a conflict if the runner has written since the Secret was read. After
// an error the State has no Record, so that nothing acts on one that was not stored.
func (r *Reconciler) writeStateSecret(ctx context.Context, f provisioning.Facts, record *state.Record) (provisioning.State, error) {
	secret, meta := f.State.Secret.DeepCopy(), childMeta(f.Apply, state.SecretName(f.Apply.Name), provisioning.StateComponent)
	if secret == nil {
		secret = &corev1.Secret{ObjectMeta: meta}
	}
	maps.Copy(secret.Labels, meta.Labels) // One that a person made has only the apply's label.
	if _, kind := provisioning.OwnerReference(f.Apply); kind == provisioning.CAPTControlPlane {
		// By these, the Cluster's VPC finds a control plane that is retained.
		secret.Labels[kind.Label], secret.Labels[clusterv1.ClusterNameLabel] = f.Apply.Labels[kind.Label], f.Apply.Labels[clusterv1.ClusterNameLabel]
	}
	// It has no owner, so that no garbage collector takes it. clusterctl then needs this label.
	secret.Labels[clusterctlv1.ClusterctlMoveLabel] = ""
	if secret.DeletionTimestamp.IsZero() {
		controllerutil.AddFinalizer(secret, infrav1.StateFinalizer)
	}
	err := state.WriteRecord(secret, record)
	switch {
	case err != nil:
	case f.State.Secret == nil:
		err = r.Client.Create(ctx, secret)
	default:
		err = r.Client.Update(ctx, secret)
	}
	if err != nil {
		return provisioning.State{Secret: f.State.Secret, Tofu: f.State.Tofu}, writeError("Secret", secret.Name, err)
	}
	return provisioning.State{Secret: secret, Record: record, Tofu: f.State.Tofu}, nil
}

func (r *Reconciler) markHasState(ctx context.Context, apply *infrav1.WorkspaceTemplateApply) error {
	return kubeapi.EditMetadata(ctx, r.Client, apply, func() { metav1.SetMetaDataAnnotation(&apply.ObjectMeta, infrav1.HasStateAnnotation, apply.Name) })
}

func (r *Reconciler) blockMove(ctx context.Context, apply *infrav1.WorkspaceTemplateApply, block bool) error {
	return kubeapi.EditMetadata(ctx, r.Client, apply, func() {
		if block {
			metav1.SetMetaDataAnnotation(&apply.ObjectMeta, clusterctlv1.BlockMoveAnnotation, "until it is paused, and OpenTofu does not run")
		} else {
			delete(apply.Annotations, clusterctlv1.BlockMoveAnnotation)
		}
	})
}

// syncWithRecord makes the Jobs, the Secrets' finalizers and the block-move annotation agree with the record.
func (r *Reconciler) syncWithRecord(ctx context.Context, f provisioning.Facts) error {
	switch {
	case f.StateProblem != nil:
		return r.blockMove(ctx, f.Apply, f.BlocksMove())
	case f.State.Record == nil:
		return nil
	}
	key := client.ObjectKeyFromObject(f.Apply)
	return errors.Join(r.pruneJobs(ctx, key, f.State.Record), r.setSecretFinalizers(ctx, key, f.SecretsInUse()), r.blockMove(ctx, f.Apply, f.BlocksMove()))
}

func (r *Reconciler) writeConnectionSecret(ctx context.Context, f provisioning.Facts) error {
	wanted, err := f.ConnectionSecret()
	if err != nil || wanted == nil {
		return err
	}
	meta := childMeta(f.Apply, wanted.Name, provisioning.OutputsComponent)
	return ensure(ctx, r, f.Apply, "Secret", meta, func(secret *corev1.Secret) {
		secret.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(f.Apply, infrav1.GroupVersion.WithKind("WorkspaceTemplateApply"))}
		secret.Labels, secret.Type, secret.Data = labels.Merge(labels.Merge(secret.Labels, wanted.Labels), meta.Labels), wanted.Type, wanted.Data
	})
}

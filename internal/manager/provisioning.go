package manager

import (
	"context"
	"errors"
	"flag"
	"time"

	controlplanev1 "github.com/sluice-fleet/sluice/api/controlplane/v1beta1"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/applyowner"
	"github.com/sluice-fleet/sluice/internal/controller/captcluster"
	"github.com/sluice-fleet/sluice/internal/controller/captcontrolplane"
	"github.com/sluice-fleet/sluice/internal/controller/workspace"
)

// ProvisioningOptions are the flags of the captcluster, captcontrolplane and workspace controllers.
type ProvisioningOptions struct {
	RunnerImage          string
	MaxConcurrentApplies int
	OrphanGracePeriod    time.Duration
	WatchFilter          string
}

func (o *ProvisioningOptions) bindFlags(flags *flag.FlagSet) {
	flags.StringVar(&o.RunnerImage, "runner-image", "", "The image that runs OpenTofu, with /manager and tofu. Without one, no apply runs.")
	flags.IntVar(&o.MaxConcurrentApplies, "max-concurrent-applies", 4, "How many OpenTofu Jobs may run at once.")
	flags.DurationVar(&o.OrphanGracePeriod, "orphan-grace-period", 5*time.Minute, "How long a VPC or a control plane may be without its Cluster before it is destroyed.")
	flags.StringVar(&o.WatchFilter, "watch-filter", "",
		"Reconcile only the CAPTClusters, CAPTControlPlanes and applies whose label "+clusterv1.WatchLabel+" has this value. (default all)")
}

func (o *ProvisioningOptions) validate() error {
	if o.MaxConcurrentApplies < 1 {
		return errors.New("--max-concurrent-applies must be at least 1")
	}
	if o.OrphanGracePeriod < 0 {
		return errors.New("--orphan-grace-period must not be negative")
	}
	return nil
}

func provisioningControllers() []string {
	return []string{captcluster.Name, captcontrolplane.Name, workspace.Name}
}

func addProvisioningToScheme(scheme *runtime.Scheme) error {
	return errors.Join(infrav1.AddToScheme(scheme), controlplanev1.AddToScheme(scheme), clusterv1.AddToScheme(scheme))
}

// narrowProvisioningCache keeps other people's Jobs and pods out of the cache.
func narrowProvisioningCache(byObject map[client.Object]cache.ByObject) {
	byObject[&batchv1.Job{}] = cache.ByObject{Label: workspace.JobSelector()}
	byObject[&corev1.Pod{}] = cache.ByObject{Label: workspace.JobSelector()}
}

func addProvisioningControllers(ctx context.Context, mgr ctrl.Manager, o Options, d Dependencies) error {
	ownerOptions := func(controller string) applyowner.Options {
		return applyowner.Options{
			Client: mgr.GetClient(), Live: mgr.GetAPIReader(), Recorder: mgr.GetEventRecorder("sluice.dev/" + controller),
			Clock: d.Clock, OrphanGracePeriod: o.Provisioning.OrphanGracePeriod, WatchFilter: o.Provisioning.WatchFilter,
		}
	}
	if o.runs(captcluster.Name) {
		r := &captcluster.Reconciler{Options: ownerOptions(captcluster.Name)}
		if err := r.SetupWithManager(ctx, mgr, controllerOptions(d)); err != nil {
			return err
		}
	}
	if o.runs(captcontrolplane.Name) {
		r := &captcontrolplane.Reconciler{Options: ownerOptions(captcontrolplane.Name)}
		if err := r.SetupWithManager(ctx, mgr, controllerOptions(d)); err != nil {
			return err
		}
	}
	if o.runs(workspace.Name) {
		metrics, err := workspace.NewMetrics(d.Registry)
		if err != nil {
			return err
		}
		r := &workspace.Reconciler{
			Client: mgr.GetClient(), Live: mgr.GetAPIReader(), Recorder: mgr.GetEventRecorder("sluice.dev/" + workspace.Name),
			Clock: d.Clock, Metrics: metrics, Image: o.Provisioning.RunnerImage, MaxJobs: o.Provisioning.MaxConcurrentApplies,
			PullSecrets: o.Syncer.PullSecrets, Namespace: o.Namespace, WatchFilter: o.Provisioning.WatchFilter,
		}
		if err := r.SetupWithManager(mgr, controllerOptions(d)); err != nil {
			return err
		}
	}
	return nil
}

package manager

import (
	"context"
	"errors"
	"flag"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
)

// ProvisioningOptions are the flags of the captcluster and workspace controllers.
type ProvisioningOptions struct {
	RunnerImage          string
	MaxConcurrentApplies int
	OrphanGracePeriod    time.Duration
	WatchFilter          string
}

func (o *ProvisioningOptions) bindFlags(flags *flag.FlagSet) {
	flags.StringVar(&o.RunnerImage, "runner-image", "", "The image that runs OpenTofu, with /manager and tofu. Without one, no apply runs.")
	flags.IntVar(&o.MaxConcurrentApplies, "max-concurrent-applies", 4, "How many OpenTofu Jobs may run at once.")
	flags.DurationVar(&o.OrphanGracePeriod, "orphan-grace-period", 5*time.Minute, "How long a VPC may be without its Cluster before it is destroyed.")
	flags.StringVar(&o.WatchFilter, "watch-filter", "",
		"Reconcile only the CAPTClusters and applies whose label "+clusterv1.WatchLabel+" has this value. (default all)")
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

func provisioningControllers() []string { return nil }

func addProvisioningToScheme(scheme *runtime.Scheme) error {
	return errors.Join(infrav1.AddToScheme(scheme), clusterv1.AddToScheme(scheme))
}

// narrowProvisioningCache keeps other people's Jobs out of the cache. No Secret is ever in it.
func narrowProvisioningCache(byObject map[client.Object]cache.ByObject) {
	byObject[&batchv1.Job{}] = cache.ByObject{Label: labels.SelectorFromSet(labels.Set{"app.kubernetes.io/managed-by": "sluice"})}
}

func addProvisioningControllers(context.Context, ctrl.Manager, Options, prometheus.Registerer) error {
	return nil
}

package manager

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/sluice-fleet/sluice/internal/address"
	"github.com/sluice-fleet/sluice/internal/controller/synctarget"
	"github.com/sluice-fleet/sluice/internal/heartbeat"
)

// Options are the manager's flags.
type Options struct {
	Controllers     []string
	Namespace       string
	LeaderElect     bool
	LeaderNamespace string
	OwnPod          string
	Metrics         MetricsOptions
	ProbeAddress    string
	Addresses       address.Policy
	Syncer          synctarget.SyncerOptions
	Provisioning    ProvisioningOptions
}

func allControllers() []string { return slices.Concat(fleetControllers(), provisioningControllers()) }

// BindFlags registers the options with flags, and sets their defaults.
func (o *Options) BindFlags(flags *flag.FlagSet) {
	o.Controllers = allControllers()
	flags.Func("controllers", "The controllers to run, with commas between. (default "+strings.Join(o.Controllers, ",")+")", func(value string) error {
		o.Controllers = strings.Split(strings.ReplaceAll(value, " ", ""), ",")
		return nil
	})
	flags.StringVar(&o.Namespace, "namespace", "", "The only namespace to watch and act in. (default all)")
	flags.BoolVar(&o.LeaderElect, "leader-elect", false, "Act only while holding the Lease sluice-manager.")
	flags.StringVar(&o.LeaderNamespace, "leader-election-namespace", "", "The namespace of that Lease. (default the pod's own)")
	flags.StringVar(&o.ProbeAddress, "health-probe-bind-address", "0", "Where to serve /healthz and /readyz; 0 for nowhere.")
	flags.StringVar(&o.OwnPod, "own-pod", "", "The manager's Pod, as namespace/name. Its image gives the defaults of --syncer-image and --runner-image.")
	flags.StringVar(&o.Syncer.Image, "syncer-image", "", "The image that syncers run. (default that of --own-pod)")
	flags.DurationVar(&o.Syncer.HeartbeatInterval, "heartbeat-interval", heartbeat.DefaultInterval,
		"How often each syncer reports. One that misses three counts as lost.")
	flags.BoolVar(&o.Syncer.AllowInsecure, "allow-insecure-kubeconfig", false, "Accept member kubeconfigs that do not verify the server with TLS.")
	flags.BoolVar(&o.Addresses.AllowInsecure, "allow-insecure-addresses", false, "Let users' URLs be plain HTTP, and lead to loopback and link-local addresses.")
	o.Metrics.bindFlags(flags)
	o.Provisioning.bindFlags(flags)
}

func (o *Options) validate() error {
	for _, name := range o.Controllers {
		if !slices.Contains(allControllers(), name) {
			return fmt.Errorf("--controllers: there is no %q; choose from %s", name, strings.Join(allControllers(), ", "))
		}
	}
	if o.Namespace != "" && len(validation.IsDNS1123Label(o.Namespace)) > 0 {
		return fmt.Errorf("--namespace: %q is not the name of one namespace", o.Namespace)
	}
	if namespace, name, _ := strings.Cut(o.OwnPod, "/"); o.OwnPod != "" && (namespace == "" || name == "") {
		return fmt.Errorf("--own-pod: %q is not of the form namespace/name", o.OwnPod)
	}
	if err := errors.Join(o.Metrics.validate(), o.Provisioning.validate()); err != nil {
		return err
	}
	if !o.runs(synctarget.Name) {
		return nil
	}
	if o.Syncer.Image == "" && o.OwnPod == "" {
		return errors.New("--syncer-image is required without --own-pod; give the manager's own image")
	}
	if o.Syncer.HeartbeatInterval < time.Second {
		return errors.New("--heartbeat-interval must be at least 1s")
	}
	return nil
}

func (o *Options) runs(controller string) bool { return slices.Contains(o.Controllers, controller) }

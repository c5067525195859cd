// Package controlplane starts real etcd and kube-apiserver processes on loopback, for the tests
// and the sandbox.
package controlplane

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	controlplanev1 "github.com/sluice-fleet/sluice/api/controlplane/v1beta1"

	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/test/subprocess"
)

// Several may start at once on two cores.
const startTimeout = 3 * time.Minute

// Cluster is a running control plane.
type Cluster struct {
	Name string
	// Config and Client have every right.
	Config *rest.Config
	Client client.WithWatch

	dir        string
	env        *envtest.Environment
	supervisor *subprocess.Supervisor
	cleanup    []func() error
}

// Start starts a control plane. It keeps its data in dir/name, and its logs in dir/logs.
func Start(dir, name string) (_ *Cluster, err error) {
	c := &Cluster{Name: name, dir: filepath.Join(dir, name)}
	defer func() {
		if err != nil {
			err = errors.Join(fmt.Errorf("starting cluster %s: %w", name, err), c.Stop())
		}
	}()
	for _, sub := range []string{"etcd", "certs", "../logs"} {
		if err := os.MkdirAll(filepath.Join(c.dir, sub), 0o700); err != nil {
			return nil, err
		}
	}
	if c.supervisor, err = subprocess.NewSupervisor(c.dir); err != nil {
		return nil, err
	}
	c.cleanup = append(c.cleanup, c.supervisor.Close)
	if err := c.configure(); err != nil {
		return nil, err
	}
	if c.Config, err = c.env.Start(); err != nil {
		return nil, err
	}
	c.cleanup = append(c.cleanup, c.env.Stop)
	if c.Client, err = client.NewWithWatch(c.Config, client.Options{Scheme: Scheme()}); err != nil {
		return nil, err
	}
	return c, os.WriteFile(c.KubeconfigPath(), c.env.KubeConfig, 0o600)
}

func (c *Cluster) configure() error {
	etcd := &envtest.Etcd{DataDir: filepath.Join(c.dir, "etcd")}
	server := &envtest.APIServer{CertDir: filepath.Join(c.dir, "certs")}
	var err error
	if etcd.Path, etcd.Err, err = c.prepare("etcd"); err != nil {
		return err
	}
	if server.Path, server.Err, err = c.prepare("kube-apiserver"); err != nil {
		return err
	}
	server.Configure().
		// A webhook or APIService is then looked up in endpoints, of which there are none, rather
		// than dialled at its cluster IP.
		Set("enable-aggregator-routing", "true").
		Set("advertise-address", "127.0.0.1").
		Set("endpoint-reconciler-type", "none").
		Set("service-cluster-ip-range", "10.96.0.0/16").
		Set("shutdown-watch-termination-grace-period", "1s").
		Set("enable-admission-plugins", "OwnerReferencesPermissionEnforcement")
	c.env = &envtest.Environment{
		ControlPlane:             envtest.ControlPlane{Etcd: etcd, APIServer: server},
		UseExistingCluster:       new(false),
		ControlPlaneStartTimeout: startTimeout,
		ControlPlaneStopTimeout:  2 * time.Minute, // An API server waits one minute for a client that is frozen or cut off.
	}
	return nil
}

// prepare returns a supervised program, and its log.
func (c *Cluster) prepare(name string) (string, *os.File, error) {
	program, err := Program(name)
	if err != nil {
		return "", nil, err
	}
	if program, err = c.supervisor.Wrap(program); err != nil {
		return "", nil, err
	}
	log, err := c.createLog(name)
	return program, log, err
}

func (c *Cluster) createLog(program string) (*os.File, error) {
	log, err := os.Create(filepath.Join(c.dir, "..", "logs", c.Name+"-"+program+".log"))
	if err == nil {
		c.cleanup = append(c.cleanup, log.Close)
	}
	return log, err
}

// controllers are those of kube-controller-manager that need no node.
var controllers = []string{
	"garbage-collector-controller", "namespace-controller", "persistentvolumeclaim-protection-controller",
	"serviceaccount-controller", "serviceaccount-token-controller", "ttl-after-finished-controller",
}

// StartControllerManager runs the real kube-controller-manager. Call it after installing CRDs: the
// garbage collector finds later ones only every 30 s.
func (c *Cluster) StartControllerManager() error {
	program, err := Program("kube-controller-manager")
	if err != nil {
		return err
	}
	return c.startBeside(program, "--leader-elect=false", "--secure-port=0", "--controllers="+strings.Join(controllers, ","),
		"--service-account-private-key-file", filepath.Join(c.dir, "certs", "sa-signer.key"))
}

// startBeside runs a controller with every right, until the cluster stops.
func (c *Cluster) startBeside(program string, args ...string) error {
	log, err := c.createLog(filepath.Base(program))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	cmd := c.supervisor.Command(ctx, program, append(args, "--kubeconfig", c.KubeconfigPath())...)
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		cancel()
		return err
	}
	c.cleanup = append(c.cleanup, func() error {
		cancel()
		_ = c.supervisor.Wait(cmd) // It reports the signal that it was just sent.
		return nil
	})
	return nil
}

// Stop ends the cluster's processes.
func (c *Cluster) Stop() (err error) {
	for _, cleanup := range slices.Backward(c.cleanup) {
		err = errors.Join(err, cleanup())
	}
	c.cleanup = nil
	return err
}

// KeyPath returns one of the API server's files: apiserver.crt, apiserver.key or sa-signer.key.
func (c *Cluster) KeyPath(name string) string { return filepath.Join(c.dir, "certs", name) }

// KubeconfigPath is a kubeconfig file with every right.
func (c *Cluster) KubeconfigPath() string { return filepath.Join(c.dir, "kubeconfig") }

// Scheme has the built-in kinds, Sluice's and Cluster API's.
func Scheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	utilruntime.Must(fleetv1.AddToScheme(scheme))
	utilruntime.Must(infrav1.AddToScheme(scheme))
	utilruntime.Must(controlplanev1.AddToScheme(scheme))
	utilruntime.Must(clusterv1.AddToScheme(scheme))
	return scheme
}

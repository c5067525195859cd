// Package sandbox runs a hub with Sluice installed, and member clusters registered with it.
// The API servers, the manager and the syncers are real processes; package standin does the rest.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/test/controlplane"
	"github.com/sluice-fleet/sluice/test/standin"
)

// ManagerMetricsPort is the manager's container port for metrics.
const ManagerMetricsPort = 8443

// Manager names the manager's Deployment.
var Manager = client.ObjectKey{Namespace: "sluice-system", Name: "sluice-manager"}

// editArgs gives the manager default images, since there is no Pod to take them from. Its metrics
// are on loopback, and need no token.
func (o Options) editArgs(workload client.ObjectKey, args []string) []string {
	// A copy of the manager's Deployment stands for a second replica.
	if workload.Namespace != Manager.Namespace || !strings.HasPrefix(workload.Name, Manager.Name) {
		return args
	}
	if !o.RefuseInsecureAddresses {
		args = append(slices.Clip(args), "--allow-insecure-addresses")
	}
	return slices.Concat([]string{"--syncer-image=sluice", "--runner-image=sluice-runner"}, args, o.ManagerArgs, []string{"--own-pod=", "--metrics-secure=false"})
}

// Options describe a sandbox.
type Options struct {
	// Dir takes every file of the sandbox, with the logs in Dir/logs.
	Dir     string
	Members int
	// ReadyAfter is how long a workload without an annotation takes to become available.
	ReadyAfter time.Duration
	// CRDs are folders of further CRDs for the hub.
	CRDs []string
	// ControllerManager runs kube-controller-manager for every cluster.
	ControllerManager bool
	// ClusterAPI runs Cluster API's manager for the hub. It dials whatever a Cluster's kubeconfig names.
	ClusterAPI bool
	// Image is the folder that contains the manager, and Installer a file to apply in place of
	// config/default. The defaults are the checkout's.
	Image, Installer string
	// Images are folders for the pods whose image has one of these names.
	Images map[string]string
	// RefuseInsecureAddresses leaves out the manager's flag that lets it reach servers on loopback.
	RefuseInsecureAddresses bool
	ManagerArgs             []string
	// Pull has Register use that mode.
	Pull bool
}

// Sandbox is a running hub and its members.
type Sandbox struct {
	Hub     *controlplane.Cluster
	Members []*controlplane.Cluster
	// Pods are the hub's.
	Pods *standin.Pods
	// Kubeconfig is a file with the contexts hub, which is current, and member-1 onwards.
	Kubeconfig string

	pull         bool
	plugin       string
	memberPods   map[string]*standin.Pods
	standIns     errgroup.Group
	stopStandIns func()
	// restored has a channel for each member, on which its workloads' stand-in is told to start again.
	restored map[string]chan struct{}
}

// Start starts the clusters and the manager. It registers no member yet.
func Start(ctx context.Context, o Options) (*Sandbox, error) {
	o.Image = cmp.Or(o.Image, filepath.Join(controlplane.Root(), "bin"))
	s := &Sandbox{Members: make([]*controlplane.Cluster, o.Members), Kubeconfig: filepath.Join(o.Dir, "kubeconfig"), stopStandIns: func() {}, restored: map[string]chan struct{}{}}
	if err := s.startClusters(ctx, o); err != nil {
		return nil, errors.Join(err, s.Stop())
	}

	ctx, s.stopStandIns = context.WithCancel(context.WithoutCancel(ctx))
	s.pull, s.plugin, s.memberPods = o.Pull, filepath.Join(o.Image, "kubectl-sluice"), map[string]*standin.Pods{}
	s.Pods = &standin.Pods{Cluster: s.Hub, Image: o.Image, Images: o.Images, EditArgs: o.editArgs, Dir: o.Dir}
	s.standIns.Go(func() error { return s.Pods.Run(ctx) })
	for _, member := range s.Members {
		pods := &standin.Pods{Cluster: member, Namespace: names.MemberNamespace, Image: o.Image, Images: o.Images, Dir: o.Dir}
		s.memberPods[member.Name] = pods
		s.standIns.Go(func() error { return pods.Run(ctx) })
		restored := make(chan struct{}, 1)
		s.restored[member.Name] = restored
		s.standIns.Go(func() error { return simulateWorkloads(ctx, member, o.ReadyAfter, restored) })
	}
	return s, nil
}

func simulateWorkloads(ctx context.Context, member *controlplane.Cluster, readyAfter time.Duration, restart <-chan struct{}) error {
	for ctx.Err() == nil {
		running, stop := context.WithCancel(ctx)
		go func() {
			defer stop()
			select {
			case <-restart:
			case <-running.Done():
			}
		}()
		err := standin.SimulateWorkloads(running, member, readyAfter)
		if stop(); err != nil {
			return err
		}
	}
	return nil
}

// Restore puts a backup in a member's etcd. Like a cluster's own controllers, the stand-in for them must then start again.
func (s *Sandbox) Restore(member *controlplane.Cluster, from string) error {
	err := member.Restore(from)
	s.restored[member.Name] <- struct{}{}
	return err
}

func (s *Sandbox) startClusters(ctx context.Context, o Options) error {
	if _, err := os.Stat(filepath.Join(o.Image, "manager")); err != nil {
		return fmt.Errorf("the manager is missing; run `make build`: %w", err)
	}
	var group errgroup.Group
	group.SetLimit(max(4, runtime.NumCPU()))
	group.Go(func() (err error) {
		if s.Hub, err = controlplane.Start(o.Dir, "hub"); err != nil {
			return err
		}
		for _, dir := range o.CRDs {
			if err := s.Hub.InstallCRDs(dir); err != nil {
				return err
			}
		}
		if err := s.install(ctx, o.Installer); err != nil || !o.ClusterAPI {
			return err
		}
		return s.Hub.StartClusterAPI(ctx)
	})
	for i := range s.Members {
		group.Go(func() (err error) {
			if err = ctx.Err(); err == nil {
				s.Members[i], err = controlplane.Start(o.Dir, fmt.Sprintf("member-%d", i+1))
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}

	configs := map[string]*rest.Config{}
	for _, cluster := range s.clusters() {
		configs[cluster.Name] = cluster.Config
		if o.ControllerManager {
			if err := cluster.StartControllerManager(); err != nil {
				return err
			}
		}
	}
	kubeconfig, err := controlplane.Kubeconfig(s.Hub.Name, configs)
	if err != nil {
		return err
	}
	return os.WriteFile(s.Kubeconfig, kubeconfig, 0o600)
}

func (s *Sandbox) install(ctx context.Context, installer string) error {
	if installer == "" {
		return s.Hub.InstallSluice(ctx)
	}
	_, err := s.Hub.Kubectl(ctx, "", "apply", "--server-side", "--filename", installer)
	if err == nil {
		_, err = s.Hub.Kubectl(ctx, "", "wait", "--for=condition=Established", "--timeout=2m", "crds", "--all")
	}
	return err
}

// Stop ends every process of the sandbox.
func (s *Sandbox) Stop() error {
	s.stopStandIns()
	err := s.standIns.Wait()
	var group errgroup.Group
	for _, cluster := range s.clusters() {
		if cluster != nil {
			group.Go(cluster.Stop)
		}
	}
	return errors.Join(err, group.Wait())
}

func (s *Sandbox) clusters() []*controlplane.Cluster {
	return append([]*controlplane.Cluster{s.Hub}, s.Members...)
}

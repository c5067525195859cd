package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice-fleet/sluice/test/controlplane"
	"github.com/sluice-fleet/sluice/test/sandbox"
	"github.com/sluice-fleet/sluice/test/subprocess"
)

// rolloutControllers leave out synctarget, which would find that simulated syncers have no pods.
const rolloutControllers = "--controllers=updaterun,placement"

// hub is a control plane with Sluice installed, and a client that has no rate limit.
type hub struct {
	client.WithWatch

	cluster *controlplane.Cluster
	dir     string
}

func connect(cluster *controlplane.Cluster) (client.WithWatch, error) {
	config := rest.CopyConfig(cluster.Config)
	config.QPS = -1
	return client.NewWithWatch(config, client.Options{Scheme: controlplane.Scheme()})
}

// withHub runs do on a new hub, so that no scenario pays for another's objects.
func withHub(ctx context.Context, parent string, do func(*hub) error) (err error) {
	h := &hub{}
	if h.dir, err = os.MkdirTemp(parent, "hub-"); err != nil {
		return err
	}
	if h.cluster, err = controlplane.Start(h.dir, "hub"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, h.cluster.Stop()) }()
	if err := h.cluster.InstallSluice(ctx); err != nil {
		return err
	}
	if h.WithWatch, err = connect(h.cluster); err != nil {
		return err
	}
	if err := h.createFloorNamespace(ctx); err != nil {
		return err
	}
	return do(h)
}

func (h *hub) createFloorNamespace(ctx context.Context) error {
	return h.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: floorNamespace}})
}

// withManager runs do beside the built manager, which has the rights of its ServiceAccount.
func (h *hub) withManager(ctx context.Context, controllers string, do func(pid int) error) error {
	config, err := h.cluster.As(ctx, sandbox.Manager.Namespace, sandbox.Manager.Name)
	if err != nil {
		return err
	}
	kubeconfig, err := controlplane.Kubeconfig("hub", map[string]*rest.Config{"hub": config})
	path := filepath.Join(h.dir, "manager.kubeconfig")
	if err := errors.Join(err, os.WriteFile(path, kubeconfig, 0o600)); err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(h.dir, "logs", "manager.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	supervisor, err := subprocess.NewSupervisor(h.dir)
	if err != nil {
		return err
	}
	defer supervisor.Close()

	running, stop := context.WithCancel(ctx)
	defer stop()
	manager := supervisor.Command(running, filepath.Join(controlplane.Root(), "bin", "manager"), controllers, "--syncer-image=sluice")
	manager.Env, manager.Stderr = append(os.Environ(), "KUBECONFIG="+path), log
	if err := manager.Start(); err != nil {
		return err
	}
	err = do(manager.Process.Pid)
	stop()
	_ = supervisor.Wait(manager) // It reports the signal that it was just sent.
	return err
}

// each calls do for 0 to n-1, at most limit at a time.
func each(ctx context.Context, n, limit int, do func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(limit)
	for i := range n {
		group.Go(func() error { return do(ctx, i) })
	}
	return group.Wait()
}

// eventually polls, and so is for what is not being timed.
func eventually(ctx context.Context, done func(context.Context) (bool, error)) error {
	return wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, done)
}

func timed(do func() error) (time.Duration, error) {
	began := time.Now()
	err := do()
	return time.Since(began), err
}

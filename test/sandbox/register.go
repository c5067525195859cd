package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/test/controlplane"
	"github.com/sluice-fleet/sluice/test/standin"
)

// IsPullRequested reports whether PULL is set, with which the suites that allow both modes use that one.
func IsPullRequested() bool { return os.Getenv("PULL") != "" }

// Register makes a SyncTarget for each member, the first with env=canary and the others with
// env=prod, and waits until they are Ready.
func (s *Sandbox) Register(ctx context.Context, namespace string) error {
	return s.RegisterFirst(ctx, namespace, len(s.Members))
}

// RegisterFirst is Register for the first n members.
func (s *Sandbox) RegisterFirst(ctx context.Context, namespace string, n int) error {
	if n == 0 {
		return nil
	}
	var group errgroup.Group
	for i, member := range s.Members[:n] {
		env := "prod"
		if i == 0 {
			env = "canary"
		}
		group.Go(func() error {
			if s.pull {
				_, err := s.Plugin(ctx, "register", member.Name, "--namespace", namespace, "--pull", "--from-context", member.Name, "--labels", "env="+env)
				return err
			}
			secret, err := KubeconfigSecret(namespace, member.Name, member.Config)
			if err != nil {
				return err
			}
			target := &fleetv1.SyncTarget{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: member.Name, Labels: map[string]string{"env": env}}}
			return errors.Join(s.Hub.Client.Create(ctx, secret), s.Hub.Client.Create(ctx, target))
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	_, err := s.Hub.Kubectl(ctx, "", "wait", "--namespace", namespace, "--for=condition=Ready", "--timeout=2m", "synctarget", "--all")
	return err
}

// Plugin runs kubectl-sluice with the sandbox's kubeconfig, and returns its standard output.
func (s *Sandbox) Plugin(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, s.plugin, args...)
	cmd.Env = []string{"KUBECONFIG=" + s.Kubeconfig}
	out, err := cmd.Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		return "", fmt.Errorf("kubectl sluice %s: %w: %s%s", args[0], err, out, failed.Stderr)
	}
	return string(out), err
}

// KubeconfigSecret returns the Secret that a SyncTarget of this name reads by default.
func KubeconfigSecret(namespace, target string, config *rest.Config) (*corev1.Secret, error) {
	kubeconfig, err := controlplane.Kubeconfig(target, map[string]*rest.Config{target: config})
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: target + "-kubeconfig"},
		Data:       map[string][]byte{"value": kubeconfig},
	}, err
}

// Syncer is where one runs.
type Syncer struct {
	Pods       *standin.Pods
	Deployment client.ObjectKey
}

// Syncer returns that of a target which Register has made.
func (s *Sandbox) Syncer(target client.ObjectKey) Syncer {
	if s.pull {
		return s.PullSyncer(target.Name, target)
	}
	return Syncer{s.Pods, client.ObjectKey{Namespace: target.Namespace, Name: names.Syncer(target.Name)}}
}

// PullSyncer returns a target's on a member.
func (s *Sandbox) PullSyncer(member string, target client.ObjectKey) Syncer {
	return Syncer{s.memberPods[member], client.ObjectKey{Namespace: names.MemberNamespace, Name: names.PullSyncer(target.Namespace, target.Name)}}
}

// Signal sends one to its process, which is started again if it ends.
func (s Syncer) Signal(signal syscall.Signal) error { return s.Pods.Signal(s.Deployment, signal) }

// PID returns 0 while it has no process.
func (s Syncer) PID() int { return s.Pods.PID(s.Deployment) }

// IsReady reports whether its process is ready.
func (s Syncer) IsReady() bool { return s.Pods.ReadyProgram(s.Deployment) != "" }

// Log returns the output of all its processes so far.
func (s Syncer) Log() (string, error) {
	text, err := os.ReadFile(s.Pods.LogPath(s.Deployment))
	return string(text), err
}

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/gzipped"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/test/controlplane"
	"github.com/sluice-fleet/sluice/test/sandbox"
)

// tool is one way to put manifests on members.
type tool interface {
	fmt.Stringer
	start(context.Context, sandbox.Options) (*sandbox.Sandbox, error)
	connect(context.Context, *sandbox.Sandbox) (shipFunc, error)
	report(*sandbox.Sandbox) error
}

// shipFunc returns once the tool is done. It says when it was given the manifests, and when every member had every object.
type shipFunc func(ctx context.Context, manifests string) (began, applied time.Time, _ error)

// serviceAccountOn returns one with every right, so that countRequests can tell its requests from the sandbox's.
func serviceAccountOn(ctx context.Context, member *controlplane.Cluster) (*rest.Config, error) {
	for _, args := range [][]string{{"serviceaccount", "bench"}, {"clusterrolebinding", "bench", "--clusterrole=cluster-admin", "--serviceaccount=default:bench"}} {
		if _, err := member.Kubectl(ctx, "", append([]string{"create"}, args...)...); err != nil {
			return nil, err
		}
	}
	return member.As(ctx, namespace, "bench")
}

// kubectl applies to all members at once, server-side.
type kubectl struct{}

func (kubectl) String() string                { return "kubectl" }
func (kubectl) report(*sandbox.Sandbox) error { return nil }

func (kubectl) start(ctx context.Context, o sandbox.Options) (*sandbox.Sandbox, error) {
	return sandbox.Start(ctx, o)
}

func (kubectl) connect(ctx context.Context, box *sandbox.Sandbox) (shipFunc, error) {
	configs := map[string]*rest.Config{}
	for _, member := range box.Members {
		var err error
		if configs[member.Name], err = serviceAccountOn(ctx, member); err != nil {
			return nil, err
		}
	}
	kubeconfig, err := controlplane.Kubeconfig(box.Members[0].Name, configs)
	path := box.Kubeconfig + ".bench"
	return func(ctx context.Context, manifests string) (began, applied time.Time, err error) {
		began = time.Now()
		err = each(ctx, len(box.Members), len(box.Members), func(ctx context.Context, i int) (err error) {
			// Custom resources are refused until their definitions are served.
			const maxPasses = 5
			for range maxPasses {
				if _, err = box.Members[i].Kubectl(ctx, manifests, "--kubeconfig", path, "--context", box.Members[i].Name, "apply", "--server-side", "--filename=-"); err == nil {
					break
				}
			}
			return err
		})
		return began, time.Now(), err
	}, errors.Join(err, os.WriteFile(path, kubeconfig, 0o600))
}

// sluice is the build in a folder. It ships by writing a ConfigMap, and creating a run that is started.
type sluice struct{ name, root string }

func (s sluice) String() string { return s.name }

func (s sluice) start(ctx context.Context, o sandbox.Options) (*sandbox.Sandbox, error) {
	program, err := controlplane.Program("kubectl")
	if err != nil {
		return nil, err
	}
	// The first release lacks the flag that RefuseInsecureAddresses leaves out.
	o.Image, o.Installer, o.RefuseInsecureAddresses = filepath.Join(s.root, "bin"), filepath.Join(o.Dir, "install.yaml"), true
	if output, err := exec.CommandContext(ctx, program, "kustomize", filepath.Join(s.root, "config", "default"), "--output", o.Installer).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w: %s", err, output)
	}
	return sandbox.Start(ctx, o)
}

func (sluice) connect(ctx context.Context, box *sandbox.Sandbox) (_ shipFunc, err error) {
	h := &hub{cluster: box.Hub}
	if h.WithWatch, err = connect(box.Hub); err != nil {
		return nil, err
	}
	source := &corev1.ConfigMap{ObjectMeta: named("app")}
	objects := []client.Object{source, &fleetv1.Placement{
		ObjectMeta: named("app"), Spec: fleetv1.PlacementSpec{StrategyName: "bench", Sources: []fleetv1.Source{{ConfigMapRef: &fleetv1.ConfigMapReference{Name: source.Name}}}},
	}}
	for _, member := range box.Members {
		config, err := serviceAccountOn(ctx, member)
		if err != nil {
			return nil, err
		}
		secret, err := sandbox.KubeconfigSecret(namespace, member.Name, config)
		if err != nil {
			return nil, err
		}
		objects = append(objects, secret, &fleetv1.SyncTarget{ObjectMeta: named(member.Name)})
	}
	if err := errors.Join(h.createStrategy(ctx, "100%"), each(ctx, len(objects), 1, func(ctx context.Context, i int) error { return h.Create(ctx, objects[i]) })); err != nil {
		return nil, err
	}
	_, err = box.Hub.Kubectl(ctx, "", "wait", "--for=condition=Ready", "--timeout=2m", "synctargets", "--all")
	runs := 0
	return func(ctx context.Context, manifests string) (began, applied time.Time, err error) {
		source.BinaryData = map[string][]byte{"app.yaml.gz": gzipped.Compress([]byte(manifests))}
		began, runs = time.Now(), runs+1
		if err = h.Update(ctx, source); err == nil {
			applied, err = h.ship(ctx, "app", fmt.Sprint("release-", runs), len(box.Members))
		}
		return began, applied, err
	}, err
}

// ship creates a run that is started, and returns when its n Deliveries were applied, once it has succeeded.
func (h *hub) ship(ctx context.Context, placement, name string, n int) (applied time.Time, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	run := &fleetv1.UpdateRun{ObjectMeta: named(name), Spec: fleetv1.UpdateRunSpec{PlacementName: placement, Started: new(true)}}
	if err := h.Create(ctx, run); err != nil {
		return applied, err
	}
	deliveries, err := h.Watch(ctx, &fleetv1.DeliveryList{}, client.InNamespace(namespace), client.MatchingLabels{fleetv1.RunLabel: name})
	if err != nil {
		return applied, err
	}
	done := sets.New[string]()
	err = until(ctx, deliveries, func(delivery *fleetv1.Delivery) bool {
		if status := delivery.Status; status.ObservedGeneration == delivery.Generation && meta.IsStatusConditionTrue(status.Conditions, fleetv1.DeliveryConditionApplied) {
			done.Insert(delivery.Name)
		}
		return done.Len() == n
	})
	if applied = time.Now(); err != nil {
		return applied, err
	}
	err = eventually(ctx, func(ctx context.Context) (bool, error) {
		err := h.Get(ctx, client.ObjectKeyFromObject(run), run)
		return meta.FindStatusCondition(run.Status.Conditions, fleetv1.StagedUpdateRunConditionSucceeded) != nil, err
	})
	return applied, errors.Join(err, h.expectPhase(ctx, run, fleetv1.RunSucceeded))
}

func (sluice) report(box *sandbox.Sandbox) error {
	syncer, err := usageOf(box.Pods.PID(client.ObjectKey{Namespace: namespace, Name: names.Syncer(box.Members[0].Name)}))
	manager, managerErr := usageOf(box.Pods.PID(sandbox.Manager))
	figure("peak memory", "%.0f MiB in the syncer, %.0f MiB in the manager", syncer.peakMiB, manager.peakMiB)
	return errors.Join(err, managerErr)
}

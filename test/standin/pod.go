package standin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"

	"github.com/sluice-fleet/sluice/test/controlplane"
)

const (
	restartDelay = 500 * time.Millisecond
	probeDelay   = 50 * time.Millisecond
)

// pod is the first container of a pod template, running as a process.
type pod struct {
	workload workload
	name     string
	owner    types.UID
	template corev1.PodTemplateSpec
	dir      string

	cancel  func()
	done    chan struct{}
	changed func()

	mutex sync.Mutex
	state podState
}

type podState struct {
	progress Progress
	program  string
	process  *os.Process
	// addresses maps container ports to loopback addresses, since pods share this machine's network.
	addresses map[int32]string
}

func (p *Pods) start(ctx context.Context, w workload, owner types.UID, template corev1.PodTemplateSpec) (*pod, error) {
	name := w.Name + "-" + rand.String(5)
	running := &pod{
		workload: w, name: name, owner: owner, template: template, dir: filepath.Join(p.Dir, "pods", w.Namespace, name),
		done: make(chan struct{}), changed: func() { p.queue.Add(w) },
	}
	account, err := p.Cluster.As(ctx, w.Namespace, cmp.Or(template.Spec.ServiceAccountName, "default"))
	if err != nil {
		return nil, err
	}
	kubeconfig, err := controlplane.Kubeconfig("own", map[string]*rest.Config{"own": account})
	if err != nil {
		return nil, err
	}
	if err := errors.Join(writeFile(running.kubeconfigPath(), kubeconfig), running.mountSecrets(ctx, p.client)); err != nil {
		return nil, err
	}
	log, err := os.OpenFile(p.LogPath(w.ObjectKey), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}

	ctx, running.cancel = context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer close(running.done)
		defer log.Close()
		for ctx.Err() == nil {
			err := running.runOnce(ctx, p, log)
			fmt.Fprintln(log, "stand-in: the process ended:", err)
			if w.job {
				running.end(err)
				return
			}
			running.set(podState{})
			sleep(ctx, restartDelay)
		}
	}()
	return running, nil
}

func (p *pod) runOnce(ctx context.Context, pods *Pods, log *os.File) error {
	launch, err := p.launch(ctx, pods.client)
	if err != nil {
		return err
	}
	if p.workload.job {
		env, cleanUp, err := p.provideTofu()
		if err != nil {
			return err
		}
		defer cleanUp()
		launch.env = append(launch.env, env...)
	}
	program := filepath.Join(cmp.Or(pods.Images[p.template.Spec.Containers[0].Image], pods.Image), launch.command[0])
	args := launch.command[1:]
	if pods.EditArgs != nil {
		args = pods.EditArgs(p.workload.ObjectKey, args)
	}
	cmd := pods.supervisor.Command(ctx, program, args...)
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = launch.env, p.dir, log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	state := podState{program: program, process: cmd.Process, addresses: launch.addresses}
	p.set(state)

	probing, stopProbing := context.WithCancel(ctx)
	var prober sync.WaitGroup
	if !p.workload.job {
		prober.Go(func() { p.probe(probing, state) })
	}
	err = pods.supervisor.Wait(cmd)
	stopProbing()
	prober.Wait()
	return err
}

// probe asks as a kubelet would, and faster while the pod is not ready.
func (p *pod) probe(ctx context.Context, state podState) {
	container := &p.template.Spec.Containers[0]
	probe := cmp.Or(container.ReadinessProbe, container.StartupProbe)
	for ctx.Err() == nil {
		delay := probeDelay
		state.progress = Starting
		if probe == nil || probe.HTTPGet == nil || probeSucceeds(ctx, "http://"+state.addresses[probe.HTTPGet.Port.IntVal]+probe.HTTPGet.Path) {
			// Once a startup probe has passed, a kubelet asks only for liveness.
			if state.progress, delay = Done, 2*time.Second; probe != nil && probe == container.StartupProbe {
				probe = container.LivenessProbe
			}
			if probe != nil && probe == container.LivenessProbe {
				delay = time.Duration(probe.PeriodSeconds) * time.Second
			}
		}
		p.set(state)
		sleep(ctx, delay)
	}
}

func probeSucceeds(ctx context.Context, url string) bool {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

func (p *pod) end(err error) {
	if err != nil {
		p.set(podState{progress: Failed})
	} else {
		p.set(podState{progress: Done})
	}
}

func (p *pod) set(state podState) {
	p.mutex.Lock()
	changed := p.state.progress != state.progress
	p.state = state
	p.mutex.Unlock()
	if changed {
		p.changed()
	}
}

func (p *pod) current() podState {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.state
}

func (p *pod) kubeconfigPath() string { return filepath.Join(p.dir, "own.kubeconfig") }

func sleep(ctx context.Context, delay time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(delay):
	}
}

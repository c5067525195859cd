package member

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
	"sigs.k8s.io/controller-runtime/pkg/log"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/heartbeat"
)

// Connection follows a kubeconfig file, and keeps a Cluster for what it currently says.
type Connection struct {
	Target         string
	KubeconfigPath string
	AllowInsecure  bool
	// Interval is how often the member is probed, for the heartbeat.
	Interval time.Duration
	// Reported is called when the Cluster, or what is known of it, has changed.
	Reported func(heartbeat.Report)
	// Changed is called when an owner's objects are worth another look.
	Changed func(Owner)

	mutex   sync.Mutex
	current session
}

// session is one kubeconfig and what became of it.
type session struct {
	kubeconfig []byte
	cluster    *Cluster
	report     heartbeat.Report
}

// Cluster returns the member, if there is a usable kubeconfig, and whether it answers. The state
// is absent until the first probe is done.
func (c *Connection) Cluster() (*Cluster, conditions.State) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.current.cluster, c.current.report.Connected
}

// Start runs until ctx ends.
func (c *Connection) Start(ctx context.Context) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return fmt.Errorf("watching the kubeconfig: %w", err)
	}
	defer watcher.Close()
	// The kubelet updates a Secret by swapping a link in its folder.
	if err := watcher.Add(filepath.Dir(c.KubeconfigPath)); err != nil {
		return fmt.Errorf("watching the kubeconfig's folder: %w", err)
	}

	for retry := time.Second; ; {
		delay := c.Interval
		if c.refresh(ctx).Reason == fleetv1.ReasonUnreachable {
			delay = min(retry, c.Interval)
			retry = 2 * delay
		} else {
			retry = time.Second
		}
		select {
		case <-ctx.Done():
			return nil
		case <-watcher.Events:
		case err := <-watcher.Errors:
			log.FromContext(ctx).Error(err, "The watch on the kubeconfig failed; it is still read at each heartbeat")
		case <-time.After(delay):
		}
	}
}

func (c *Connection) refresh(ctx context.Context) conditions.State {
	last := c.current // Only this goroutine writes it.
	next := c.open(ctx, last)
	if next.cluster != nil {
		next.report = next.cluster.probe(ctx)
	}
	// A network error reads differently every time, and each new message would be a status write.
	unchanged := bytes.Equal(next.kubeconfig, last.kubeconfig) && next.cluster == last.cluster &&
		next.report.Connected.Reason == last.report.Connected.Reason && next.report.KubernetesVersion == last.report.KubernetesVersion
	if unchanged || ctx.Err() != nil {
		return last.report.Connected
	}

	c.mutex.Lock()
	c.current = next
	c.mutex.Unlock()
	if last.cluster != nil && last.cluster != next.cluster {
		last.cluster.Close()
	}
	log.FromContext(ctx).Info(next.report.Connected.Message, "reason", next.report.Connected.Reason)
	c.Reported(next.report)
	return next.report.Connected
}

// open returns last if the file has not changed, and otherwise a new session.
func (c *Connection) open(ctx context.Context, last session) session {
	data, err := os.ReadFile(c.KubeconfigPath)
	if err != nil {
		state := conditions.False(fleetv1.ReasonKubeconfigNotFound, "no such Secret or key; create it")
		if !os.IsNotExist(err) {
			state = conditions.False(fleetv1.ReasonKubeconfigInvalid, "%v", err)
		}
		return session{report: heartbeat.Report{Connected: state}}
	}
	if last.cluster != nil && bytes.Equal(data, last.kubeconfig) {
		return last
	}
	next := session{kubeconfig: data}
	config, err := ParseKubeconfig(data, c.AllowInsecure)
	if err == nil {
		next.cluster, err = NewCluster(ctx, c.Target, config, c.Changed)
	}
	if err != nil {
		next.report.Connected = conditions.False(fleetv1.ReasonKubeconfigInvalid, "%v", err)
	}
	return next
}

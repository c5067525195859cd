package member

import (
	"bytes"
	"context"
	"os"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/heartbeat"
	"github.com/sluice-fleet/sluice/internal/kubeconfig"
)

// The kubeconfig is read every pollInterval, and more often while it does not work. A kubelet takes up to a minute to change it.
const pollInterval, brokenPollInterval = 5 * time.Second, time.Second

// Status is what is known of the member.
type Status struct {
	heartbeat.Report

	// Client is nil without a usable kubeconfig. It stays the same while the kubeconfig does.
	Client *Client
}

// Connection probes a member.
type Connection struct {
	// Client is for a syncer that runs on the member. Without it, the Connection follows the file at KubeconfigPath.
	Client         *Client
	KubeconfigPath string
	AllowInsecure  bool
	// MayWrite is passed to [GuardWrites] for the file's Clients.
	MayWrite func() bool
	// Check, if set, is part of each probe.
	Check func(context.Context, *Client) error
	// Interval is how often the member is probed, for the heartbeat.
	Interval time.Duration
	// Changed is called after the first probe, and whenever the Status changes.
	Changed func(Status)

	// content is that of the file that status is about.
	content []byte
	status  Status
}

// Start runs until ctx ends.
func (c *Connection) Start(ctx context.Context) error {
	for retry := time.Second; ; {
		delay := c.Interval
		if c.refresh(ctx); c.status.Connected.Reason == fleetv1.ReasonUnreachable {
			delay = min(retry, c.Interval)
			retry = 2 * delay
		} else {
			retry = time.Second
		}
		if !c.awaitChange(ctx, delay) {
			return nil
		}
	}
}

// awaitChange returns once the kubeconfig has changed, or the timeout has passed, or false if ctx ends. It
// polls, because a node allows few inotify instances, and may run hundreds of syncers.
func (c *Connection) awaitChange(ctx context.Context, timeout time.Duration) bool {
	var polls <-chan time.Time
	if c.Client == nil && c.status.Connected.IsTrue() {
		polls = time.Tick(pollInterval)
	} else if c.Client == nil {
		polls = time.Tick(brokenPollInterval)
	}
	for expired := time.After(timeout); ; {
		select {
		case <-ctx.Done():
			return false
		case <-expired:
			return true
		case <-polls:
			// A file that cannot be read counts as empty, as it does in load.
			if content, _ := os.ReadFile(c.KubeconfigPath); !bytes.Equal(content, c.content) {
				return true
			}
		}
	}
}

func (c *Connection) refresh(ctx context.Context) {
	content, next := c.load()
	if next.Client != nil {
		next.Report = next.Client.probe(ctx)
	}
	if next.Connected.IsTrue() && c.Check != nil {
		if err := c.Check(ctx, next.Client); err != nil {
			next.Report = failedProbe(err)
		}
	}
	// Messages are not compared: a network error differs each time, and each would be a status write.
	unchanged := bytes.Equal(content, c.content) && next.Client == c.status.Client &&
		next.Connected.Reason == c.status.Connected.Reason && next.KubernetesVersion == c.status.KubernetesVersion
	if unchanged || ctx.Err() != nil {
		return
	}
	c.content, c.status = content, next
	log.FromContext(ctx).Info(next.Connected.Message, "reason", next.Connected.Reason)
	c.Changed(next)
}

// load reads the file. The Status has a Client, or else says why not.
func (c *Connection) load() (content []byte, status Status) {
	if c.Client != nil {
		return nil, Status{Client: c.Client}
	}
	content, err := os.ReadFile(c.KubeconfigPath)
	switch {
	case os.IsNotExist(err):
		status.Connected = conditions.False(fleetv1.ReasonKubeconfigNotFound, "no such Secret or key; create it")
		return nil, status
	case err == nil && c.status.Client != nil && bytes.Equal(content, c.content):
		return content, c.status
	case err == nil:
		var config *rest.Config
		if config, err = kubeconfig.Parse(content, c.AllowInsecure); err == nil {
			status.Client, err = NewClient(GuardWrites(config, c.MayWrite))
		}
	}
	if err != nil {
		status.Connected = conditions.False(fleetv1.ReasonKubeconfigInvalid, "%v", err)
	}
	return content, status
}

func (c *Client) probe(ctx context.Context) heartbeat.Report {
	// Anyone may read /version, so it would not show that the credentials work.
	if err := c.discovery.RESTClient().Get().AbsPath("/api").Do(ctx).Error(); err != nil {
		return failedProbe(err)
	}
	version, err := c.discovery.ServerVersion()
	if err != nil {
		return failedProbe(err)
	}
	return heartbeat.Report{
		Connected:         conditions.True(fleetv1.ReasonConnected, "the syncer reaches the cluster"),
		KubernetesVersion: version.GitVersion,
	}
}

func failedProbe(err error) heartbeat.Report {
	if apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) {
		return heartbeat.Report{Connected: conditions.False(fleetv1.ReasonUnauthorized, "the cluster refuses these credentials; replace them")}
	}
	return heartbeat.Report{Connected: conditions.False(fleetv1.ReasonUnreachable, "the cluster does not answer: %v", err)}
}

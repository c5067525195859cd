package syncer

import (
	"context"
	"sync"

	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/heartbeat"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

// currentCluster is the Cluster for the kubeconfig as it is now.
type currentCluster struct {
	target string
	// changed is passed to each Cluster.
	changed func(member.Owner)

	mutex   sync.Mutex
	status  member.Status
	cluster *Cluster
}

// get returns the Cluster, if there is a usable kubeconfig, and whether it answers. The state is
// absent until the first probe is done.
func (c *currentCluster) get() (*Cluster, conditions.State) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.cluster, c.status.Connected
}

// client returns nil without a usable kubeconfig.
func (c *currentCluster) client() *member.Client {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.status.Client
}

func (c *currentCluster) report() heartbeat.Report {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.status.Report
}

// set replaces the Cluster if the credentials have changed.
func (c *currentCluster) set(ctx context.Context, status member.Status) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if status.Client != c.status.Client {
		if c.cluster != nil {
			c.cluster.Close()
		}
		if c.cluster = nil; status.Client != nil {
			c.cluster = NewCluster(ctx, c.target, status.Client, c.changed)
		}
	}
	c.status = status
}

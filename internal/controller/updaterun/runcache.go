package updaterun

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/keys"
)

// cacheLag is how long a Delivery as it was written is used in place of the cache's. After that the API server is asked, since
// the object may have been deleted again.
const cacheLag = 3 * time.Second

// runCache saves an active run's reconciles some requests. Losing it costs only those. One worker at
// a time has a run, so it needs no lock.
type runCache struct {
	uid types.UID
	// replacedVersion is the resourceVersion that the last status write replaced.
	replacedVersion string
	// snapshot is the run's, without its content.
	snapshot *fleetv1.ResourceSnapshotSpec
	// snapshotKey is set with it, if it is encrypted.
	snapshotKey *keys.Key
	// leasesObserved says that the manager has run long enough to know every dead syncer of the namespace.
	leasesObserved bool
	// written are the Deliveries that the cache has yet to show, by cluster.
	written map[string]written
}

type written struct {
	delivery *fleetv1.Delivery
	until    time.Time
}

type runCaches struct {
	mutex sync.Mutex
	byRun map[client.ObjectKey]*runCache
}

func (c *runCaches) of(run *fleetv1.UpdateRun) *runCache {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	key := client.ObjectKeyFromObject(run)
	if c.byRun == nil {
		c.byRun = map[client.ObjectKey]*runCache{}
	}
	if c.byRun[key] == nil || c.byRun[key].uid != run.UID {
		c.byRun[key] = &runCache{uid: run.UID, written: map[string]written{}}
	}
	return c.byRun[key]
}

func (c *runCaches) forget(key client.ObjectKey) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	delete(c.byRun, key)
}

// recheck returns deadline, or an earlier time if an entry of written expires by then.
func (c *runCache) recheck(deadline, now time.Time) time.Time {
	for cluster, write := range c.written {
		if deadline.IsZero() || write.until.Before(deadline) {
			deadline = write.until
		}
		if !now.Before(write.until) {
			delete(c.written, cluster)
		}
	}
	return deadline
}

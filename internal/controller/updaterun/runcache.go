package updaterun

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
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

func (m *runCaches) of(run *fleetv1.UpdateRun) *runCache {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	key := client.ObjectKeyFromObject(run)
	if m.byRun == nil {
		m.byRun = map[client.ObjectKey]*runCache{}
	}
	if m.byRun[key] == nil || m.byRun[key].uid != run.UID {
		m.byRun[key] = &runCache{uid: run.UID, written: map[string]written{}}
	}
	return m.byRun[key]
}

func (m *runCaches) forget(key client.ObjectKey) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	delete(m.byRun, key)
}

// recheck returns deadline, or an earlier time if an entry of written expires by then.
func (m *runCache) recheck(deadline, now time.Time) time.Time {
	for cluster, write := range m.written {
		if deadline.IsZero() || write.until.Before(deadline) {
			deadline = write.until
		}
		if !now.Before(write.until) {
			delete(m.written, cluster)
		}
	}
	return deadline
}

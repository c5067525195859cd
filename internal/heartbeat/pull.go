package heartbeat

import (
	"strconv"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/version"
)

// protocol goes up when a syncer in Pull mode comes to need something of the hub. A hub serves every earlier one.
const protocol = 1

const (
	protocolAnnotation = "fleet.sluice.dev/pull-protocol"
	intervalAnnotation = "fleet.sluice.dev/heartbeat-interval"

	refusalAnnotation        = "fleet.sluice.dev/refusal"
	refusalMessageAnnotation = "fleet.sluice.dev/refusal-message"
	refusalTimeAnnotation    = "fleet.sluice.dev/refusal-time"
	// A syncer that is still refused says so again after half of refusalLifetime.
	refusalLifetime = 10 * time.Minute

	clusterIdentityPrefix = "cluster/"
)

// PullSettings returns the annotations by which the manager tells a syncer in Pull mode what it gives others
// as flags. cluster is empty while any may join.
func PullSettings(interval time.Duration, cluster types.UID) map[string]string {
	return map[string]string{protocolAnnotation: strconv.Itoa(protocol), intervalAnnotation: interval.String(), fleetv1.ClusterUIDAnnotation: string(cluster)}
}

// IsForPull reports whether a Lease has PullSettings.
func IsForPull(lease *coordinationv1.Lease) bool { return lease.Annotations[protocolAnnotation] != "" }

// Admit returns the heartbeat interval for a syncer on a cluster, or a [conditions.Problem] if it may not take the Lease.
func Admit(lease *coordinationv1.Lease, cluster types.UID) (time.Duration, error) {
	served, _ := strconv.Atoi(lease.Annotations[protocolAnnotation]) // A hub from before Pull mode serves 0.
	if served < protocol {
		return 0, conditions.Problemf(fleetv1.ReasonHubTooOld, "syncer %s needs version %d of Pull mode, and the hub serves this SyncTarget version %d; "+
			"check that its mode is Pull, and upgrade the hub before its syncers", version.String(), protocol, served)
	}
	if registered := lease.Annotations[fleetv1.ClusterUIDAnnotation]; registered != "" && registered != string(cluster) {
		return 0, conditions.Problemf(fleetv1.ReasonWrongCluster, "a syncer runs on cluster %s, but the SyncTarget is cluster %s; remove that syncer or, "+
			"if its cluster replaces one whose heartbeat is lost, the SyncTarget's annotation %s", cluster, registered, fleetv1.ClusterUIDAnnotation)
	}
	return intervalOf(lease), nil
}

func intervalOf(lease *coordinationv1.Lease) time.Duration {
	interval, err := time.ParseDuration(lease.Annotations[intervalAnnotation])
	if err != nil || interval < time.Second {
		return DefaultInterval // The manager puts back an annotation that was edited.
	}
	return interval
}

// ClusterIdentity is the name under which a syncer in Pull mode holds the Lease. It is not the pod's, since a Lease on the
// member keeps pods apart. So a new pod goes on at once, and the target stays Ready.
func ClusterIdentity(cluster types.UID) string { return clusterIdentityPrefix + string(cluster) }

// HoldingCluster is the inverse of ClusterIdentity, for a Lease's holder. It is empty for any other.
func HoldingCluster(lease *coordinationv1.Lease) types.UID {
	if cluster, found := strings.CutPrefix(holderOf(lease), clusterIdentityPrefix); found {
		return types.UID(conditions.Truncate(cluster, maxVersionBytes))
	}
	return ""
}

// SetRefusal notes on a Lease why a syncer may not take it, and reports whether that is worth a write.
func SetRefusal(lease *coordinationv1.Lease, refusal conditions.State, now time.Time) bool {
	if refusalAge(lease, now) < refusalLifetime/2 {
		return false
	}
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, refusalAnnotation, string(refusal.Reason))
	lease.Annotations[refusalMessageAnnotation], lease.Annotations[refusalTimeAnnotation] = refusal.Message, now.UTC().Format(time.RFC3339)
	return true
}

// RefusalOn returns the SyncerRefused condition. It accepts only known reasons.
func RefusalOn(lease *coordinationv1.Lease) conditions.State {
	if reason := conditions.Reason(lease.Annotations[refusalAnnotation]); reason == fleetv1.ReasonWrongCluster || reason == fleetv1.ReasonHubTooOld {
		return conditions.True(reason, "%s", lease.Annotations[refusalMessageAnnotation])
	}
	return conditions.State{}
}

// dropOldRefusal is for the holder, since the syncer that was refused may be gone.
func dropOldRefusal(lease *coordinationv1.Lease, now time.Time, isNewHolder bool) {
	if isNewHolder || refusalAge(lease, now) >= refusalLifetime {
		delete(lease.Annotations, refusalAnnotation)
		delete(lease.Annotations, refusalMessageAnnotation)
		delete(lease.Annotations, refusalTimeAnnotation)
	}
}

func refusalAge(lease *coordinationv1.Lease, now time.Time) time.Duration {
	noted, _ := time.Parse(time.RFC3339, lease.Annotations[refusalTimeAnnotation]) // Without one, the age is the greatest.
	return now.Sub(noted)
}

// Package heartbeat is the protocol on a SyncTarget's Lease. Holding the Lease makes a syncer
// the only one for its target, renewing it shows that the syncer is alive, and its annotations
// say whether the member answers. An idle fleet therefore writes no status.
package heartbeat

import (
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

const (
	reasonAnnotation  = "fleet.sluice.dev/connection"
	messageAnnotation = "fleet.sluice.dev/connection-message"
	versionAnnotation = "fleet.sluice.dev/kubernetes-version"
	syncerAnnotation  = "fleet.sluice.dev/syncer-version"
	tokenAnnotation   = "fleet.sluice.dev/token-expiration-time"

	maxVersionBytes = 64
)

// Report is what a syncer says about its member and itself.
type Report struct {
	Connected         conditions.State
	KubernetesVersion string
	SyncerVersion     string
	// TokenExpiry is zero in Push mode.
	TokenExpiry time.Time
}

func (r Report) writeTo(lease *coordinationv1.Lease) {
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, reasonAnnotation, string(r.Connected.Reason))
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, messageAnnotation, conditions.Truncate(r.Connected.Message, conditions.MaxMessageBytes))
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, versionAnnotation, r.KubernetesVersion)
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, syncerAnnotation, r.SyncerVersion)
	if delete(lease.Annotations, tokenAnnotation); !r.TokenExpiry.IsZero() {
		lease.Annotations[tokenAnnotation] = r.TokenExpiry.UTC().Format(time.RFC3339)
	}
}

// reportOn accepts only known reasons: a malformed one would get the whole status refused.
func reportOn(lease *coordinationv1.Lease) Report {
	report := Report{
		KubernetesVersion: conditions.Truncate(lease.Annotations[versionAnnotation], maxVersionBytes),
		SyncerVersion:     conditions.Truncate(lease.Annotations[syncerAnnotation], maxVersionBytes),
	}
	report.TokenExpiry, _ = time.Parse(time.RFC3339, lease.Annotations[tokenAnnotation]) // Zero says that there is none.
	switch reason, message := conditions.Reason(lease.Annotations[reasonAnnotation]), lease.Annotations[messageAnnotation]; reason {
	case fleetv1.ReasonConnected:
		report.Connected = conditions.True(reason, "%s", message)
	case fleetv1.ReasonKubeconfigNotFound, fleetv1.ReasonKubeconfigInvalid, fleetv1.ReasonUnreachable, fleetv1.ReasonUnauthorized:
		report.Connected = conditions.False(reason, "%s", message)
	default:
		report.Connected = Waiting()
	}
	return report
}

// Waiting is the Connected condition before the first report.
func Waiting() conditions.State {
	return conditions.False(fleetv1.ReasonWaitingForSyncer, "the syncer has not reported yet")
}

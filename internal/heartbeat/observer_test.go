package heartbeat

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

var (
	target = types.NamespacedName{Namespace: "default", Name: "edge"}
	noon   = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
)

// leaseAt is a Lease from a syncer whose clock is years behind the manager's.
func leaseAt(second int64, reason conditions.Reason) *coordinationv1.Lease {
	lease := &coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{
		HolderIdentity: new("pod"), LeaseDurationSeconds: new(int32(90)), RenewTime: new(metav1.NewMicroTime(time.Unix(second, 0))),
	}}
	Report{Connected: conditions.State{Reason: reason}}.writeTo(lease)
	return lease
}

func reasonAt(o *Observer, lease *coordinationv1.Lease, wasLost bool, after time.Duration) string {
	report, _ := o.Observe(target, lease, wasLost, noon.Add(after))
	return string(report.Connected.Reason)
}

func TestAHeartbeatLastsOneTermOnTheObserversClock(t *testing.T) {
	g, o := NewWithT(t), &Observer{}
	_, expiry := o.Observe(target, leaseAt(1, fleetv1.ReasonConnected), false, noon)
	g.Expect(expiry).To(Equal(noon.Add(90 * time.Second)))
	g.Expect(reasonAt(o, leaseAt(1, fleetv1.ReasonConnected), false, 89*time.Second)).To(Equal(fleetv1.ReasonConnected))
	g.Expect(reasonAt(o, leaseAt(1, fleetv1.ReasonConnected), false, 90*time.Second)).To(Equal(fleetv1.ReasonHeartbeatLost))
	g.Expect(reasonAt(o, leaseAt(2, fleetv1.ReasonUnreachable), true, time.Hour)).To(Equal(fleetv1.ReasonUnreachable))
}

func TestALostLeaseStaysLostAfterARestart(t *testing.T) {
	g, o := NewWithT(t), &Observer{}
	g.Expect(reasonAt(o, leaseAt(1, fleetv1.ReasonConnected), true, 0)).To(Equal(fleetv1.ReasonHeartbeatLost))
	g.Expect(reasonAt(o, leaseAt(2, fleetv1.ReasonConnected), true, time.Second)).To(Equal(fleetv1.ReasonConnected))
}

func TestLeasesThatSayNothing(t *testing.T) {
	g := NewWithT(t)
	released := leaseAt(1, fleetv1.ReasonConnected)
	released.Spec.HolderIdentity = nil
	g.Expect(reasonAt(&Observer{}, released, false, 0)).To(Equal(fleetv1.ReasonHeartbeatLost))
	g.Expect(reasonAt(&Observer{}, &coordinationv1.Lease{}, false, 0)).To(Equal(fleetv1.ReasonWaitingForSyncer))
	g.Expect(reasonAt(&Observer{}, leaseAt(1, "not a reason!"), false, 0)).To(Equal(fleetv1.ReasonWaitingForSyncer))
}

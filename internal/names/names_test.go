package names_test

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"

	"github.com/sluice-fleet/sluice/internal/names"
)

func TestReleasedNamesDoNotChange(t *testing.T) {
	g := NewWithT(t)
	g.Expect(names.Syncer("edge.1")).To(Equal("synctarget-edge.1"))
	g.Expect(names.Snapshot("shop", 3)).To(Equal("shop-3"))
	g.Expect(names.Delivery("demo", "member-1")).To(Equal("demo-member-1-3505abe9f9"))
	g.Expect(names.Inventory("demo", "member-1")).To(Equal("demo-member-1-3505abe9f9"))
}

func TestDeliveryNamesAreValidAndDistinct(t *testing.T) {
	NewWithT(t).Expect(names.Delivery("a-b", "c")).NotTo(Equal(names.Delivery("a", "b-c")))

	name := rapid.StringMatching(`[ab]([-.]?[ab]){0,31}`)
	rapid.Check(t, func(t *rapid.T) {
		g := NewWithT(t)
		placement, target := name.Draw(t, "placement"), name.Draw(t, "target")
		got := names.Delivery(placement, target)
		g.Expect(validation.IsDNS1123Subdomain(got)).To(BeEmpty())
		g.Expect(len(got)).To(BeNumerically("<=", 63))
		g.Expect(got).NotTo(Equal(names.Delivery(placement, target+"x")))
	})
}

func TestSnapshotIndex(t *testing.T) {
	g := NewWithT(t)
	index, ok := names.SnapshotIndex("shop", "shop-12")
	g.Expect([]any{index, ok}).To(Equal([]any{int32(12), true}))
	for _, other := range []string{"shop-1-2", "shop-01", "12", "shop"} {
		_, ok := names.SnapshotIndex("shop", other)
		g.Expect(ok).To(BeFalse(), other)
	}
}

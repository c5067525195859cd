package snapshot

import (
	"os"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/keys"
	"github.com/sluice-fleet/sluice/internal/manifest"
)

// The file is a snapshot as version 3 stores it, under this key. Every later release must open it.
func TestVersion3Opens(t *testing.T) {
	g, placementKey := NewWithT(t), keys.Key{1, 2, 3}
	chart := manifest.Chart{
		Name: "shop", Version: "1.0.0", ReleaseName: "shop", Files: map[string][]byte{"Chart.yaml": []byte("name: shop"), "logo": {0xff}},
		Values: []manifest.Values{{Fields: map[string]any{"n": int64(7)}, IsSecret: true}},
	}
	packed, err := Pack(t.Context(), manifest.MaxLimits, manifest.Bundle{DefaultNamespace: "shop", Charts: []manifest.Chart{chart}})
	g.Expect(err).NotTo(HaveOccurred())

	text, err := os.ReadFile("testdata/snapshot-v3.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	stored := &fleetv1.ResourceSnapshot{}
	g.Expect(yaml.UnmarshalStrict(text, &stored.Spec)).To(Succeed())
	g.Expect(encrypt(packed, placementKey)).To(And(HaveField("Digest", stored.Spec.Digest), HaveField("KeyID", stored.Spec.KeyID)), "unchanged content must keep its digest")

	opened, err := Open(t.Context(), nil, stored, contentKey(placementKey, stored.Spec.Digest))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(opened.Unpack()).To(HaveField("Charts", ConsistOf(chart)))
	g.Expect(Open(t.Context(), nil, stored, placementKey)).Error().To(MatchError(ContainSubstring("does not decrypt")))
}

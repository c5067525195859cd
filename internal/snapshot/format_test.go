package snapshot_test

import (
	"os"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/snapshot"
)

const (
	first = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  text: |\n    é ${HOME}\n    ---\n"
	both  = first + "---\napiVersion: v1\nkind: Service\nmetadata:\n  name: b\nspec:\n  ports: [{port: 80}]\n"
)

func read(g Gomega, text string) manifest.Bundle {
	bundle, err := manifest.Read([]manifest.File{{Origin: "app.yaml", Data: []byte(text)}}, "default")
	g.Expect(err).NotTo(HaveOccurred())
	return bundle
}

func pack(g Gomega, text string) fleetv1.ResourceSnapshotSpec {
	packed, err := snapshot.Pack(read(g, text))
	g.Expect(err).NotTo(HaveOccurred())
	return packed
}

// The file is a snapshot as version 1 stores it. Every later release must open it.
func TestVersion1Opens(t *testing.T) {
	g := NewWithT(t)
	stored, err := os.ReadFile("testdata/snapshot-v1.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	var packed fleetv1.ResourceSnapshotSpec
	g.Expect(yaml.UnmarshalStrict(stored, &packed)).To(Succeed())

	g.Expect(snapshot.Unpack(packed)).To(Equal(read(g, both)))
	g.Expect(pack(g, both).Digest).To(Equal(packed.Digest), "unchanged content must keep its digest")
}

func TestUnpackRefusesWhatItCannotTrust(t *testing.T) {
	g := NewWithT(t)
	newer, swapped := pack(g, both), pack(g, both)
	newer.FormatVersion++
	swapped.Content = pack(g, first).Content
	g.Expect(snapshot.Unpack(newer)).Error().To(MatchError(snapshot.ErrUnknownFormat))
	g.Expect(snapshot.Unpack(swapped)).Error().To(MatchError(snapshot.ErrCorrupt))
}

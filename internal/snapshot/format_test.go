package snapshot_test

import (
	"context"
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

var ctx = context.Background()

func read(g Gomega, text string) manifest.Bundle {
	bundle, err := manifest.Read(ctx, manifest.MaxLimits, []manifest.File{{Origin: "app.yaml", Data: []byte(text)}}, "default")
	g.Expect(err).NotTo(HaveOccurred())
	return bundle
}

func pack(g Gomega, text string) fleetv1.ResourceSnapshotSpec {
	packed, err := snapshot.Pack(ctx, manifest.MaxLimits, read(g, text))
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
	newer.FormatVersion = 4
	swapped.Content = pack(g, first).Content
	g.Expect(snapshot.Unpack(newer)).Error().To(MatchError(snapshot.ErrUnknownFormat))
	g.Expect(snapshot.Unpack(swapped)).Error().To(MatchError(snapshot.ErrCorrupt))
}

// Format 1 keeps a list's order, where kustomize puts a patch's items first.
func TestEachVersionKeepsTheMeaningOfItsPatches(t *testing.T) {
	for file, want := range map[string]string{
		"testdata/snapshot-v1-overrides.yaml": `[{"name":"a"},{"image":"x","name":"b"}]`,
		"testdata/snapshot-v2.yaml":           `[{"image":"x","name":"b"},{"name":"a"}]`,
	} {
		g := NewWithT(t)
		stored, err := os.ReadFile(file)
		g.Expect(err).NotTo(HaveOccurred())
		var packed fleetv1.ResourceSnapshotSpec
		g.Expect(yaml.UnmarshalStrict(stored, &packed)).To(Succeed())
		bundle, err := snapshot.Render(ctx, packed, fleetv1.DeliveryContent{Overrides: []int32{0}})
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(bundle.Objects[0].MarshalJSON()).To(ContainSubstring(want))
		g.Expect(bundle.Ignored).To(HaveLen(int(packed.FormatVersion) - 1))
	}
}

func TestAnUnchangedPlacementKeepsFormat1WhileThatGivesTheSameObjects(t *testing.T) {
	const pod = "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a}, {name: b}]}}"
	for container, want := range map[string]int32{"a": 1, "b": 2} {
		g := NewWithT(t)
		overrides := []fleetv1.Override{{Patches: []fleetv1.Patch{{Target: &fleetv1.PatchTarget{}, Patch: "spec: {containers: [{image: x, name: " + container + "}]}"}}}}
		in := snapshot.Input{
			Placement: &fleetv1.Placement{Spec: fleetv1.PlacementSpec{DefaultNamespace: "default", Overrides: overrides}},
			Files:     []manifest.File{{Data: []byte(pod)}}, Targets: []*fleetv1.SyncTarget{{}},
		}
		g.Expect(snapshot.Build(ctx, manifest.MaxLimits, in)).To(HaveField("FormatVersion", int32(2)))

		bundle := read(g, pod)
		bundle.Overrides, bundle.HasV1Patches = overrides, true
		old, err := snapshot.Pack(ctx, manifest.MaxLimits, bundle)
		g.Expect(err).NotTo(HaveOccurred())
		in.Newest = &fleetv1.ResourceSnapshot{Spec: old}
		g.Expect(snapshot.Build(ctx, manifest.MaxLimits, in)).To(HaveField("FormatVersion", want))
	}
}

package bundles_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/names"
	. "github.com/sluice-fleet/sluice/test/harness"
)

const maxPasses = 5

func plainText(file string) string {
	GinkgoHelper()
	data, err := os.ReadFile(file)
	Expect(err).NotTo(HaveOccurred())
	if unzipped, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		data, err = io.ReadAll(unzipped)
		Expect(err).NotTo(HaveOccurred())
	}
	return string(data)
}

// Each side gets a new cluster. Sluice's time runs from creating the run, so it includes reading
// the manifests and taking the snapshot, to the Delivery's Applied.
var _ = Describe("Against kubectl apply --server-side", Label("benchmark"), func() {
	for _, file := range files() {
		It(filepath.Base(file)+" reaches a member, in bounded memory", func() {
			text, theirs := plainText(file), StartCluster("kubectl")
			began, passes := time.Now(), 0
			Eventually(func() error {
				passes++
				_, err := theirs.Kubectl(ctx, text, "apply", "--server-side", "--filename", "-")
				if err != nil && passes == maxPasses {
					return StopTrying("kubectl cannot apply it").Wrap(err)
				}
				return err
			}, "5m", "1ms").Should(Succeed())
			kubectl := time.Since(began)
			Expect(theirs.Stop()).To(Succeed())

			hub := prepare(file, StartCluster("sluice").Config)
			idle := syncerMiB(hub, "VmRSS")
			began = time.Now()
			start(hub, "first")
			Eventually(Live[fleetv1.Delivery](hub, names.Delivery("app", "member")), "5m").Should(
				HaveCondition(fleetv1.DeliveryConditionApplied, "True", fleetv1.ReasonApplied))
			sluice, peak := time.Since(began), syncerMiB(hub, "VmHWM")
			// The rest is the program, which the pods on a node share.
			private := peak - syncerMiB(hub, "RssFile")

			fmt.Printf("\n%s: kubectl %.2f s (passes: %d), Sluice %.2f s; the syncer's RSS was %d MiB before, and %d MiB at most, of which %d MiB its own\n",
				filepath.Base(file), kubectl.Seconds(), passes, sluice.Seconds(), idle, peak, private)
			Expect(peak).To(BeNumerically("<", maxSyncerMiB))
		})
	}
})

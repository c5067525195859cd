package syncer_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/manifest"
	applying "github.com/sluice-fleet/sluice/internal/syncer/apply"
)

var _ = Describe("Calls for one owner", func() {
	It("wait for each other, so that releases at the same time leave exactly one of them", func() {
		var group errgroup.Group
		for i := range 8 {
			bundle, err := manifest.Read([]manifest.File{{Data: []byte(configMap(fmt.Sprint("release-", i), "x"))}}, ns.Name)
			Expect(err).NotTo(HaveOccurred())
			group.Go(func() error {
				return cluster.Apply(ctx, shop, applying.Release{Bundle: bundle, Adoption: fleetv1.AdoptionPolicyNever, Attempt: fmt.Sprint(i)})
			})
			group.Go(func() error {
				_, err := cluster.Health(ctx, shop)
				return err
			})
		}
		Expect(group.Wait()).To(Succeed())
		Expect(ns.Kubectl(ctx, "get", "configmaps", "-o=name")).To(MatchRegexp(`^configmap/release-\d\n$`))
	})
})

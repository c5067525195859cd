package syncer_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
)

var _ = Describe("Calls for one owner", func() {
	It("wait for each other, so that releases at the same time leave exactly one of them", func() {
		var group errgroup.Group
		for i := range 8 {
			request := requestFor(shop, configMap(fmt.Sprint("release-", i), "x"))
			group.Go(func() error {
				_, err := cluster.Apply(ctx, request)
				return err
			})
			group.Go(func() error {
				_, err := cluster.Health(ctx, request)
				return err
			})
		}
		Expect(group.Wait()).To(Succeed())
		Expect(ns.Kubectl(ctx, "get", "configmaps", "-o=name")).To(MatchRegexp(`^configmap/release-\d\n$`))
	})
})

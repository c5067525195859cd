package syncer_test

import (
	"fmt"
	"net/http"
	"path"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

var _ = Describe("A release that changes one object", func() {
	version := func(n int) []string {
		return []string{configMap("changed", fmt.Sprint("v", n)), configMap("same", "one"), configMap("other", "one")}
	}
	// readsFor sends a request, and returns the names of the objects that it has read.
	readsFor := func(policy fleetv1.DriftPolicy, documents ...string) (names []string) {
		GinkgoHelper()
		var mutex sync.Mutex
		refuse := spy.refuse.Load()
		spy.refuse.Store(new(func(r *http.Request) bool {
			mutex.Lock()
			defer mutex.Unlock()
			if folder, name := path.Split(r.URL.Path); r.Method == http.MethodGet && folder == "/api/v1/namespaces/"+ns.Name+"/configmaps/" {
				names = append(names, name)
			}
			return refuse != nil && (*refuse)(r)
		}))
		defer spy.refuse.Store(refuse)
		request := requestFor(shop, documents...)
		request.Delivery.Spec.DriftPolicy = policy
		Expect(send(ctx, request)).To(Succeed())
		return names
	}
	all := ConsistOf("changed", "same", "other")
	edit := func() { ns.Patch(ctx, &corev1.ConfigMap{ObjectMeta: ns.Meta("same")}, `{"data":{"value":"edited"}}`) }
	last := 0
	next := func() []string {
		last++
		return readsFor(fleetv1.DriftPolicyReport, version(last)...)
	}

	BeforeEach(func() {
		// Until the watch has begun, it reads them all.
		Eventually(next).Should(ConsistOf("changed"))
	})

	It("reads only that one, and what a watch shows to be edited", func() {
		awaitEvent(edit)
		Expect(next()).To(ConsistOf("changed", "same"))
		Expect(valueOf("same")).To(Equal("one"))
	})

	It("reads all for the same content again, and where no drift would be reported", func() {
		spy.watchesStalled.Store(true)
		edit()
		Expect(readsFor(fleetv1.DriftPolicyReport, version(last)...)).To(all)
		Expect(valueOf("same")).To(Equal("one"))
		Expect(readsFor(fleetv1.DriftPolicyIgnore, version(0)...)).To(all)
	})

	It("reads all if someone else has written the inventory", func() {
		ns.Patch(ctx, storedInventory(), `{"metadata":{"labels":{"restored":"true"}}}`)
		Expect(next()).To(all)
	})

	It("reads all once the watch has ended", func() {
		spy.refuse.Store(new(func(r *http.Request) bool { return r.URL.Query().Has("labelSelector") }))
		Expect(server.RestartAPIServer()).To(Succeed())
		edit()
		Expect(next()).To(all)
		Expect(valueOf("same")).To(Equal("one"))
	})
})

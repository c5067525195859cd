package bundles_test

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"sync/atomic"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/names"
	. "github.com/sluice-fleet/sluice/test/harness"
)

// meter stands between a syncer and its member, and counts requests. A dry run is a write.
type meter struct {
	config          *rest.Config
	writes, watches atomic.Int32
}

func newMeter(member *rest.Config) *meter {
	GinkgoHelper()
	address, err := url.Parse(member.Host)
	Expect(err).NotTo(HaveOccurred())
	proxy := httputil.NewSingleHostReverseProxy(address)
	proxy.ErrorLog = log.New(io.Discard, "", 0) // Every watch ends in an error.
	proxy.Transport, err = rest.TransportFor(member)
	Expect(err).NotTo(HaveOccurred())

	m := &meter{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Method != http.MethodGet {
			m.writes.Add(1)
		} else if request.URL.Query().Has("watch") {
			m.watches.Add(1)
		}
		request.Header.Del("Authorization")
		proxy.ServeHTTP(w, request)
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	DeferCleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	m.config = &rest.Config{Host: server.URL, BearerToken: "unused"}
	m.config.CAData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return m
}

var _ = Describe("A bundle", func() {
	for _, file := range files() {
		It(filepath.Base(file)+" rolls out in one run, and is then left alone", func() {
			member := newMeter(box.Members[0].Config)
			hub := prepare(file, member.config)
			rollOut := func(run string) {
				GinkgoHelper()
				start(hub, run)
				Eventually(Live[fleetv1.UpdateRun](hub, run), "3m", "100ms").Should(HaveField("Status.Phase", BeElementOf(fleetv1.RunSucceeded, fleetv1.RunFailed)))
				Expect(Get[fleetv1.UpdateRun](hub, run).Status).To(HaveField("Phase", fleetv1.RunSucceeded))
				Expect(Get[fleetv1.Delivery](hub, names.Delivery("app", "member"))).To(
					HaveCondition(fleetv1.DeliveryConditionDrifted, "False", fleetv1.ReasonNoDrift))
			}
			rollOut("first")
			writes, watches := member.writes.Load(), member.watches.Load()
			Expect(writes).To(BeNumerically(">=", Get[fleetv1.ResourceSnapshot](hub, "app-1").Spec.ObjectCount))

			rollOut("second")
			Consistently(member.writes.Load, "3s").Should(Equal(writes), "in a second run, or while idle")
			Expect(syncerMiB(hub, "VmHWM")).To(BeNumerically("<", maxSyncerMiB))

			Expect(box.Pods.Signal(hub.Key(names.Syncer("member")), syscall.SIGTERM)).To(Succeed())
			Eventually(member.watches.Load).Should(BeNumerically(">=", 2*watches))
			rollOut("third")
			Expect(member.writes.Load()).To(Equal(writes), "after a restart")
		})
	}
})

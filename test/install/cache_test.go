package install_test

import (
	"context"
	"flag"
	"maps"
	"net/http"
	"path"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/sluice-fleet/sluice/internal/manager"
)

// scope is how much of a resource a watch asks for.
type scope string

const (
	everything scope = "everything"
	namesOnly  scope = "metadata"
	ownOnly    scope = "its own"
)

// watchRecorder notes the scope of each watch that passes through it.
type watchRecorder struct {
	next http.RoundTripper
	seen *sync.Map
}

func (w watchRecorder) RoundTrip(request *http.Request) (*http.Response, error) {
	if query := request.URL.Query(); query.Has("watch") {
		asked := everything
		if strings.Contains(query.Get("labelSelector"), "app.kubernetes.io/managed-by=sluice") {
			asked = ownOnly
		} else if strings.Contains(request.Header.Get("Accept"), "PartialObjectMetadata") {
			asked = namesOnly
		}
		w.seen.Store(path.Base(request.URL.Path)+": "+string(asked), nil)
	}
	return w.next.RoundTrip(request)
}

var _ = It("watches nobody else's workloads or rights, and the content of no Secret or ConfigMap", func() {
	var options manager.Options
	flags := flag.NewFlagSet("manager", flag.ContinueOnError)
	options.BindFlags(flags)
	Expect(flags.Parse([]string{"--syncer-image=sluice"})).To(Succeed())
	var seen sync.Map
	config := rest.CopyConfig(hub.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return watchRecorder{next, &seen} })

	running, stop := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func() {
		ended <- manager.Run(running, config, options, manager.Dependencies{Registry: prometheus.NewRegistry(), Clock: clock.RealClock{}})
	}()
	DeferCleanup(func() {
		stop()
		Eventually(ended).Should(Receive(Succeed()))
	})

	watches := func() map[any]any { return maps.Collect(seen.Range) }
	for resource, wanted := range map[string]scope{
		"deployments": ownOnly, "jobs": ownOnly, "serviceaccounts": ownOnly, "roles": ownOnly, "rolebindings": ownOnly, "leases": ownOnly,
		"secrets": namesOnly, "configmaps": namesOnly,
	} {
		Eventually(watches).Should(HaveKey(resource + ": " + string(wanted)))
		Expect(watches()).NotTo(HaveKey(resource + ": " + string(everything)))
	}
})

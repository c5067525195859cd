package syncer_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/syncer"
	applying "github.com/sluice-fleet/sluice/internal/syncer/apply"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
	"github.com/sluice-fleet/sluice/test/controlplane"
	. "github.com/sluice-fleet/sluice/test/harness"
)

// These specs drive a Cluster, and so packages apply, monitor, livecache and inventory together.
func TestCluster(t *testing.T) { RunSuite(t, "Cluster") }

var (
	server  *controlplane.Cluster
	ns      Namespace
	cluster *syncer.Cluster
	shop    member.Owner
	spy     *traffic
	ctx     = context.Background()

	// run and rules go into each release. applied are shop's bundles so far, newest first.
	run     string
	rules   []fleetv1.HealthRule
	applied []manifest.Bundle
)

var _ = BeforeSuite(func() { server = StartCluster("member") })

var _ = BeforeEach(func() {
	ns = NewNamespace(ctx, server)
	shop = member.Owner{Namespace: ns.Name, Name: "shop"}
	applied, run, rules = nil, "first", nil
	connect()
})

// traffic records, and can delay, what a Cluster sends.
type traffic struct {
	next                   http.RoundTripper
	reads, writes, changes atomic.Int32
	// watchesStalled makes watches hang, as if they lagged.
	watchesStalled atomic.Bool
	// beforeWrite is called once, just before the next request with this method.
	beforeWrite sync.Map
	// watched has the URL of each watch.
	watched sync.Map
}

func (t *traffic) RoundTrip(request *http.Request) (*http.Response, error) {
	switch {
	case request.Method != http.MethodGet:
		t.writes.Add(1)
		if interfere, found := t.beforeWrite.LoadAndDelete(request.Method); found {
			interfere.(func())()
		}
	case !request.URL.Query().Has("watch"):
		t.reads.Add(1)
	default:
		t.watched.Store(request.URL.Path, request.URL.Query().Get("labelSelector"))
		response, err := t.next.RoundTrip(request)
		if err == nil {
			response.Body = lagging{response.Body, t, request.Context().Done()}
		}
		return response, err
	}
	return t.next.RoundTrip(request)
}

type lagging struct {
	io.ReadCloser

	traffic *traffic
	done    <-chan struct{}
}

func (l lagging) Read(buffer []byte) (int, error) {
	n, err := l.ReadCloser.Read(buffer)
	if l.traffic.watchesStalled.Load() {
		<-l.done
	}
	return n, err
}

// connect makes a new Cluster, as a restarted syncer would.
func connect() { connectAs("edge") }

func connectAs(target string) {
	GinkgoHelper()
	t := &traffic{}
	config := rest.CopyConfig(server.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		t.next = next
		return t
	})
	client, err := member.NewClient(config)
	Expect(err).NotTo(HaveOccurred())
	c := syncer.NewCluster(ctx, target, client, func(member.Owner) { t.changes.Add(1) })
	DeferCleanup(c.Close)
	cluster, spy = c, t
}

func applyAs(owner member.Owner, adoption fleetv1.AdoptionPolicy, documents ...string) error {
	GinkgoHelper()
	text := strings.ReplaceAll(strings.Join(documents, "\n---\n"), "UNIQUE", ns.Name)
	bundle, err := manifest.Read([]manifest.File{{Data: []byte(text)}}, ns.Name)
	Expect(err).NotTo(HaveOccurred())
	bundle.HealthRules = rules
	if owner == shop {
		applied = slices.Insert(applied, 0, bundle)
	}
	return cluster.Apply(ctx, owner, applying.Release{Bundle: bundle, Adoption: adoption, Attempt: run})
}

func apply(documents ...string) error {
	return applyAs(shop, fleetv1.AdoptionPolicyNever, documents...)
}

func health() (conditions.State, error) {
	result, err := cluster.Health(ctx, shop)
	return result.State, err
}

func checkDrift(correct bool) (conditions.State, error) {
	return cluster.Drift(ctx, shop, correct, func(yield func(manifest.Bundle, error) bool) {
		for _, bundle := range applied {
			if !yield(bundle, nil) {
				return
			}
		}
	})
}

func correctDrift() (conditions.State, error) { return checkDrift(true) }

func reportDrift() (conditions.State, error) { return checkDrift(false) }

// awaitEvent makes a change, and returns once the watches have shown it.
func awaitEvent(change func()) {
	GinkgoHelper()
	change()
	Eventually(func() (bool, error) { return cluster.CaughtUp(ctx, shop) }).Should(BeTrue())
}

// kubectlApply applies documents as someone other than Sluice.
func kubectlApply(document string) {
	GinkgoHelper()
	Expect(server.Kubectl(ctx, "---\n"+strings.ReplaceAll(document, "UNIQUE", ns.Name), "--namespace", ns.Name, "apply", "-f", "-")).Error().NotTo(HaveOccurred())
}

func with(annotation, document string) string {
	return strings.Replace(document, "metadata: {", "metadata: {annotations: {"+annotation+"}, ", 1)
}

func configMap(name, value string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {value: %s}}", name, value)
}

func valueOf(name string) string { return Get[corev1.ConfigMap](ns, name).Data["value"] }

func hasConfigMap(name string) (bool, error) {
	return ns.Exists(&corev1.ConfigMap{ObjectMeta: ns.Meta(name)})()
}

func reasonOf(err error) string {
	problem, _ := conditions.FromProblem(err)
	return string(problem.Reason)
}

func beProblem(reason string) types.GomegaMatcher { return WithTransform(reasonOf, Equal(reason)) }

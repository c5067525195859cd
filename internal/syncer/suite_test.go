package syncer_test

import (
	"context"
	"errors"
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
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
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

	// These go into each release.
	run     types.UID
	rules   []fleetv1.HealthRule
	ignored []fleetv1.IgnoreRule
	// ignoresHooks makes it like a snapshot from before format 3.
	ignoresHooks bool
	// snapshots are the texts released so far, and requests each owner's last.
	snapshots []string
	requests  map[member.Owner]syncer.Request
)

var _ = BeforeSuite(func() { server = StartCluster("member") })

var _ = BeforeEach(func() {
	ns = NewNamespace(ctx, server)
	shop = member.Owner{Namespace: ns.Name, Name: "shop"}
	run, rules, ignored, snapshots, requests = "first", nil, nil, nil, map[member.Owner]syncer.Request{}
	ignoresHooks = false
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
	// refuse picks the requests to fail, as a network would.
	refuse atomic.Pointer[func(*http.Request) bool]
	// watched has the URL of each watch.
	watched sync.Map
}

func (t *traffic) RoundTrip(request *http.Request) (*http.Response, error) {
	if refuse := t.refuse.Load(); refuse != nil && (*refuse)(request) {
		return nil, errors.New("the test refuses this request")
	}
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

// requestFor stands in for the hub: it returns what a Delivery of documents would ask, after the owner's last.
func requestFor(owner member.Owner, documents ...string) syncer.Request {
	text := strings.ReplaceAll(strings.Join(documents, "\n---\n"), "UNIQUE", ns.Name)
	if !slices.Contains(snapshots, text) {
		snapshots = append(snapshots, text)
	}
	delivery := &fleetv1.Delivery{ObjectMeta: metav1.ObjectMeta{Namespace: owner.Namespace, UID: run, Generation: 1}}
	delivery.Spec.PlacementName, delivery.Spec.RunUID = owner.Name, run
	delivery.Spec.ResourceSnapshotIndex = int32(slices.Index(snapshots, text) + 1)
	if last := requests[owner]; last.IsApplied {
		delivery.Spec.LastHealthy = &last.Delivery.Spec.DeliveryContent
	} else if last.Delivery != nil {
		delivery.Spec.LastHealthy = last.Delivery.Spec.LastHealthy
	}
	texts, namespace, rules, ignored, ignoresHooks := snapshots, ns.Name, rules, ignored, ignoresHooks
	return syncer.Request{Delivery: delivery, Render: func(ctx context.Context, content fleetv1.DeliveryContent) (manifest.Bundle, error) {
		bundle, err := manifest.Read(ctx, manifest.MaxLimits, []manifest.File{{Data: []byte(texts[content.ResourceSnapshotIndex-1])}}, namespace)
		if err != nil {
			return bundle, err
		}
		bundle.HealthRules, bundle.IgnoreFields, bundle.IgnoresHooks = rules, ignored, ignoresHooks
		return bundle.Render(ctx, content)
	}}
}

func send(ctx context.Context, request syncer.Request) error {
	_, err := cluster.Apply(ctx, request)
	request.IsApplied = err == nil || errors.Is(err, applying.ErrPrune)
	requests[member.Owner{Namespace: request.Delivery.Namespace, Name: request.Delivery.Spec.PlacementName}] = request
	return err
}

func applyAs(owner member.Owner, adoption fleetv1.AdoptionPolicy, documents ...string) error {
	request := requestFor(owner, documents...)
	request.Delivery.Spec.AdoptionPolicy = adoption
	return send(ctx, request)
}

func apply(documents ...string) error {
	return applyAs(shop, fleetv1.AdoptionPolicyNever, documents...)
}

func adopt(documents ...string) error {
	return applyAs(shop, fleetv1.AdoptionPolicyAlways, documents...)
}

func rollBack(documents ...string) error {
	request := requestFor(shop, documents...)
	request.Delivery.Spec.Rollback = true
	return send(ctx, request)
}

func health() (conditions.State, error) {
	result, err := cluster.Health(ctx, requests[shop])
	return result.State, err
}

func driftUnder(policy fleetv1.DriftPolicy) (syncer.Drift, error) {
	requests[shop].Delivery.Spec.DriftPolicy = policy
	return cluster.Drift(ctx, requests[shop])
}

func correctDrift() (conditions.State, error) {
	drift, err := driftUnder(fleetv1.DriftPolicyCorrect)
	return drift.State, err
}

func reportDrift() (conditions.State, error) {
	drift, err := driftUnder(fleetv1.DriftPolicyReport)
	return drift.State, err
}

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

var lastNodePort = 30000

// nodePort returns a port that no other spec has.
func nodePort() int {
	lastNodePort++
	return lastNodePort
}

func onNodePort(name string, port int) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {type: NodePort, ports: [{port: 80, nodePort: %d}]}}", name, port)
}

// clashingServices each pass a dry run, and so fail a release after its ConfigMaps and before its workloads.
func clashingServices() string {
	port := nodePort()
	return onNodePort("first", port) + "\n---\n" + onNodePort("second", port)
}

func valueOf(name string) string { return Get[corev1.ConfigMap](ns, name).Data["value"] }

func hasConfigMap(name string) (bool, error) {
	return ns.Exists(&corev1.ConfigMap{ObjectMeta: ns.Meta(name)})()
}

func reasonOf(err error) string {
	problem, _ := conditions.FromProblem(err)
	return string(problem.Reason)
}

func beProblem(reason string) OmegaMatcher { return WithTransform(reasonOf, Equal(reason)) }

package member_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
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
	"github.com/sluice-fleet/sluice/internal/syncer/member"
	"github.com/sluice-fleet/sluice/test/controlplane"
	. "github.com/sluice-fleet/sluice/test/harness"
)

func TestMember(t *testing.T) { RunSuite(t, "Member") }

var (
	server  *controlplane.Cluster
	ns      Namespace
	cluster *member.Cluster
	shop    member.Owner
	spy     *traffic
	ctx     = context.Background()
)

var _ = BeforeSuite(func() { server = StartCluster("member") })

var _ = BeforeEach(func() {
	ns = NewNamespace(ctx, server)
	shop = member.Owner{Namespace: ns.Name, Name: "shop"}
	connect()
})

// traffic watches, and can hold up, what a Cluster sends.
type traffic struct {
	next                   http.RoundTripper
	reads, writes, changes atomic.Int32
	// deaf makes watches hang, as if they lagged.
	deaf atomic.Bool
}

func (t *traffic) RoundTrip(request *http.Request) (*http.Response, error) {
	switch {
	case request.Method != http.MethodGet:
		t.writes.Add(1)
	case !request.URL.Query().Has("watch"):
		t.reads.Add(1)
	default:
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
	if l.traffic.deaf.Load() {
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
	c, err := member.NewCluster(ctx, target, config, func(member.Owner) { t.changes.Add(1) })
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(c.Close)
	cluster, spy = c, t
}

func applyAs(owner member.Owner, adoption fleetv1.AdoptionPolicy, documents ...string) error {
	GinkgoHelper()
	text := strings.ReplaceAll(strings.Join(documents, "\n---\n"), "UNIQUE", ns.Name)
	bundle, err := manifest.Read([]manifest.File{{Data: []byte(text)}}, ns.Name)
	Expect(err).NotTo(HaveOccurred())
	return cluster.Apply(ctx, owner, bundle, adoption)
}

func apply(documents ...string) error {
	return applyAs(shop, fleetv1.AdoptionPolicyNever, documents...)
}

func health() (conditions.State, error) { return cluster.Health(ctx, shop) }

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

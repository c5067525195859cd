//go:build sources

package sources_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/yaml"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/address"
	"github.com/sluice-fleet/sluice/internal/child"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/internal/source/fetch"
	"github.com/sluice-fleet/sluice/internal/source/remote"
	"github.com/sluice-fleet/sluice/test/controlplane"
	. "github.com/sluice-fleet/sluice/test/harness"
	"github.com/sluice-fleet/sluice/test/servers"
)

// expectRefusal checks that the Placement and a started run both name a cause, and that no cluster is touched.
func expectRefusal(reason string, parts ...string) {
	GinkgoHelper()
	Eventually(Live[fleetv1.Placement](hub, app)).Should(HaveCondition(fleetv1.PlacementConditionSourcesReady, "False", reason, parts...))
	if runs == 0 {
		newRun(true)
	}
	Eventually(Live[fleetv1.UpdateRun](hub, lastRun())).Should(HaveCondition(fleetv1.StagedUpdateRunConditionInitialized, "False", reason, parts...))
	Expect(hub.Exists(&fleetv1.Delivery{ObjectMeta: hub.Meta(names.Delivery(app, "member-1"))})()).To(BeFalse())
}

func expectMended() {
	GinkgoHelper()
	Eventually(Live[fleetv1.Placement](hub, app)).Should(HaveCondition(fleetv1.PlacementConditionSourcesReady, "True", fleetv1.ReasonFetched))
	expectSuccess()
}

func bomb() []byte {
	var packed bytes.Buffer
	zipped := must(gzip.NewWriterLevel(&packed, gzip.BestSpeed))
	const size = 200 << 20
	Expect(tar.NewWriter(zipped).WriteHeader(&tar.Header{Name: "shop/zeros.yaml", Size: size})).To(Succeed())
	for range size >> 20 {
		must(zipped.Write(make([]byte, 1<<20)))
	}
	Expect(zipped.Close()).To(Succeed())
	return packed.Bytes()
}

var _ = Describe("A bad source names its cause, and clears when it is mended", func() {
	app1 := servers.Files{"app/web.yaml": web("web:1")}

	It("credentials over HTTPS", func() {
		server := serve(newGit(app1), true)
		good := server.Credentials()
		place("sources: [{git: {url: %q, secretRef: {name: %s-git}}}]", server.URL, app)
		expectRefusal(fleetv1.ReasonSourceNotFound, "Secret "+app+"-git does not exist")
		putSecret("git", map[string]string{"user": "x"})
		expectRefusal(fleetv1.ReasonSourceUnauthorized, "has none of username")
		putSecret("git", map[string]string{"username": good["username"], "password": good["password"]})
		expectRefusal(fleetv1.ReasonSourceUnreachable, "certificate is not trusted", "ca.crt")
		putSecret("git", map[string]string{"username": good["username"], "password": "wrong", "ca.crt": good["ca.crt"]})
		expectRefusal(fleetv1.ReasonSourceUnauthorized, "401", "check the credentials")
		putSecret("git", map[string]string{"username": good["username"] + "\n", "password": good["password"] + "\r\n", "ca.crt": good["ca.crt"]})
		expectMended()
	})

	It("keys over SSH", func() {
		git := newGit(app1)
		server, other := must(git.ServeSSH(ctx)), must(git.ServeSSH(ctx))
		DeferCleanup(server.Close)
		DeferCleanup(other.Close)
		otherHostKey := strings.Replace(other.KnownHosts, strings.Fields(other.KnownHosts)[0], strings.Fields(server.KnownHosts)[0], 1)
		place("sources: [{git: {url: %q, secretRef: {name: %s}}}]", server.URL, putSecret("git", map[string]string{"identity": server.Identity, "known_hosts": otherHostKey}))
		expectRefusal(fleetv1.ReasonUnknownHostKey, "ssh-ed25519 host key SHA256:")
		putSecret("git", map[string]string{"identity": other.Identity, "known_hosts": server.KnownHosts})
		expectRefusal(fleetv1.ReasonSourceUnauthorized, "does not accept the Secret's identity")
		putSecret("git", map[string]string{"identity": strings.ReplaceAll(server.Identity, "\n", "\r\n"), "known_hosts": "# comment\r\n" + server.KnownHosts + "\r\n"})
		expectMended()
	})

	It("a ref, a path and an empty folder", func() {
		git := newGit(servers.Files{"README.md": "text"})
		place("sources: [{git: {url: %q, ref: stable, path: app, interval: 1s}}]", serve(git, false).URL)
		expectRefusal(fleetv1.ReasonSourceNotFound, "no branch or tag stable")
		must(git.Run(ctx, "switch", "--create", "stable"))
		expectRefusal(fleetv1.ReasonSourceNotFound, `the source has no "app"`)
		must(git.Commit(ctx, servers.Files{"app/.gitkeep": ""}))
		expectRefusal(fleetv1.ReasonInvalidSource, `"app" has no manifests`)
		Expect(os.Symlink("../../outside.yaml", filepath.Join(git.Dir, "app", "web.yaml"))).To(Succeed())
		must(git.Commit(ctx, nil))
		expectRefusal(fleetv1.ReasonInvalidSource, "web.yaml", "leaves the source")
		must(git.Run(ctx, "rm", "app/web.yaml"))
		must(git.Run(ctx, "tag", "stable"))
		must(git.Commit(ctx, app1))
		expectRefusal(fleetv1.ReasonInvalidSource, "both a branch and a tag")
		must(git.Run(ctx, "tag", "--delete", "stable"))
		expectMended()
	})

	It("a chart's version, its dependencies and its archive", func() {
		helm, folder := newHelm(), GinkgoT().TempDir()
		Expect(helm.Publish(ctx, shop("web:1"), "1.0.0", folder)).To(Succeed())
		server := servers.ServeFolder(folder, false)
		DeferCleanup(server.Close)
		place("sources: [{chart: {repository: %q, name: shop, version: 2.x, interval: 1s}}]", server.URL)
		expectRefusal(fleetv1.ReasonSourceNotFound, "no version 2.x; its highest is 1.0.0")

		offer := func(name, digest string, archive []byte) {
			index := fmt.Sprintf("entries: {shop: [{version: 2.0.0, urls: [%s], digest: %q}]}", name, digest)
			Expect(servers.Files{name: string(archive)}.WriteTo(folder)).To(Succeed())
			Expect(servers.Files{"index.yaml": index}.WriteTo(folder)).To(Succeed())
		}
		offer("bomb.archive", "", bomb())
		expectRefusal(fleetv1.ReasonInvalidSource, "decompressed chart is larger than the maximum")
		offer("swapped.archive", strings.Repeat("0", 64), shop("web:1").Under("shop").Archive())
		expectRefusal(fleetv1.ReasonInvalidSource, "does not have the digest")
		lacking := shop("web:1")
		maps.DeleteFunc(lacking, func(name, _ string) bool { return strings.HasPrefix(name, "charts/") })
		offer("lacking.archive", "", lacking.Under("shop").Archive())
		expectRefusal(fleetv1.ReasonInvalidSource, "needs cache", "helm dependency build")
		Expect(helm.Publish(ctx, shop("web:2"), "2.0.1", folder)).To(Succeed())
		expectMended()
	})

	It("a registry's credentials, tag and archive", func() {
		registry := startRegistry(true)
		place("sources: [{oci: {url: 'oci://%s/addons', interval: 1s, secretRef: {name: %s}}}]", registry.Host, putSecret("pull", map[string]string{"ca.crt": registry.Credentials["ca.crt"]}))
		expectRefusal(fleetv1.ReasonSourceUnauthorized, "give credentials in secretRef")
		putSecret("pull", registry.Credentials)
		expectRefusal(fleetv1.ReasonSourceNotFound, "no tag latest")
		must(registry.PushArtifact(ctx, "addons", "latest", bomb()))
		expectRefusal(fleetv1.ReasonInvalidSource, "unpacks to over 128 MiB")
		must(registry.PushArtifact(ctx, "addons", "latest", app1.Archive()))
		expectMended()
	})

	It("a server that answers 429, which is left alone for as long as it asks", func() {
		server := serve(newGit(app1), false)
		var asked sync.Map
		server.AnswerWith(func(w http.ResponseWriter, _ *http.Request) {
			asked.LoadOrStore("first", time.Now())
			w.Header().Set("Retry-After", "4")
			w.WriteHeader(http.StatusTooManyRequests)
		})
		place("sources: [{git: {url: %q, interval: 1s}}]", server.URL)
		expectRefusal(fleetv1.ReasonSourceRateLimited, "429")
		server.AnswerWith(nil)
		refused := server.Requests.Load()
		Eventually(server.Requests.Load).Should(BeNumerically(">", refused))
		first, _ := asked.Load("first")
		Expect(time.Since(first.(time.Time))).To(BeNumerically(">=", 4*time.Second))
		expectMended()
	})
})

var _ = Describe("A server", func() {
	// hanging returns one that answers nothing.
	hanging := func() *servers.HTTP {
		done := make(chan struct{})
		server := servers.Serve(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-done }), false)
		DeferCleanup(server.Close)
		DeferCleanup(func() { close(done) })
		return server
	}
	// fetchOnce uses a Fetcher in this process, whose policy and deadlines a spec can choose.
	fetchOnce := func(policy address.Policy, source string) error {
		placement := &fleetv1.Placement{ObjectMeta: hub.Meta(app)}
		Expect(yaml.UnmarshalStrict([]byte("sources: [{"+source+"}]"), &placement.Spec)).To(Succeed())
		children := &child.Pool{Program: filepath.Join(controlplane.Root(), "bin", "manager")}
		_, err := fetch.New(box.Hub.Client, children, policy, clock.RealClock{}).Fetch(ctx, placement, fetch.Options{})
		return err
	}
	beProblem := func(reason string, parts ...string) types.GomegaMatcher {
		return And(HaveField("Reason", conditions.Reason(reason)), HaveField("Message", contain(parts...)))
	}
	insecure := address.Policy{AllowInsecure: true}

	It("that hangs delays no other Placement", func() {
		server := hanging()
		for i := range 20 {
			name := fmt.Sprint(app, "-stuck-", i)
			placeAs(name, fmt.Sprintf("sources: [{git: {url: '%s/%d'}}]", server.URL, i))
			hub.Create(ctx, &fleetv1.UpdateRun{ObjectMeta: hub.Meta(name), Spec: fleetv1.UpdateRunSpec{PlacementName: name}})
		}
		Eventually(server.Requests.Load).Should(BeNumerically(">=", 4))
		place("sources: [{git: {url: %q}}]", serve(newGit(servers.Files{"web.yaml": web("web:1")}), false).URL)
		ship()
		Expect(Get[fleetv1.UpdateRun](hub, app+"-stuck-0").Status.Phase).To(BeEmpty(), "it should still be waiting for the server")
	})

	It("that hangs is given up on", func() {
		DeferCleanup(func(timeout time.Duration) { remote.ListTask.Timeout = timeout }, remote.ListTask.Timeout)
		remote.ListTask.Timeout = time.Second
		Expect(fetchOnce(insecure, "git: {url: '"+hanging().URL+"'}")).To(beProblem(fleetv1.ReasonSourceUnreachable, "asking the server did not end in time"))
	})

	It("that sends without end is cut off", func() {
		server := servers.Serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			for chunk, err := make([]byte, 1<<20), error(nil); err == nil; {
				_, err = w.Write(chunk)
			}
		}), false)
		DeferCleanup(server.Close)
		Expect(fetchOnce(insecure, "chart: {name: shop, repository: '"+server.URL+"'}")).To(beProblem(fleetv1.ReasonInvalidSource, "over the limit of 64 MiB"))
	})

	It("is not quoted, and does not pass the credentials on", func() {
		var leaked atomic.Bool
		elsewhere := servers.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			leaked.CompareAndSwap(false, r.Header.Get("Authorization") != "")
			must(io.WriteString(w, "private-page"))
		}), false)
		server := servers.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, elsewhere.URL+r.URL.RequestURI(), http.StatusFound)
		}), false)
		DeferCleanup(elsewhere.Close)
		DeferCleanup(server.Close)
		options := secretRef(map[string]string{"username": "a", "password": "b"})
		for _, source := range []string{"git: {url: '%s'%s}", "chart: {name: shop, repository: '%s'%s}"} {
			Expect(fetchOnce(insecure, fmt.Sprintf(source, server.URL, options))).To(And(beProblem(fleetv1.ReasonInvalidSource), Not(MatchError(ContainSubstring("priv")))))
		}
		Expect(elsewhere.Requests.Load()).To(BeEquivalentTo(2))
		Expect(leaked.Load()).To(BeFalse())
	})

	It("on loopback is refused without the manager's flag", func() {
		git := newGit(nil)
		server, overSSH := serve(git, true), must(git.ServeSSH(ctx))
		DeferCleanup(overSSH.Close)
		byName := strings.Replace(server.Listener.Addr().String(), "127.0.0.1", "localhost", 1)
		for _, source := range []string{
			"git: {url: 'https://" + byName + "'}", "git: {url: 'http://" + byName + "'}", "oci: {url: 'oci://" + byName + "/a'}", "chart: {name: a, repository: '" + server.URL + "'}",
			"git: {url: '" + overSSH.URL + "'" + secretRef(map[string]string{"identity": overSSH.Identity, "known_hosts": overSSH.KnownHosts}) + "}",
		} {
			Expect(fetchOnce(address.Policy{}, source)).To(beProblem(fleetv1.ReasonAddressRefused, "--allow-insecure-addresses"), source)
		}
		Expect(server.Requests.Load()).To(BeZero())
	})
})

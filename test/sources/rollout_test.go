//go:build sources

package sources_test

import (
	cryptorand "crypto/rand"
	"encoding/base64"
	"fmt"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	. "github.com/sluice-fleet/sluice/test/harness"
	"github.com/sluice-fleet/sluice/test/servers"
)

// origin is a server with a source on it.
type origin struct {
	// source is an item of a Placement's sources.
	source string
	// publish makes version 1.N.0 the newest, with the image web:N.
	publish func(n int)
	stop    func()
}

func image(n int) string { return fmt.Sprint("web:", n) }

func version(n int) string { return fmt.Sprintf("1.%d.0", n) }

// secretRef returns a field for a source, or nothing if there are no credentials.
func secretRef(credentials map[string]string) string {
	if credentials == nil {
		return ""
	}
	return ", secretRef: {name: " + putSecret("credentials", credentials) + "}"
}

func credentialsOf(server *servers.HTTP) map[string]string {
	if server.TLS == nil {
		return nil
	}
	return server.Credentials()
}

func chartRepository(secure bool) origin {
	helm, folder := newHelm(), GinkgoT().TempDir()
	server := servers.ServeFolder(folder, secure)
	DeferCleanup(server.Close)
	return origin{
		fmt.Sprintf("chart: {repository: %q, name: shop, version: 1.x%s}", server.URL, secretRef(credentialsOf(server))),
		func(n int) { Expect(helm.Publish(ctx, shop(image(n)), version(n), folder)).To(Succeed()) },
		server.Close,
	}
}

func chartRegistry(secure bool) origin {
	helm, registry := newHelm(), startRegistry(secure)
	return origin{
		fmt.Sprintf("chart: {repository: 'oci://%s/charts', name: shop, version: 1.x%s}", registry.Host, secretRef(registry.Credentials)),
		func(n int) {
			Expect(registry.PushChart(ctx, helm, must(helm.Package(ctx, shop(image(n)), version(n)+"+build", helm.Dir)))).To(Succeed())
		},
		registry.Stop,
	}
}

func chartInGit(secure bool) origin {
	git := newGit(shop("web:0").Under("charts/shop"))
	server := serve(git, secure)
	return origin{
		fmt.Sprintf("git: {url: %q, path: charts/shop%s}, helm: {valuesFrom: [{path: ../../values/prod.yaml}]}", server.URL, secretRef(credentialsOf(server))),
		func(n int) { must(git.Commit(ctx, servers.Files{"values/prod.yaml": "image: " + image(n)})) },
		server.Close,
	}
}

func kustomizationOverSSH(bool) origin {
	git := newGit(servers.Files{"base/web.yaml": web("web"), "base/kustomization.yaml": "resources: [web.yaml]"})
	server := must(git.ServeSSH(ctx))
	stop := sync.OnceFunc(func() { Expect(server.Close()).To(Succeed()) })
	DeferCleanup(stop)
	return origin{
		fmt.Sprintf("git: {url: %q, ref: main, path: prod%s}", server.URL, secretRef(map[string]string{"identity": server.Identity, "known_hosts": server.KnownHosts})),
		func(n int) {
			must(git.Commit(ctx, servers.Files{"prod/kustomization.yaml": fmt.Sprintf("resources: [../base]\nimages: [{name: web, newTag: '%d'}]", n)}))
		},
		stop,
	}
}

func artifact(secure bool) origin {
	registry := startRegistry(secure)
	credentials := registry.Credentials
	if secure {
		config := fmt.Sprintf(`{"auths": {%q: {"username": %q, "password": %q}}}`, registry.Host, servers.Username, servers.Password)
		credentials = map[string]string{".dockerconfigjson": config, "ca.crt": credentials["ca.crt"]}
	}
	return origin{
		fmt.Sprintf("oci: {url: 'oci://%s/addons', ref: stable, path: apps%s}", registry.Host, secretRef(credentials)),
		func(n int) {
			must(registry.PushArtifact(ctx, "addons", "stable", servers.Files{"apps/shop/web.yaml": web(image(n)), "apps/README.md": "no: manifest: here"}.Archive()))
		},
		registry.Stop,
	}
}

var _ = DescribeTable("A source rolls out, upgrades, shows a diff, and rolls back without its server",
	func(start func(secure bool) origin, secure bool) {
		from := start(secure)
		from.publish(1)
		place("sources: [{%s}]", from.source)
		first := ship()
		Expect(first.SourcesUsed).To(ConsistOf(HaveField("Revision", MatchRegexp(`^(sha256:[0-9a-f]{64}|[0-9a-f]{40})$`))))
		Expect(imageOn(prod)).To(Equal("web:1"))

		from.publish(2)
		Expect(diff()).To(MatchRegexp(`(?s)update Deployment.*- +image: web:1\n\+ +image: web:2`))
		from.publish(3) // The run has its own snapshot by now.
		sluice("start", lastRun())
		Expect(expectSuccess().SourcesUsed).NotTo(Equal(first.SourcesUsed))
		Expect(imageOn(prod)).To(Equal("web:2"))

		from.stop()
		runs++
		sluice("rollback", app)
		back := expectSuccess()
		Expect([]string{imageOn(canary), imageOn(prod)}).To(HaveEach("web:1"))
		Expect(back.SourcesUsed).To(Equal(first.SourcesUsed))
		Expect(back.VersionUsed).To(And(Equal(first.VersionUsed), Not(BeEmpty())))
	},
	Entry("a chart repository", chartRepository, false),
	Entry("a chart repository with TLS and credentials", chartRepository, true),
	Entry("a chart in a registry with TLS and credentials", chartRegistry, true),
	Entry("a chart in Git with TLS and credentials", chartInGit, true),
	Entry("a kustomization in Git over SSH", kustomizationOverSSH, true),
	Entry("an OCI artifact", artifact, false),
	Entry("an OCI artifact with TLS and a pull secret", artifact, true),
)

var _ = Describe("A Git source", func() {
	It("follows a branch, an annotated tag, and a commit that is no tip", func() {
		git := newGit(servers.Files{"web.yaml": web("web:1")})
		first := must(git.Run(ctx, "rev-parse", "HEAD"))
		tagged := must(git.Commit(ctx, servers.Files{"web.yaml": web("web:2")}))
		must(git.Run(ctx, "tag", "--annotate", "--message=release", "v2"))
		tip := must(git.Commit(ctx, servers.Files{"web.yaml": web("web:3")}))
		server := serve(git, false)
		for ref, want := range map[string][3]string{first: {"web:1", first, first[:12]}, "v2": {"web:2", tagged, "v2"}, "": {"web:3", tip, tip[:12]}} {
			place("sources: [{git: {url: %q, ref: %q}}]", server.URL, ref)
			status := ship()
			Expect([3]string{imageOn(prod), status.SourcesUsed[0].Revision, status.VersionUsed}).To(Equal(want))
		}
	})

	It("keeps its snapshot when a commit changes other files, and says which commit the run found", func() {
		git := newGit(servers.Files{"app/web.yaml": web("web:1")})
		place("sources: [{git: {url: %q, path: app, interval: 1s}}]", serve(git, false).URL)
		ship()
		commit := must(git.Commit(ctx, servers.Files{"README.md": "new"}))
		Eventually(Live[fleetv1.Placement](hub, app)).Should(HaveField("Status.Sources", ConsistOf(HaveField("Revision", commit))))
		Expect(ship()).To(And(HaveField("ResourceSnapshotIndexUsed", int32(1)), HaveField("SourcesUsed", ConsistOf(HaveField("Revision", commit)))))
	})

	It("finds a tag that was pushed just before the edit that names it", func() {
		git := newGit(servers.Files{"web.yaml": web("web:1")})
		server := serve(git, false)
		place("sources: [{git: {url: %q, interval: 1h}}]", server.URL)
		Eventually(Live[fleetv1.Placement](hub, app)).Should(HaveCondition(fleetv1.PlacementConditionSourcesReady, "True", fleetv1.ReasonFetched))
		must(git.Run(ctx, "tag", "v2"))
		place("sources: [{git: {url: %q, ref: v2, interval: 1h}}]", server.URL)
		Eventually(Live[fleetv1.Placement](hub, app)).Should(HaveField("Status.Version", "v2"))
	})

	It("costs one request an interval, however many Placements use it", func() {
		server := serve(newGit(servers.Files{"web.yaml": web("web:1")}), false)
		for i := range 20 {
			placeAs(fmt.Sprint(app, "-", i), fmt.Sprintf("sources: [{git: {url: %q, interval: 1s}}]", server.URL))
		}
		Eventually(Live[fleetv1.Placement](hub, app+"-19")).Should(HaveCondition(fleetv1.PlacementConditionSourcesReady, "True", fleetv1.ReasonFetched))
		const intervals = 3
		before, began := server.Requests.Load(), time.Now()
		Eventually(server.Requests.Load).Should(BeNumerically(">", before+intervals))
		Expect(time.Since(began)).To(BeNumerically(">", (intervals-1)*time.Second))
	})
})

var _ = Describe("A chart repository", func() {
	It("sends its index and its chart once while they are unchanged", func() {
		folder := GinkgoT().TempDir()
		Expect(newHelm().Publish(ctx, shop("web:1"), "1.0.0", folder)).To(Succeed())
		server := servers.ServeFolder(folder, false)
		DeferCleanup(server.Close)
		place("sources: [{chart: {repository: %q, name: shop, interval: 1s}}]", server.URL)
		Eventually(server.Requests.Load).Should(BeNumerically(">=", 4))
		Expect(server.Downloads.Load()).To(BeEquivalentTo(2))
		Expect(Get[fleetv1.Placement](hub, app).Status.Version).To(Equal("1.0.0"))
	})
})

var _ = Describe("A snapshot of over 1 MiB", Label("pull"), func() {
	It("spans objects, and is taken again if one of them is lost", func() {
		files := servers.Files{}
		for i := range 4 {
			noise := make([]byte, 600<<10)
			must(cryptorand.Read(noise))
			files[fmt.Sprint(i, ".yaml")] = fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: c%d}, binaryData: {noise: %s}}", i, base64.StdEncoding.EncodeToString(noise))
		}
		place("targetSelector: {matchLabels: {env: canary}}\nsources: [{git: {url: %q}}]", serve(newGit(files), false).URL)
		ship()
		Expect(Get[corev1.ConfigMap](canary, "c3").BinaryData["noise"]).To(HaveLen(600 << 10))
		parts := Get[fleetv1.ResourceSnapshot](hub, app+"-1").Spec.Parts
		Expect(parts).To(HaveLen(2))
		hub.Delete(ctx, Get[fleetv1.ResourceSnapshotPart](hub, parts[1]))
		Expect(ship().ResourceSnapshotIndexUsed).To(BeEquivalentTo(2))
	})
})

package plugin_test

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strings"
	"sync"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	corev1 "k8s.io/api/core/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/internal/snapshot"
	. "github.com/sluice-fleet/sluice/test/harness"
	"github.com/sluice-fleet/sluice/test/sandbox"
)

// shipped names the objects in a run's snapshot.
func shipped(name string) (objects []string) {
	GinkgoHelper()
	index := Get[fleetv1.UpdateRun](hub, name).Status.ResourceSnapshotIndexUsed
	bundle, err := snapshot.Unpack(Get[fleetv1.ResourceSnapshot](hub, names.Snapshot(app, index)).Spec)
	Expect(err).NotTo(HaveOccurred())
	for _, object := range bundle.Objects {
		objects = append(objects, object.GetName())
	}
	return objects
}

var _ = Describe("release", func() {
	It("reads files, folders and kustomizations, and leaves out no folder unasked", func() {
		files := folder("a.yaml", configMap("a", ""), "B.YML", configMap("b", ""), "README.md", "# not YAML: [", ".git/x.yaml", "[", "more/c.yaml", configMap("c", ""))
		overlay := folder("kustomization.yaml", "namePrefix: k-\nresources: [d.yaml]", "d.yaml", configMap("d", ""))

		Expect(sluice("release", app, "-f", files)).To(refuse(1, "more holds manifests too", "-R"))
		Expect(sluice("release", app, "-f", overlay)).To(refuse(1, "pass it to -k"))
		Expect(sluice("release", app, "-f", files, "--recursive=false")).To(exit(0))
		Expect(shipped(run(1))).To(ConsistOf("a", "b"))
		Expect(sluice("release", app, "-R", "-f", files, "-k", overlay, "-o", "name").Out).To(Equal("updaterun.fleet.sluice.dev/" + run(2) + "\n"))
		Expect(shipped(run(2))).To(ConsistOf("a", "b", "c", "k-d"))
		Expect(sluice("status", "updaterun.fleet.sluice.dev/"+run(2))).To(exit(0, "Initialized"))
	})

	It("writes nothing for bad input, and names the file and the line", func() {
		bad := folder("good.yaml", configMap("a", ""), "bad.yaml", configMap("b", "")+"---\nkind: ConfigMap\n\tmetadata: {}\n")
		Expect(sluice("release", app, "-f", bad)).To(refuse(1, "bad.yaml", "line "))
		Expect(release(configMap("a", "") + configMap("a", ""))).To(refuse(1, "stdin", "line 4", "repeated object"))
		Expect(release("", "-f", bad+"/good.yaml")).To(refuse(1, "stdin is empty"))
		Expect(sluice("release", app, "-f", bad+"/missing.yaml")).To(refuse(1, "missing.yaml"))
		Expect(sluice("release", app, "-f", folder("a.yaml", configMap("a", ""), "b.yaml", ""))).To(refuse(1, "b.yaml is empty"))
		Expect(sluice("release", app, "-k", bad)).To(refuse(1, "kustomization"))
		Expect(sluice("release", app, "-f", bad+"/good.yaml", "-k", folder("kustomization.yaml", "resources: []"))).To(refuse(1, "builds no manifests"))
		Expect(sluice("release", "My_App", "-f", bad+"/good.yaml")).To(refuse(1, "lower-case"))
		for flag, named := range map[string]string{
			"--strategy=gatde": "gatde", "--skip=member-9": "member-9", "--selector=a>1": "a>1", "--default-namespace=Shop": "defaultNamespace",
		} {
			Expect(release(configMap("a", ""), flag)).To(refuse(1, named))
		}
		Expect(made("configmaps,updateruns")).To(BeEmpty())
		Expect(hub.Exists(&fleetv1.Placement{ObjectMeta: hub.Meta(app)})()).To(BeFalse())
	})

	It("keeps the Placement's settings until they are given again, and starts no run that is Pending", func() {
		Expect(release(web("web:1"), "-l", "env=prdo", "--start")).To(refuse(1, "Pending and not started"))
		Expect(Get[fleetv1.UpdateRun](hub, run(1)).Spec.Started).To(BeNil())

		By("refusing while a started run would take the new manifests unseen")
		Expect(sluice("start", run(1))).To(exit(0, "it is Pending"))
		Expect(release(web("web:1"), "-l", "")).To(refuse(1, "could ship this release at once", "stop "+run(1)))
		Expect(sluice("stop", run(1))).To(exit(0))

		Expect(release(web("web:1"), "-l", "env,env!=prod")).To(exit(0, "(1 cluster)"))
		Expect(release(web("web:2"))).To(exit(0, "env notin (prod)", "(1 cluster)"))
		Expect(release(web("web:2"), "-l", "")).To(exit(0, "all clusters", "(2 clusters)"))
	})

	It("ends at the first interrupt while it waits for input", func() {
		cmd := command("release", app, "-f", "-")
		input, err := cmd.StdinPipe()
		Expect(err).NotTo(HaveOccurred())
		session, err := gexec.Start(cmd, GinkgoWriter, GinkgoWriter)
		Expect(err).NotTo(HaveOccurred())
		// More than a pipe holds, so the plugin is reading by the time that this returns.
		Expect(input.Write(make([]byte, 2<<20))).Error().NotTo(HaveOccurred())
		Eventually(session.Interrupt()).Should(gexec.Exit(130))
	})

	It("spreads many files over ConfigMaps", func() {
		// Together they compress to little, since they are alike. One by one they exceed a ConfigMap.
		noise := make([]byte, 12<<10)
		Expect(rand.Read(noise)).Error().NotTo(HaveOccurred())
		var files []string
		for i := range 100 {
			files = append(files, fmt.Sprintf("%d.yaml", i), configMap(fmt.Sprint("c", i), "a: '"+base64.StdEncoding.EncodeToString(noise)+"'"))
		}
		Expect(sluice("release", app, "-f", folder(files...))).To(exit(0))
		Expect(made("configmaps")).To(HaveLen(2))
		Expect(shipped(run(1))).To(HaveLen(100))
	})

	It("lets no old release pile up, and deletes nothing of anyone else's", func() {
		theirs := &corev1.ConfigMap{ObjectMeta: hub.Meta(app), Data: map[string]string{"a": configMap("a", "")}}
		hub.Create(ctx, theirs, &fleetv1.Placement{ObjectMeta: hub.Meta(app), Spec: fleetv1.PlacementSpec{
			RevisionHistoryLimit: new(int32(2)), Sources: []fleetv1.Source{{ConfigMapRef: &fleetv1.ConfigMapReference{Name: app}}},
		}})
		byHand := &fleetv1.UpdateRun{ObjectMeta: hub.Meta(app + "-by-hand"), Spec: fleetv1.UpdateRunSpec{PlacementName: app}}
		hub.Create(ctx, byHand)
		Expect(release(configMap("a", "v: '1'")).Err).To(ContainSubstring("sources that no release made"))
		ship(2, configMap("a", "v: '2'"))
		for version := 3; version <= 6; version++ {
			Expect(release(configMap("a", fmt.Sprintf("v: '%d'", version)))).To(And(exit(0), HaveField("Err", "")))
		}
		Expect(made("updateruns")).To(ConsistOf(run(2), run(5), run(6)))
		Expect(made("configmaps")).To(HaveLen(1))
		Expect(hub.Exists(byHand)()).To(BeTrue())

		needControllers()
		hub.Kubectl(ctx, "delete", "placement", app)
		Eventually(func() []string { return made("configmaps") }).Should(BeEmpty())
		Expect(hub.Exists(theirs)()).To(BeTrue())
	})

	It("withdraws its run when another release comes between, rather than ship that one's manifests", func() {
		Expect(box.Pods.Signal(sandbox.Manager, syscall.SIGSTOP)).To(Succeed())
		resume := sync.OnceFunc(func() { Expect(box.Pods.Signal(sandbox.Manager, syscall.SIGCONT)).To(Succeed()) })
		DeferCleanup(resume)
		var releases []*gexec.Session
		for _, name := range []string{"first", "second"} {
			cmd := command("release", app, "-f", "-")
			cmd.Stdin = strings.NewReader(configMap(name, ""))
			session, err := gexec.Start(cmd, GinkgoWriter, GinkgoWriter)
			Expect(err).NotTo(HaveOccurred())
			releases = append(releases, session)
			Eventually(Live[fleetv1.UpdateRun](hub, run(len(releases)))).ShouldNot(BeNil())
		}
		resume()
		Eventually(releases[0]).Should(gexec.Exit(1))
		Expect(releases[0].Err).To(gbytes.Say("someone else changed"))
		Eventually(releases[1]).Should(gexec.Exit(0))
		Expect(made("updateruns")).To(ConsistOf(run(2)))
		Expect(shipped(run(2))).To(ConsistOf("second"))
	})
})

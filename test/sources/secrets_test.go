//go:build sources

package sources_test

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/gzipped"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/internal/snapshot"
	"github.com/sluice-fleet/sluice/test/controlplane"
	. "github.com/sluice-fleet/sluice/test/harness"
	"github.com/sluice-fleet/sluice/test/servers"
)

const (
	inManifest = "manifest-secret-value"
	inSource   = "source-secret-value"
	inValues   = "L-values-secret-value"
)

// readableBy returns all on the hub that a user can read, with every base64 and gzip in it undone.
func readableBy(user string) string {
	GinkgoHelper()
	var text strings.Builder
	for _, kind := range []string{"sluice", "events", "configmaps", "secrets", "deliveries", "dryruns", "resourcesnapshot/" + app + "-1", "resourcesnapshot/" + app + "-2"} {
		output, _ := box.Hub.Kubectl(ctx, "", "-n", hub.Name, "--as", user, "get", kind, "-o=json") // Some are forbidden.
		text.WriteString(output)
	}
	for _, word := range regexp.MustCompile(`[A-Za-z0-9+/]{16,}=*`).FindAllString(text.String(), -1) {
		decoded, _ := base64.StdEncoding.DecodeString(word)
		unzipped, _ := gzipped.Decompress(decoded, 1<<24)
		text.Write(append(decoded, unzipped...))
	}
	return text.String()
}

func revealSecrets(others ...string) types.GomegaMatcher {
	var matchers []types.GomegaMatcher
	for _, value := range append(others, inManifest, inSource, inValues) {
		matchers = append(matchers, ContainSubstring(value), ContainSubstring(base64.StdEncoding.EncodeToString([]byte(value))),
			ContainSubstring(fmt.Sprintf("%x", sha256.Sum256([]byte(value+"1")))))
	}
	return Or(matchers...)
}

var _ = Describe("Secret values", Label("pull"), func() {
	// publish puts the nth value of each kind in the sources.
	var publish func(n string)
	BeforeEach(func() {
		git := newGit(shop("web:1").Under("chart"))
		publish = func(n string) {
			must(git.Commit(ctx, servers.Files{"plain/token.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: token}, stringData: {token: " + inManifest + n + "}}"}))
			putSecret("source", map[string]string{"hidden.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: hidden}, data: {value: " + inSource + n + "}}"})
			putSecret("values", map[string]string{"values.yaml": "licence: " + inValues + n})
		}
		publish("1")
		place(`
targetSelector: {matchLabels: {env: canary}}
sources:
- {git: {url: %[1]q, path: chart}, helm: {valuesFrom: [{secretRef: {name: %[2]s-values}}]}}
- git: {url: %[1]q, path: plain}
- secretRef: {name: %[2]s-source}`, serve(git, false).URL, app)
	})

	It("reach the cluster, and no viewer, other syncer, diff or log", func() {
		shown := diff()
		sluice("start", lastRun())
		expectSuccess()
		Expect(dataOn(canary, "hidden")).To(HaveKeyWithValue("value", inSource+"1"))
		Expect(dataOn(canary, "licence")).To(HaveKeyWithValue("text", ContainSubstring(inValues)))
		Expect(Get[corev1.Secret](canary, "token").Data).To(HaveKeyWithValue("token", []byte(inManifest+"1")))

		publish("2")
		shown += diff()
		Expect(shown).To(And(contain("update ConfigMap "+app+"/hidden", "update ConfigMap "+app+"/licence", "(masked, after)"), Not(revealSecrets(passwordOn(canary)))))
		// The plugin deletes its own, which a viewer could have read meanwhile.
		hub.Create(ctx, &fleetv1.DryRun{ObjectMeta: hub.Meta(app), Spec: fleetv1.DryRunSpec{RunName: lastRun(), TargetName: "member-1"}})
		Eventually(Live[fleetv1.DryRun](hub, app)).Should(HaveField("Status.Changes", Not(BeEmpty())))

		otherSyncer := "system:serviceaccount:" + hub.Name + ":" + names.Syncer("member-2")
		for _, user := range []string{"viewer", otherSyncer} {
			Expect(readableBy(user)).To(And(ContainSubstring("hmac-sha256:"), Not(revealSecrets(passwordOn(canary)))), user)
		}
		for _, file := range must(filepath.Glob(filepath.Join(logs, "*sluice*.log"))) {
			Expect(string(must(os.ReadFile(file)))).NotTo(revealSecrets(), file)
		}

		By("giving the snapshot's key to the one syncer")
		delivery := Get[fleetv1.Delivery](hub, names.Delivery(app, "member-1"))
		keyAs := func(syncer, target string) error {
			as := must(client.New(must(box.Hub.As(ctx, hub.Name, names.Syncer(syncer))), client.Options{Scheme: controlplane.Scheme()}))
			key, err := snapshot.KeyFrom(ctx, as, hub.Key(target), delivery.Spec.SnapshotKey)
			if err == nil {
				Expect(snapshot.Open(ctx, as, Get[fleetv1.ResourceSnapshot](hub, app+"-1"), key)).Error().NotTo(HaveOccurred())
				Expect(snapshot.Open(ctx, as, Get[fleetv1.ResourceSnapshot](hub, app+"-2"), key)).Error().To(MatchError(ContainSubstring("does not decrypt")))
			}
			return err
		}
		Expect(keyAs("member-1", "member-1")).To(Succeed())
		Expect(keyAs("member-2", "member-1")).To(MatchError(apierrors.IsForbidden, "forbidden"))
		Expect(keyAs("member-2", "member-2")).To(MatchError(ContainSubstring("does not have the key")))
	})

	It("leave no digest that the same values would give again", func() {
		digestsOf := func() []string {
			digest := ship().ResourceSnapshotDigestUsed
			found := []string{digest, Get[corev1.Secret](canary, "token").Annotations[fleetv1.DigestAnnotation]}
			for _, name := range []string{"hidden", "licence"} {
				found = append(found, Get[corev1.ConfigMap](canary, name).Annotations[fleetv1.DigestAnnotation])
			}
			return found
		}
		first := digestsOf()
		hub.Kubectl(ctx, "delete", "secret", names.PlacementKey(app))
		Expect(digestsOf()).To(HaveEach(Not(BeElementOf(first))))

		By("saying that the earlier snapshot's key is lost")
		hub.Create(ctx, &fleetv1.UpdateRun{ObjectMeta: hub.Meta(app + "-back"), Spec: fleetv1.UpdateRunSpec{PlacementName: app, ResourceSnapshotIndex: new(int32(1))}})
		Eventually(Live[fleetv1.UpdateRun](hub, app+"-back")).Should(HaveCondition(fleetv1.StagedUpdateRunConditionInitialized, "False", fleetv1.ReasonKeyNotFound))
	})

	It("stay out of errors", func() {
		putSecret("values", map[string]string{"values.yaml": "licence: not-" + inValues})
		Eventually(newRun(true)).Should(HaveCondition(fleetv1.StagedUpdateRunConditionInitialized, "False", fleetv1.ReasonInvalidValues, "licence: it must match"))
		Expect(Get[fleetv1.UpdateRun](hub, lastRun()).Status.Message).NotTo(revealSecrets())
		putSecret("source", map[string]string{"hidden.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: hidden, labels: {a: '" + inSource + " !'}}}"})
		putSecret("values", map[string]string{"values.yaml": ""})
		Expect(ended().Message).To(And(ContainSubstring("metadata.labels"), Not(revealSecrets())))
	})
})

var _ = Describe("The release command", func() {
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: token}, stringData: {token: " + inManifest + "}}\n---"
	stored := func() string {
		return hub.Kubectl(ctx, "get", "configmaps,secrets", "-o=name", "-l", "app.kubernetes.io/managed-by=kubectl-sluice,"+fleetv1.PlacementLabel+"="+app)
	}
	release := func(image string, args ...string) string {
		runs++
		return sluice(append([]string{"release", app, "--default-namespace", app, "-f", folderOf(servers.Files{"app.yaml": secret + web(image)})}, args...)...)
	}

	It("stores manifests with Secrets in a Secret, and still shows the other objects' changes", func() {
		Expect(release("web:1", "--start")).NotTo(ContainSubstring("warning"))
		expectSuccess()
		Expect(release("web:2")).NotTo(ContainSubstring("warning"))
		Expect(stored()).To(MatchRegexp(`^secret/\S+\n$`))
		shown, _ := plugin("diff", lastRun())
		Expect(shown).To(And(ContainSubstring("image: web:2"), Not(ContainSubstring("Secret"))))
		Expect(readableBy("operator")).NotTo(revealSecrets())
	})

	It("uses a ConfigMap, and warns, for a user who may not create a Secret", func() {
		Expect(release("web:1", "--as=operator")).To(ContainSubstring("can read the values of Secret token"))
		Expect(stored()).To(MatchRegexp(`^configmap/\S+\n$`))
		Expect(readableBy("operator")).To(revealSecrets())
		hub.Kubectl(ctx, "delete", strings.TrimSpace(stored()))
	})

	It("takes a packaged chart, and names the release", func() {
		helm := newHelm()
		runs++
		sluice("release", app, "--chart", must(helm.Package(ctx, shop("web:1"), "2.0.0", helm.Dir)), "--default-namespace", app, "--set", "image=web:5", "--start", "--as=operator")
		Expect(expectSuccess().VersionUsed).To(Equal("2.0.0"))
		Expect(imageOn(prod)).To(Equal("web:5"))
		Expect(releaseChart(shop("web:1"), "--version", "spring").VersionUsed).To(Equal("spring"))
		Expect(sluice("history", app)).To(contain("1 (2.0.0)", "2 (spring)"))
	})
})

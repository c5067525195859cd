//go:build pull

package pull_test

import (
	"os"
	"time"

	"github.com/golang-jwt/jwt/v5"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/internal/syncerpod"
	"github.com/sluice-fleet/sluice/test/controlplane"
	. "github.com/sluice-fleet/sluice/test/harness"
)

const month = 30 * 24 * time.Hour

func credentials() *corev1.Secret { return Get[corev1.Secret](own, syncer.Deployment.Name) }

// replaceTokens signs the syncer's token anew with other times, since the hub issues none for under ten minutes.
// It replaces both that the syncer has, and restarts it.
func replaceTokens(issued, expires time.Time) string {
	GinkgoHelper()
	secret, claims := credentials(), jwt.MapClaims{}
	parsed, _, err := jwt.NewParser().ParseUnverified(string(secret.Data["token"]), claims)
	Expect(err).NotTo(HaveOccurred())
	claims["iat"], claims["nbf"], claims["exp"] = issued.Unix(), issued.Unix(), expires.Unix()
	token := must(parsed.SignedString(must(keyutil.ParsePrivateKeyPEM(must(os.ReadFile(box.Hub.KeyPath("sa-signer.key")))))))

	kubeconfig := must(clientcmd.Load(secret.Data[syncerpod.KubeconfigKey]))
	kubeconfig.AuthInfos["hub"].Token = token
	secret.Data["token"], secret.Data[syncerpod.KubeconfigKey] = []byte(token), must(clientcmd.Write(*kubeconfig))
	Expect(own.Cluster.Client.Update(ctx, secret)).To(Succeed())
	killSyncer()
	return token
}

func readLeaseWith(token string) error {
	config := rest.AnonymousClientConfig(box.Hub.Config)
	config.BearerToken = token
	c := must(client.New(config, client.Options{Scheme: controlplane.Scheme(), Mapper: box.Hub.Client.RESTMapper()}))
	return c.Get(ctx, hub.Key(names.Syncer(target)), &coordinationv1.Lease{})
}

var _ = Describe("A syncer's token", Label("pull"), func() {
	BeforeEach(func() {
		register()
		ship(app("one"))
	})

	It("is renewed across its own expiry with no gap", func() {
		log := logFromNow()
		short := replaceTokens(time.Now(), time.Now().Add(8*time.Second))
		Expect(readLeaseWith(short)).To(Succeed())
		// The API server allows a minute more.
		Eventually(func() error {
			Expect(liveTarget()).To(HaveCondition(ready, "True", fleetv1.ReasonReady))
			return readLeaseWith(short)
		}, 2*time.Minute, time.Second).Should(MatchError(apierrors.IsUnauthorized, "IsUnauthorized"))
		ship(app("two"))
		Expect(log()).To(And(MatchRegexp(`(?s)Connected to the hub.*Renewed the token`), Not(ContainSubstring("Cannot use the hub"))))
		Expect(must(liveTarget()).Status.TokenExpirationTime.Time).To(BeTemporally("~", time.Now().Add(month), time.Hour))

		killSyncer()
		ship(app("three"))
	})

	It("says when it has expired, while drift is still corrected, and is mended by registering again", func() {
		log, versions := logFromNow(), appVersions()
		replaceTokens(time.Now().Add(-month), time.Now().Add(-time.Hour))
		Eventually(log).Should(MatchRegexp(`the token for the hub expired at \S+; register the cluster again`))
		// What the syncer would have reported, had its token always been this one.
		hub.Kubectl(ctx, "annotate", "--overwrite", "lease", names.Syncer(target), "fleet.sluice.dev/token-expiration-time="+time.Now().UTC().Format(time.RFC3339))
		Eventually(liveTarget).Should(HaveCondition(ready, "False", fleetv1.ReasonHeartbeatLost, "its token expired", "register the cluster again"))
		Expect(appVersions()).To(Equal(versions))
		deleteApp()
		Eventually(appValue).Should(Equal("one"))

		must(tryRegister("--from-context", "member-1"))
		Expect(must(liveTarget()).Spec.Mode).To(Equal(fleetv1.SyncModePull))
		Expect(string(credentials().Data[syncerpod.KubeconfigKey])).To(ContainSubstring(link.URL))
		ship(app("two"))
	})

	It("is revoked with its SyncTarget, which ends the corrections", func() {
		token, versions := string(credentials().Data["token"]), appVersions()
		hub.Kubectl(ctx, "delete", "synctarget", target)
		Eventually(syncer.Log).Should(ContainSubstring("has revoked the token"))
		Expect(readLeaseWith(token)).To(MatchError(apierrors.IsUnauthorized, "IsUnauthorized"))
		Eventually(own.Exists(&corev1.ConfigMap{ObjectMeta: own.Meta(syncer.Deployment.Name)})).Should(BeFalse(), "its claim")
		Expect(copies()).To(BeEmpty())
		Expect(appVersions()).To(Equal(versions))
		deleteApp()
		Consistently(appValue, 2*time.Second).Should(BeEmpty())
	})

	It("lets a thief report only for its own target, and read no secret that it was not sent", func() {
		must(box.Plugin(ctx, "register", "other", "--namespace", hub.Name, "--from-context", "member-2"))
		ship(app("two"))
		config := rest.AnonymousClientConfig(box.Hub.Config)
		config.BearerToken = string(credentials().Data["token"])
		stolen := GinkgoT().TempDir() + "/kubeconfig"
		Expect(os.WriteFile(stolen, must(controlplane.Kubeconfig("hub", map[string]*rest.Config{"hub": config})), 0o600)).To(Succeed())
		as := func(input string, args ...string) (string, error) {
			return box.Hub.Kubectl(ctx, input, append([]string{"--kubeconfig", stolen, "--namespace", hub.Name}, args...)...)
		}
		refusal := func(input string, args ...string) error {
			_, err := as(input, args...)
			return err
		}
		stored := func(object string) string { return hub.Kubectl(ctx, "get", object, "-o=json") }
		mine, theirs := "delivery/"+names.Delivery("shop", target), "delivery/"+names.Delivery("shop", "other")

		Expect(as(stored(mine), "replace", "--subresource=status", "-f=-")).Error().NotTo(HaveOccurred())
		Expect(as("", "create", "token", names.Syncer(target), "--duration=720h")).NotTo(BeEmpty())
		snapshot := must(as("", "get", "resourcesnapshot", "shop-2", "-o=jsonpath={.spec.keyID}"))
		Expect(snapshot).NotTo(BeEmpty(), "what has a Secret is encrypted")

		Expect(refusal("", "create", "token", names.Syncer(target), "--duration=8760h")).To(MatchError(ContainSubstring("over 30 days")))
		Expect(refusal(stored(theirs), "replace", "--subresource=status", "-f=-")).To(MatchError(ContainSubstring("only for its own SyncTarget")))
		for object, input := range map[string]string{"a Delivery's spec": stored(mine), "another's Lease": stored("lease/" + names.Syncer("other")), "its target": stored("synctarget/" + target)} {
			Expect(refusal(input, "replace", "-f=-")).To(MatchError(ContainSubstring("forbidden")), object)
		}
		for _, args := range [][]string{
			{"create", "token", names.Syncer("other")},
			{"create", "token", "sluice-manager", "--namespace=sluice-system"},
			{"get", "secrets"},
			{"get", "secret", "other-kubeconfig"},
			{"get", "secret", names.TargetKey("other")},
			{"get", "secret", names.PlacementKey("shop")},
			{"get", "placement", "shop"},
			{"get", "updateruns"},
			{"get", "deliveries", "--namespace=default"},
			{"delete", mine},
		} {
			Expect(refusal("", args...)).To(MatchError(ContainSubstring("forbidden")), "%v", args)
		}
	})
})

package plugin_test

import (
	"encoding/json"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientauthenticationv1 "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	. "github.com/sluice-fleet/sluice/test/harness"
)

// editedKubeconfig returns the path of a changed copy of the sandbox's kubeconfig.
func editedKubeconfig(edit func(*clientcmdapi.Config)) string {
	GinkgoHelper()
	file, err := clientcmd.LoadFromFile(box.Kubeconfig)
	Expect(err).NotTo(HaveOccurred())
	edit(file)
	path := filepath.Join(GinkgoT().TempDir(), "kubeconfig")
	Expect(clientcmd.WriteToFile(*file, path)).To(Succeed())
	return path
}

// throughExecPlugin makes member-1's user a program and its authority a file, neither of which a syncer accepts.
func throughExecPlugin(file *clientcmdapi.Config) {
	user, cluster := file.AuthInfos["member-1"], file.Clusters["member-1"]
	version := clientauthenticationv1.SchemeGroupVersion.String()
	credential, err := json.Marshal(clientauthenticationv1.ExecCredential{
		TypeMeta: metav1.TypeMeta{APIVersion: version, Kind: "ExecCredential"},
		Status:   &clientauthenticationv1.ExecCredentialStatus{ClientCertificateData: string(user.ClientCertificateData), ClientKeyData: string(user.ClientKeyData)},
	})
	Expect(err).NotTo(HaveOccurred())
	files := folder("login", "#!/bin/sh\nprintf %s '"+string(credential)+"'", "ca.crt", string(cluster.CertificateAuthorityData))
	file.AuthInfos["member-1"] = &clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
		APIVersion: version, Command: filepath.Join(files, "login"), InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
	}}
	cluster.CertificateAuthority, cluster.CertificateAuthorityData = filepath.Join(files, "ca.crt"), nil
}

var _ = Describe("register", func() {
	var fleet Namespace
	register := func(context string, args ...string) outcome {
		GinkgoHelper()
		return sluice(append([]string{"register", "edge", "-n", fleet.Name, "--from-context", context}, args...)...)
	}
	BeforeEach(func() { fleet = NewNamespace(ctx, box.Hub) })

	It("joins a cluster whose kubeconfig uses an exec plugin, can be repeated, and keeps the name for that cluster", func() {
		needControllers()
		address := strings.Replace(box.Members[0].Config.Host, "127.0.0.1", "localhost", 1)
		Expect(address).NotTo(Equal(box.Members[0].Config.Host))
		Expect(register("member-1", "--kubeconfig", editedKubeconfig(throughExecPlugin), "--labels", "env=canary", "--address", address)).To(
			exit(0, "bound to ClusterRole cluster-admin", "every right", "SyncTarget edge is Ready"))
		Expect(register("member-1", "--location", "eu")).To(And(exit(0), HaveField("Out", Not(ContainSubstring("expires"))), HaveField("Err", "")))
		Expect(Get[fleetv1.SyncTarget](fleet, "edge")).To(And(HaveField("Labels", HaveKeyWithValue("env", "canary")), HaveField("Spec.Location", "eu")))
		Expect(string(Get[corev1.Secret](fleet, "edge-kubeconfig").Data["value"])).To(ContainSubstring("server: " + address + "\n"))
		Expect(register("member-2")).To(refuse(1, "not registered from this cluster"))
		Expect(register("member-1", "--cluster-role", "view")).To(refuse(1, "grants cluster-admin"))
		Expect(sluice("register", "twin", "-n", fleet.Name, "--from-context", "member-1", "--timeout=1ms").Err).To(
			ContainSubstring("Secret edge-kubeconfig leads to the same cluster"))
		fleet.Kubectl(ctx, "delete", "synctarget", "twin", "--wait=false")

		Expect(release(web("web:1"), "-n", fleet.Name, "--as=", "--start", "-l", "env=canary")).To(exit(0))
		Eventually(imageOn(canary)).Should(Equal("web:1"))
	})

	It("grants a narrower role, and says when the token of a cluster without a token controller expires", func() {
		prod.Kubectl(ctx, "create", "clusterrole", app, "--verb=*", "--resource=configmaps,namespaces")
		Expect(register("member-2", "--cluster-role", app)).To(exit(0, "ClusterRole "+app, "expires on", "is Ready"))
		Expect(release(configMap("a", "")+"---"+web("web:1"), "-n", fleet.Name, "--as=")).To(exit(0))
		Expect(sluice("diff", run(1), "-n", fleet.Name)).To(exit(2, "create ConfigMap", `cannot get resource "deployments"`))
	})

	It("waits for a token controller that is slow, rather than take a token that expires", func() {
		// This spec stands in for member-2's kube-controller-manager.
		system, inventory := Namespace{Name: metav1.NamespaceSystem, Cluster: prod.Cluster}, Namespace{Name: "sluice-inventory", Cluster: prod.Cluster}
		defaultAccount := &corev1.ServiceAccount{ObjectMeta: system.Meta("default")}
		system.Create(ctx, defaultAccount)
		DeferCleanup(system.Delete, ctx, defaultAccount)
		session, err := gexec.Start(command("register", "edge", "-n", fleet.Name, "--from-context", "member-2"), GinkgoWriter, GinkgoWriter)
		Expect(err).NotTo(HaveOccurred())

		account := "sluice-" + fleet.Name + ".edge"
		Eventually(Live[corev1.Secret](inventory, account)).ShouldNot(BeNil())
		token := strings.TrimSpace(inventory.Kubectl(ctx, "create", "token", account))
		inventory.Patch(ctx, &corev1.Secret{ObjectMeta: inventory.Meta(account)}, `{"stringData": {"token": "`+token+`"}}`)
		Eventually(session).Should(gexec.Exit(0))
		Expect(string(session.Out.Contents())).NotTo(ContainSubstring("expires"))
		Expect(string(Get[corev1.Secret](fleet, "edge-kubeconfig").Data["value"])).To(ContainSubstring(token))
	})

	It("grants nothing when it cannot finish", func() {
		Expect(register("member-9")).To(refuse(1, "member-9", "get-contexts"))
		Expect(register("member-2", "--cluster-role", "amdin")).To(refuse(1, `no ClusterRole "amdin"`))
		Expect(register("member-2", "--labels", "env=a b")).To(refuse(1, "--labels"))
		Expect(register("member-2", "--as=nobody")).To(refuse(1, "ask an administrator of the hub"))
		Expect(register("member-2", "-n", fleet.Name+"-typo")).To(refuse(1, "no namespace"))
		fleet.Create(ctx, &corev1.Secret{ObjectMeta: fleet.Meta("edge-kubeconfig"), StringData: map[string]string{"value": "theirs"}})
		Expect(register("member-2")).To(refuse(1, "edge-kubeconfig"))

		Expect(Get[corev1.Secret](fleet, "edge-kubeconfig").Data["value"]).To(BeEquivalentTo("theirs"))
		Expect(prod.Kubectl(ctx, "get", "clusterrolebindings,serviceaccounts", "-A")).NotTo(ContainSubstring(fleet.Name))
	})
})

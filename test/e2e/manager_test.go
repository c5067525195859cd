package e2e_test

import (
	"bufio"
	"crypto/tls"
	"io"
	"net/http"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	. "github.com/sluice-fleet/sluice/test/harness"
)

// Ordered, so that the pod is not deleted while it is being scraped.
var _ = Describe("The manager", Ordered, ContinueOnFailure, func() {
	It("loses nothing when the leader's pod is deleted in mid-run", func() {
		register("a", "b")
		release("one", gated())
		waiting := awaitGate()
		leader, syncer := onlyPod(system, "app.kubernetes.io/component=manager"), syncerPod("a")
		lease := Live[coordinationv1.Lease](Namespace{Name: system, Cluster: cluster}, "sluice-manager")
		heldByLeader := HaveField("Spec.HolderIdentity", HaveValue(HavePrefix(leader.Name)))
		Expect(lease()).To(heldByLeader)

		kubectl("-n", system, "delete", "pod", leader.Name, "--now")
		openGate(waiting)
		Expect(awaitPhase("one", fleetv1.RunSucceeded).Progress).To(Equal("2/2"))
		Expect(lease()).NotTo(heldByLeader)
		expectRunning("one")
		Expect(deliveries()).To(ConsistOf("a:1", "b:1"))
		Expect(syncerPod("a").UID).To(Equal(syncer.UID))
	})

	It("serves its metrics only to those who may read them", func() {
		hub.Create(ctx, &fleetv1.SyncTarget{ObjectMeta: hub.Meta("a")})
		await(system, "deployment/sluice-manager", "condition=Available")
		url := "https://" + forward("service/sluice-metrics", "https") + "/metrics"
		token := strings.TrimSpace(kubectl("-n", hub.Name, "create", "token", "default"))
		Expect(scrape(url, "")).To(HavePrefix("401"))
		Expect(scrape(url, token)).To(HavePrefix("403"))

		kubectl("-n", hub.Name, "create", "serviceaccount", "reader")
		kubectl("create", "clusterrolebinding", hub.Name, "--clusterrole=sluice-metrics-reader", "--serviceaccount="+hub.Name+":reader")
		DeferCleanup(func() { kubectl("delete", "clusterrolebinding", hub.Name) })
		token = strings.TrimSpace(kubectl("-n", hub.Name, "create", "token", "reader"))
		Eventually(scrape).WithArguments(url, token).Should(
			ContainSubstring(`sluice_synctarget_ready{name="a",namespace=%q,reason="KubeconfigNotFound"} 0`, hub.Name))
	})
})

// forward returns a loopback address that leads to a port in the manager's namespace.
func forward(object, port string) string {
	GinkgoHelper()
	cmd := command("kubectl", inContext([]string{"-n", system, "port-forward", "--address=127.0.0.1", object, ":" + port})...)
	cmd.Stderr = GinkgoWriter
	output, err := cmd.StdoutPipe()
	Expect(err).NotTo(HaveOccurred())
	start(cmd)
	line, err := bufio.NewReader(output).ReadString('\n')
	Expect(err).NotTo(HaveOccurred())
	return regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(line)
}

// scrape returns the status, then the body.
func scrape(url, token string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := selfSigned.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return response.Status + "\n" + string(body), err
}

var selfSigned = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}

//go:build tofu

package tofu_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	controlplanev1 "github.com/sluice-fleet/sluice/api/controlplane/v1beta1"
	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/kubeconfig"
	"github.com/sluice-fleet/sluice/test/controlplane"
	. "github.com/sluice-fleet/sluice/test/harness"
)

var _ = Describe("With the AWS provider", Ordered, ContinueOnFailure, func() {
	var aws moto
	samples := filepath.Join(controlplane.Root(), "config", "samples", "provisioning")
	credentials := func(endpoint string) *corev1.Secret {
		return secret("aws", map[string]string{"AWS_ACCESS_KEY_ID": "first-key", "AWS_SECRET_ACCESS_KEY": "not-a-real-key", "AWS_ENDPOINT_URL": endpoint})
	}

	useKey := func(id string) { ns.Patch(ctx, secret("aws", nil), `{"stringData": {"AWS_ACCESS_KEY_ID": "`+id+`"}}`) }

	BeforeAll(func() { aws = startMoto() })

	It("the sample reports refused keys, then builds exactly one VPC, and afterwards leaves none", func() {
		live := Live[infrav1.CAPTCluster](ns, "demo")
		aws.checkKeys(true)
		DeferCleanup(aws.checkKeys, false)
		ns.Create(ctx, credentials(string(aws)))
		ns.Kubectl(ctx, "apply", "-f", samples)
		Eventually(live).Should(HaveCondition(ready, "False", infrav1.ReasonRunFailed, "validating provider credentials", "403"))
		aws.checkKeys(false)
		Expect(aws.vpcs()).To(BeEmpty())

		useKey("second-key")
		Eventually(live).Should(HaveCondition(ready, "True", infrav1.ReasonReady))
		Expect(aws.vpcs()).To(ConsistOf(Get[infrav1.CAPTCluster](ns, "demo").Status.VPCID))
		Expect(string(Get[corev1.Secret](ns, "demo-vpc-outputs").Data["private_subnet_ids"])).To(MatchRegexp(`^\["subnet-\w+","subnet-\w+"\]$`))

		By("not taking another account's emptiness for a destroy")
		useKey(aws.keyOfAnotherAccount())
		ns.Kubectl(ctx, "delete", "--wait=false", "-f", samples)
		Eventually(live).Should(HaveCondition(infrav1.VPCSyncedCondition, "False", infrav1.ReasonPlanPending, "16 to forget", "credentials"))
		Expect(aws.vpcs()).To(HaveLen(1))

		useKey("third-key")
		Eventually(ns.Exists(ns.CAPTCluster("demo", ""))).Should(BeFalse())
		Expect(aws.vpcs()).To(BeEmpty())
	})

	// moto invents the endpoint, so nothing may dial it: this hub has no Cluster API manager, and the Cluster no SyncTarget.
	It("the EKS sample builds in the VPC's subnets, and its kubeconfig is renewed while a plan is held", func() {
		eks := filepath.Join(samples, "..", "eks")
		cluster := ns.Kubectl(ctx, "label", "--local", "-o=json", "-f", filepath.Join(eks, "cluster.yaml"), fleetv1.RegisterLabel+"=false", "--overwrite")
		Expect(cluster).NotTo(ContainSubstring(`"true"`))
		ns.Create(ctx, credentials(string(aws)))
		ns.Kubectl(ctx, "apply", "-f", filepath.Join(samples, "vpc.yaml"), "-f", filepath.Join(eks, "eks.yaml"))
		applyText(ns, cluster)
		live := Live[controlplanev1.CAPTControlPlane](ns, "demo")
		Eventually(live, 5*time.Minute).Should(Or(HaveCondition(ready, "True", infrav1.ReasonReady), HaveCondition(ready, "False", infrav1.ReasonRunFailed)))
		Expect(live()).To(HaveCondition(ready, "True", infrav1.ReasonReady))

		built := aws.eksCluster("demo")
		Expect(built.Version).To(Equal("1.34"))
		var private []string
		Expect(json.Unmarshal(Get[corev1.Secret](ns, "demo-vpc-outputs").Data["private_subnet_ids"], &private)).To(Succeed())
		Expect(built.ResourcesVpcConfig.SubnetIDs).To(And(HaveLen(2), ConsistOf(private)))
		Expect(live()).To(HaveField("Spec.ControlPlaneEndpoint.Host", Equal(strings.Trim(strings.TrimPrefix(built.Endpoint, "https:"), "/"))))
		token := func() string {
			config, err := kubeconfig.Parse(Get[corev1.Secret](ns, "demo-kubeconfig").Data["value"], false)
			Expect(err).NotTo(HaveOccurred())
			return config.BearerToken
		}
		first := token()
		Expect(first).To(HavePrefix("k8s-aws-v1."))

		ns.Kubectl(ctx, "patch", "captcontrolplane/demo", "--type=merge", `--patch={"spec": {"version": "v1.35.0"}}`)
		Eventually(live).Should(HaveCondition(controlplanev1.ControlPlaneSyncedCondition, "False", infrav1.ReasonPlanPending))
		Expect(Get[infrav1.WorkspaceTemplateApply](ns, "demo-control-plane").Status.PendingPlan.Text).To(And(ContainSubstring(`"1.34" -> "1.35"`), Not(ContainSubstring("k8s-aws-v1"))))
		Eventually(token).ShouldNot(Equal(first))
		Expect(live()).To(HaveField("Status.Version", "v1.34.1"))

		ns.Kubectl(ctx, "delete", "--timeout=5m", "-f", filepath.Join(eks, "cluster.yaml"))
		Expect(aws.vpcs()).To(BeEmpty())
	})

	It("an ephemeral resource is no replacement, and holds no plan", func() {
		const module = `
			ephemeral "aws_eks_cluster_auth" "this" { name = "any" }
			resource "terraform_data" "login" {
			  provisioner "local-exec" { command = "test -n '${ephemeral.aws_eks_cluster_auth.this.token}'" }
			}
			`
		template := ns.Template(name, module)
		template.Spec.Template.Spec.ProviderConfigRef = &infrav1.Reference{Name: "aws"}
		apply.Spec.Variables = map[string]string{"region": "us-west-2"}
		ns.Create(ctx, credentials(string(aws)))
		buildFrom(template)
		setModule(module + `output "new" { value = 1 }`)
		Eventually(status).Should(Or(HaveField("Outputs", HaveKey("new")), HaveField("PendingPlan", Not(BeNil()))))
		Expect(status().PendingPlan).To(BeNil())
	})

	It("SIGTERM lists a VPC that was created, but whose reply never came, and an import recovers it", func() {
		target, err := url.Parse(string(aws))
		Expect(err).NotTo(HaveOccurred())
		proxy, created := httputil.NewSingleHostReverseProxy(target), make(chan struct{}, 1)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(body))
			if !bytes.HasPrefix(body, []byte("Action=CreateVpc&")) {
				proxy.ServeHTTP(w, r)
				return
			}
			proxy.ServeHTTP(httptest.NewRecorder(), r)
			created <- struct{}{}
			<-r.Context().Done()
		}))
		DeferCleanup(server.Close)
		DeferCleanup(server.CloseClientConnections)
		const module = `resource "aws_vpc" "this" { cidr_block = "10.0.0.0/16" }`
		template := ns.Template(name, module)
		template.Spec.Template.Spec.ProviderConfigRef = &infrav1.Reference{Name: "aws"}
		apply.Spec.Variables = map[string]string{"region": "us-west-2"}
		ns.Create(ctx, credentials(server.URL), template, apply)

		Eventually(created).Should(Receive())
		Expect(box.Pods.SignalJob(ns.Key(status().JobName), syscall.SIGTERM)).To(Succeed())
		Eventually(liveApply).Should(HaveCondition(synced, "False", infrav1.ReasonInterrupted))
		Expect(status().UnaccountedResources).To(ConsistOf(infrav1.UnaccountedResource{Address: "aws_vpc.this", Progress: infrav1.CreateBegun}))
		leaked := aws.vpcs()
		Expect(leaked).To(HaveLen(1))

		setModule(module + fmt.Sprintf(`
			output "id" { value = aws_vpc.this.id }
			import {
			  to = aws_vpc.this
			  id = %q
			}`, leaked[0]))
		ns.Patch(ctx, apply, fmt.Sprintf(`{"spec": {"acknowledgedInterruption": %q}}`, status().JobName))
		Eventually(liveApply).Should(And(beSynced, HaveField("Status.Outputs", HaveKeyWithValue("id", leaked[0]))))
		Expect(aws.vpcs()).To(Equal(leaked))
	})
})

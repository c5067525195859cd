//go:build tofu

package tofu_test

import (
	"archive/zip"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing/fstest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/runner/state"
	. "github.com/sluice-fleet/sluice/test/harness"
)

func keyOf(name, key string) *infrav1.KeyReference {
	return &infrav1.KeyReference{Reference: infrav1.Reference{Name: name}, Key: key}
}

var _ = Describe("An apply", func() {
	It("passes every kind of input, gives outputs, and destroys after its template and Secrets are deleted", func() {
		const odd = `a "b" ${c} %{d} $(HOME) \n`
		template := ns.Template(name, file("vpc", "1")+`
			terraform {
			  backend "s3" { bucket = "ignored" }
			}
			variable "odd" {}
			variable "zones" { type = list(string) }
			variable "size" { type = number }
			variable "password" { sensitive = true }
			variable "from_credentials" {}
			variable "from_env" {}
			output "odd" { value = var.odd }
			output "all" { value = [var.zones, var.size, var.from_credentials, var.from_env] }
			output "password" {
			  value     = var.password
			  sensitive = true
			}`,
			infrav1.Var{Key: "odd", Value: "${odd}"}, infrav1.Var{Key: "zones", Value: `["a", "b"]`})
		spec := &template.Spec.Template.Spec
		spec.ProviderConfigRef, spec.WriteConnectionSecretToRef = &infrav1.Reference{Name: "cloud"}, &infrav1.Reference{Name: "outputs"}
		spec.ForProvider.Env = []infrav1.EnvVar{{Name: "TF_VAR_from_env", SecretKeyRef: keyOf("vars", "env")}}
		spec.ForProvider.VarFiles = []infrav1.VarFile{
			{Source: "ConfigMapKey", Format: "JSON", ConfigMapKeyRef: keyOf("vars", "file")}, {Source: "SecretKey", SecretKeyRef: keyOf("vars", "file")},
		}
		apply.Spec.Variables = map[string]string{"odd": odd}
		ns.Create(ctx, template, apply,
			secret("cloud", map[string]string{"TF_VAR_from_credentials": "c", "TF_VAR_from_env": "loses"}),
			secret("vars", map[string]string{"file": `password = "hunter2"`, "env": "e"}),
			&corev1.ConfigMap{ObjectMeta: ns.Meta("vars"), Data: map[string]string{"file": `{"size": 3, "password": "loses", "odd": "loses"}`}})
		Eventually(liveApply).Should(And(beSynced, HaveCondition(ready, "True", infrav1.ReasonReady)))
		Expect(files()).To(Equal(map[string]string{"vpc": "1"}))
		Expect(status().Outputs).To(Equal(map[string]string{"odd": odd, "all": `[["a","b"],3,"c","e"]`}))
		Expect(Get[corev1.Secret](ns, "outputs").Data).To(HaveKeyWithValue("password", []byte("hunter2")))

		ns.Kubectl(ctx, "delete", "--wait=false", "workspacetemplate/"+name, "secret/cloud", "secret/vars", "configmap/vars")
		ns.Delete(ctx, apply)
		Eventually(ns.Exists(apply)).Should(BeFalse())
		Expect(files()).To(BeEmpty())
		Eventually(func() string { return ns.Kubectl(ctx, "get", "secrets,jobs", "-o=name") }).Should(Equal("secret/outputs\n"))
		Expect(jobLogs()).To(And(ContainSubstring("Destruction complete"), Not(ContainSubstring("hunter2"))))
	})

	It("holds a plan, and carries out only the one that was approved", func() {
		build(file("vpc", "1"))
		setModule(file("vpc", "1") + file("subnet", "1"))
		Eventually(liveApply).Should(HaveCondition(synced, "False", infrav1.ReasonPlanPending, "1 to create"))
		first := status().PendingPlan
		Expect(first.Changes).To(ConsistOf(infrav1.PlannedChange{Address: "terraform_data.subnet", Action: infrav1.ChangeCreate}))

		setModule(file("vpc", "1") + file("subnet", "2"))
		ns.Patch(ctx, apply, fmt.Sprintf(`{"spec": {"approvedPlan": %q}}`, first.ID))
		Eventually(status).Should(HaveField("PendingPlan", And(Not(BeNil()), HaveField("ID", Not(Equal(first.ID))))))
		Expect(files()).To(Equal(map[string]string{"vpc": "1"}))

		ns.Patch(ctx, apply, fmt.Sprintf(`{"spec": {"approvedPlan": %q}}`, status().PendingPlan.ID))
		Eventually(liveApply).Should(And(beSynced, HaveField("Status.PendingPlan", BeNil())))
		Expect(files()).To(Equal(map[string]string{"vpc": "1", "subnet": "2"}))
	})

	It("under Automatic adds by itself, and holds a replacement and a forgetting", func() {
		apply.Spec.ApplyPolicy = infrav1.ApplyPolicyAutomatic
		build(file("vpc", "1"))
		setModule(file("vpc", "1") + file("subnet", "1"))
		Eventually(files).Should(HaveKey("subnet"))

		setModule(file("gateway", "1") + file("vpc", "2") + file("subnet", "1"))
		Eventually(liveApply).Should(HaveCondition(synced, "False", infrav1.ReasonPlanPending, "1 to create, 1 to replace"))
		Expect(status().PendingPlan.Changes[0]).To(Equal(
			infrav1.PlannedChange{Address: "terraform_data.vpc", Action: infrav1.ChangeReplace, Attributes: []string{"triggers_replace"}}))

		setModule(file("vpc", "1") + "removed { from = terraform_data.subnet }")
		Eventually(liveApply).Should(HaveCondition(synced, "False", infrav1.ReasonPlanPending, "1 to forget"))
		Expect(files()).To(Equal(map[string]string{"vpc": "1", "subnet": "1"}))
	})

	It("takes no resource for lost that was only moved while the credentials changed", func() {
		template := ns.Template(name, `resource "terraform_data" "old" { for_each = toset(["a b"]) }`)
		template.Spec.Template.Spec.ProviderConfigRef = &infrav1.Reference{Name: "cloud"}
		ns.Create(ctx, secret("cloud", nil), template, apply)
		Eventually(liveApply).Should(beSynced)
		ns.Patch(ctx, secret("cloud", nil), `{"stringData": {"KEY": "rotated"}}`)
		setModule(`resource "terraform_data" "new" { for_each = toset(["a b"]) }
			output "moved" { value = true }
			moved {
			  from = terraform_data.old
			  to   = terraform_data.new
			}`)
		Eventually(status).Should(HaveField("Outputs", HaveKey("moved")))
	})

	It("fetches a remote module, and runs in its entrypoint", func() {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			defer GinkgoRecover()
			archive := zip.NewWriter(w)
			Expect(archive.AddFS(fstest.MapFS{
				"stacks/net/main.tf":  {Data: []byte(`module "vpc" { source = "../../modules/vpc" }`), Mode: 0o644},
				"modules/vpc/main.tf": {Data: []byte(file("vpc", "1")), Mode: 0o644},
			})).To(Succeed())
			Expect(archive.Close()).To(Succeed())
		}))
		DeferCleanup(server.Close)
		template := ns.Template(name, server.URL+"/module.zip")
		template.Spec.Template.Spec.ForProvider.Source = infrav1.ModuleSourceRemote
		ns.Create(ctx, template, apply)
		Eventually(liveApply).Should(HaveCondition(synced, "False", infrav1.ReasonRunFailed, "entrypoint"))
		setParameters(map[string]any{"entrypoint": "stacks/net"})
		Eventually(liveApply).Should(beSynced)
		Expect(files()).To(HaveKey("vpc"))
	})

	It("changes nothing if the state would not fit", func() {
		template := ns.Template(name, file("vpc", "1"))
		for i := range 2 {
			noise := make([]byte, 500<<10)
			Expect(rand.Read(noise)).Error().NotTo(HaveOccurred())
			blob := fmt.Sprint("blob", i)
			ns.Create(ctx, secret(blob, map[string]string{"file": fmt.Sprintf("%s = %q", blob, base64.StdEncoding.EncodeToString(noise))}))
			module := &template.Spec.Template.Spec.ForProvider
			module.Module += fmt.Sprintf("variable %[1]q {}\nresource \"terraform_data\" %[1]q { input = var.%[1]s }\n", blob)
			module.VarFiles = append(module.VarFiles, infrav1.VarFile{Source: "SecretKey", SecretKeyRef: keyOf(blob, "file")})
		}
		ns.Create(ctx, template, apply)
		Eventually(liveApply).Should(HaveCondition(synced, "False", infrav1.ReasonRunFailed, "nothing was changed", "split the module"))
		Expect(files()).To(BeEmpty())
	})

	It("neither builds twice nor pretends to destroy when its state Secret is gone, and goes on when it is back", func() {
		build(file("vpc", "1"))
		backup := Get[corev1.Secret](ns, state.SecretName(name))
		ns.Delete(ctx, backup)
		ns.Patch(ctx, ns.StateSecret(name), `{"metadata": {"finalizers": null}}`)
		missing := HaveCondition(synced, "False", infrav1.ReasonStateMissing)
		Eventually(liveApply).Should(missing)
		setModule(file("vpc", "1") + file("subnet", "1"))
		ns.Delete(ctx, apply)
		Eventually(liveApply).Should(HaveCondition(ready, "False", infrav1.ReasonDeleting, "is gone"))
		awaitReconcile()
		Expect(liveApply()).To(missing)
		Expect(ns.Jobs()()).To(HaveLen(1))
		Expect(files()).To(Equal(map[string]string{"vpc": "1"}))

		backup.ResourceVersion = ""
		ns.Create(ctx, backup)
		Eventually(ns.Exists(apply)).Should(BeFalse())
		Expect(files()).To(BeEmpty())
	})
})

var _ = Describe("A CAPTCluster", func() {
	It("names the cause of each mistake in its template, and is Ready once they are fixed", func() {
		live := Live[infrav1.CAPTCluster](ns, "demo")
		template := ns.Template(name, "\nresource \"terraform_data\" \"vpc\" {")
		template.Spec.Template.Spec.ForProvider.Env = []infrav1.EnvVar{{Name: "TF_VAR_key", SecretKeyRef: keyOf("cloud", "key")}}
		ns.Create(ctx, secret("cloud", map[string]string{"key": "hunter2"}), template, ns.CAPTCluster("demo", name), ns.Parent("demo", "demo"))
		Eventually(live).Should(HaveCondition(ready, "False", infrav1.ReasonRunFailed, "Unclosed configuration block", "main.tf:2"))

		setModule(`variable "cidr" {}`)
		Eventually(live).Should(HaveCondition(ready, "False", infrav1.ReasonRunFailed, "No value for required variable", `"cidr"`))

		setModule("variable \"key\" {}\noutput \"x\" { value = tonumber(var.key) }")
		Eventually(live).Should(HaveCondition(ready, "False", infrav1.ReasonRunFailed, `cannot convert "(secret)"`))
		Expect(jobLogs()).NotTo(ContainSubstring("hunter2"))

		setModule(file("vpc", "1"))
		Eventually(live).Should(HaveCondition(ready, "False", infrav1.ReasonVPCIDMissing, "vpc_id"))

		setModule(file("vpc", "1") + `output "vpc_id" { value = "vpc-1" }`)
		Eventually(live).Should(And(HaveCondition(ready, "True", infrav1.ReasonReady), HaveField("Status.VPCID", "vpc-1")))
		Expect(files()).To(Equal(map[string]string{"vpc": "1"}))
	})
})

//go:build tofu

package tofu_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/test/controlplane"
	. "github.com/sluice-fleet/sluice/test/harness"
)

func plugin(args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, filepath.Join(controlplane.Root(), "bin", "kubectl-sluice"), append(args, "--namespace", ns.Name)...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+box.Kubeconfig)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

var _ = Describe("A held plan", func() {
	It("shows old and new values but no secret, names what has changed since its approval, and is approved with the plugin", func() {
		module := func(cidr, marked string) string {
			return fmt.Sprintf(`
				variable "unmarked" {}
				resource "terraform_data" "vpc" { input = %q }
				resource "terraform_data" "marked" { input = sensitive(%q) }
				resource "terraform_data" "unmarked" { input = "user:${var.unmarked}" }
				output "cidr" { value = terraform_data.vpc.input }`, cidr, marked)
		}
		template := ns.Template(name, module("10.0.0.0/16", "first-marked"))
		template.Spec.Template.Spec.ForProvider.Env = []infrav1.EnvVar{{Name: "TF_VAR_unmarked", SecretKeyRef: keyOf("vars", "password")}}
		ns.Create(ctx, secret("vars", map[string]string{"password": "first-unmarked"}))
		buildFrom(template)
		output, err := plugin("plan", name)
		Expect(err).To(HaveOccurred())
		Expect(output).To(ContainSubstring("no plan of net waits"))

		ns.Patch(ctx, secret("vars", nil), `{"stringData": {"password": "second-unmarked"}}`)
		setModule(module("10.1.0.0/16", "second-marked"))
		Eventually(liveApply).Should(HaveCondition(synced, "False", infrav1.ReasonPlanPending))
		first := status().PendingPlan
		Expect(first.Text).To(And(ContainSubstring(`"10.0.0.0/16" -> "10.1.0.0/16"`), ContainSubstring("(sensitive value)")))
		Expect(plugin("plan", name)).To(And(ContainSubstring(first.Text), ContainSubstring("approve-plan net --id "+first.ID)))
		Expect(ns.Kubectl(ctx, "get", "wtapply,events", "-o=yaml") + jobLogs()).NotTo(MatchRegexp("(first|second)-(un)?marked"))

		ns.Kubectl(ctx, "annotate", "wtapply", name, "cluster.x-k8s.io/paused=")
		ns.Patch(ctx, apply, fmt.Sprintf(`{"spec": {"approvedPlan": %q}}`, first.ID))
		setModule(module("10.2.0.0/16", "second-marked"))
		ns.Kubectl(ctx, "annotate", "wtapply", name, "cluster.x-k8s.io/paused-")
		Eventually(liveApply).Should(HaveCondition(synced, "False", infrav1.ReasonPlanPending, first.ID+" was approved, but has since changed in terraform_data.vpc.input;"))
		output, err = plugin("approve-plan", name, "--id", first.ID)
		Expect(err).To(HaveOccurred())
		Expect(output).To(ContainSubstring("no longer waits"))

		Expect(plugin("approve-plan", name)).To(ContainSubstring(`-> "10.2.0.0/16"`))
		Eventually(liveApply).Should(And(beSynced, HaveField("Status.Outputs", HaveKeyWithValue("cidr", "10.2.0.0/16"))))

		setModule(module("10.3.0.0/16", "second-marked"))
		Eventually(liveApply).Should(HaveCondition(synced, "False", infrav1.ReasonPlanPending))
		Expect(plugin("approve-plan", name, "--id", status().PendingPlan.ID)).To(ContainSubstring("Approved"))
		Eventually(status).Should(HaveField("Outputs", HaveKeyWithValue("cidr", "10.3.0.0/16")))
	})
})

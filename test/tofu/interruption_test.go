//go:build tofu

package tofu_test

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	. "github.com/sluice-fleet/sluice/test/harness"
)

var _ = Describe("In mid-apply", func() {
	var job string
	openGate := func() { Expect(os.WriteFile(filepath.Join(resourceDir, "gate"), nil, 0o600)).To(Succeed()) }

	BeforeEach(func() {
		ns.Create(ctx, apply, ns.Template(name, file("vpc", "1")+fmt.Sprintf(`
			resource "terraform_data" "nat" {
			  for_each = toset(["a"])
			  input    = terraform_data.vpc.id
			  provisioner "local-exec" { command = "cd %s; touch waiting; until [ -e gate ]; do sleep 0.1; done" }
			}
			resource "terraform_data" "route" { input = terraform_data.nat["a"].id }`, resourceDir)))
		Eventually(files).Should(HaveKey("waiting"))
		Eventually(ns.Record(name)).Should(HaveField("Run.Journal", HaveKeyWithValue(`terraform_data.nat["a"]`, HaveField("Progress", infrav1.CreateBegun))))
		job = status().JobName
	})

	It("SIGTERM saves the state, and a retry builds nothing twice", func() {
		Expect(box.Pods.SignalJob(ns.Key(job), syscall.SIGTERM)).To(Succeed())
		Eventually(liveApply).Should(HaveCondition(synced, "False", infrav1.ReasonRunFailed, "told to stop"))
		Expect(status().UnaccountedResources).To(BeEmpty())
		openGate()
		Eventually(liveApply).Should(beSynced)
		Expect(files()).To(HaveKeyWithValue("vpc", "1"))
	})

	It("deleting the Job saves the state too, so that a destroy finds what was built", func() {
		ns.Delete(ctx, Get[batchv1.Job](ns, job), client.PropagationPolicy("Background"))
		ns.Delete(ctx, apply)
		Eventually(ns.Exists(apply)).Should(BeFalse())
		Expect(files()).NotTo(HaveKey("vpc"))
	})

	It("SIGKILL lists what the state lacks, and nothing runs until that is acknowledged", func() {
		Expect(box.Pods.SignalJob(ns.Key(job), syscall.SIGKILL)).To(Succeed())
		Eventually(liveApply).Should(HaveCondition(synced, "False", infrav1.ReasonInterrupted, job))
		Expect(status().UnaccountedResources).To(ConsistOf(
			And(HaveField("Address", "terraform_data.vpc"), HaveField("Progress", infrav1.CreateFinished), HaveField("ID", Not(BeEmpty()))),
			infrav1.UnaccountedResource{Address: `terraform_data.nat["a"]`, Progress: infrav1.CreateBegun},
			infrav1.UnaccountedResource{Address: "terraform_data.route", Progress: infrav1.CreatePlanned}))
		openGate()
		awaitReconcile()
		Expect(ns.Jobs()()).To(ConsistOf(job))

		Expect(os.Remove(filepath.Join(resourceDir, "vpc"))).To(Succeed())
		ns.Patch(ctx, apply, fmt.Sprintf(`{"spec": {"acknowledgedInterruption": %q}}`, job))
		Eventually(liveApply).Should(And(beSynced, HaveField("Status.UnaccountedResources", BeEmpty())))
		Expect(files()).To(HaveKeyWithValue("vpc", "1"))
	})
})

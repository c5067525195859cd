package captcluster_test

import (
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/runner/state"
	. "github.com/sluice-fleet/sluice/test/harness"
)

var _ = Describe("Deleting a CAPTCluster", func() {
	for _, propagation := range []client.PropagationPolicy{"Background", "Foreground"} {
		Context("in the "+string(propagation), func() {
			BeforeEach(func() { needControllerManager() })

			It("waits until the VPC is destroyed, through a failure", func() {
				provision()
				ns.Delete(ctx, cluster, propagation)
				ns.AwaitRun(applyName, state.Destroy).Report(state.Result{Error: "DependencyViolation"})
				Eventually(liveCluster).Should(HaveCondition(ready, "False", infrav1.ReasonDeleting, "DependencyViolation"))

				mgr.Restart("--runner-image=runner:2") // Skips the backoff.
				DeferCleanup(mgr.Stop)
				ns.AwaitRun(applyName, state.Destroy).Succeed(nil)
				Eventually(ns.Exists(cluster)).Should(BeFalse())
				Expect(applyExists()).To(BeFalse())
				Expect(ns.Exists(ns.StateSecret(applyName))()).To(BeFalse())
			})

			It("leaves the VPC of one that something else now manages", func() {
				provision()
				ns.Kubectl(ctx, "annotate", "captcluster/demo", clusterv1.ManagedByAnnotation+"=other")
				ns.Delete(ctx, cluster, propagation)
				expectRetained()
			})

			It("retains the VPC, although the apply has not been told, and a successor takes it over", func() {
				provision()
				mgr.Stop()
				ns.Patch(ctx, cluster, `{"spec": {"retainVpcOnDelete": true}}`)
				ns.Delete(ctx, cluster, propagation)
				if propagation == "Foreground" {
					mgr.Start("--controllers=workspace")
					expectRetained()
				}
				mgr.Restart()
				Eventually(ns.Exists(cluster)).Should(BeFalse())
				expectRetained()

				ns.Create(ctx, ns.CAPTCluster("demo", "vpc"))
				run := ns.AwaitRun(applyName, state.Apply)
				Expect(run.Policy).To(Equal(infrav1.ApplyPolicyManual), "a plan against retained state needs approval")
				run.Report(state.Result{})
				Eventually(liveCluster).Should(HaveField("Status.VPCID", "vpc-1"))
			})
		})
	}

	It("destroys again once retainVpcOnDelete is unset", func() {
		cluster.Spec.RetainVPCOnDelete = true
		provision()
		Expect(liveApply()).To(HaveField("Spec.RetainWorkspaceOnDelete", true))
		ns.Patch(ctx, cluster, `{"spec": {"retainVpcOnDelete": false}}`)
		ns.Delete(ctx, cluster)
		ns.AwaitRun(applyName, state.Destroy)
	})

	It("does not destroy a retained VPC that it refused for being in another region", func() {
		cluster.Spec.RetainVPCOnDelete = true
		provision()
		ns.Delete(ctx, cluster)
		Eventually(ns.Exists(cluster)).Should(BeFalse())

		cluster = ns.CAPTCluster("demo", "vpc")
		cluster.Spec.Region = "eu-west-1"
		ns.Create(ctx, cluster)
		Eventually(liveCluster).Should(And(HaveCondition(ready, "False", infrav1.ReasonRegionChanged, "us-west-2"), HaveField("Status.VPCID", "")))
		ns.Delete(ctx, cluster)
		expectRetained()
	})

	It("with --cascade=orphan leaves the apply, for a successor", func() {
		needControllerManager()
		provision()
		ns.Delete(ctx, cluster, client.PropagationPolicy(metav1.DeletePropagationOrphan))
		Eventually(ns.Exists(cluster)).Should(BeFalse())
		mgr.AwaitReconciled(ns)
		Expect(liveApply()).To(And(HaveField("DeletionTimestamp", BeNil()), HaveField("OwnerReferences", BeEmpty())))

		ns.Create(ctx, ns.CAPTCluster("demo", "vpc"))
		Eventually(liveCluster).Should(HaveField("Status.VPCID", "vpc-1"))
	})

	It("by stripping its finalizer destroys nothing", func() {
		needControllerManager()
		provision()
		mgr.Stop()
		ns.Patch(ctx, cluster, `{"metadata": {"finalizers": null}}`)
		ns.Delete(ctx, cluster)
		mgr.Start()
		expectRetained()
		Eventually(ns.EventReasons(applyName)).Should(ContainElement(infrav1.ReasonRetained))
	})

	It("right after creating it leaves nothing, at whichever step it is caught", func() {
		const tries = 6
		for i := range tries {
			name := fmt.Sprint("quick-", i)
			ns.Create(ctx, ns.Parent(name, name), ns.CAPTCluster(name, "vpc"))
			if i >= tries/2 {
				Eventually(ns.Exists(ns.Apply(name+"-vpc", ""))).Should(BeTrue())
			}
			if i == tries-1 {
				ns.AwaitRun(name+"-vpc", state.Apply)
			}
			ns.Delete(ctx, ns.CAPTCluster(name, ""))
		}
		Eventually(func() string {
			return ns.Kubectl(ctx, "get", "captclusters,wtapply,jobs,secrets,roles,rolebindings,serviceaccounts", "-o=name", "--field-selector=metadata.name!=default")
		}).Should(BeEmpty())
	})
})

// The steps are those of clusterctl's mover, with another namespace for the other hub.
var _ = Describe("clusterctl move", func() {
	It("is held while a Job runs, destroys nothing here, and builds nothing there", func() {
		needControllerManager()
		ns.Create(ctx, parent)
		cluster.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(parent, clusterv1.GroupVersion.WithKind("Cluster"))}
		ns.Create(ctx, cluster)
		run := ns.AwaitRun(applyName, state.Apply)
		run.Begin(nil)

		By("pausing, and waiting for block-move to go")
		ns.Patch(ctx, parent, `{"spec": {"paused": true}}`)
		blocking := HaveField("Annotations", HaveKey(clusterctlv1.BlockMoveAnnotation))
		Eventually(liveApply).Should(And(HaveCondition(paused, "True", infrav1.ReasonPaused), blocking))
		run.Succeed(map[string]any{"vpc_id": "vpc-1"})
		Eventually(liveApply).ShouldNot(blocking)

		By("finding what has no owner by its label")
		Expect(ns.Kubectl(ctx, "get", "crds", "-o=name", "-l", clusterctlv1.ClusterctlLabel+",cluster.x-k8s.io/v1beta2=v1beta1")).To(And(
			ContainSubstring("/captclusters."), ContainSubstring("/captclustertemplates."), ContainSubstring("/workspacetemplateapplies.")))
		Expect(ns.Kubectl(ctx, "get", "crds,secrets", "-o=name", "-l", clusterctlv1.ClusterctlLabel+"/move")).To(And(
			ContainSubstring("/workspacetemplates."), ContainSubstring("secret/"+state.SecretName(applyName))))

		By("creating owners first")
		source, target := ns, NewNamespace(ctx, hub)
		objects := []client.Object{parent, ns.StateSecret(applyName), ns.Template("vpc", ""), cluster, ns.Apply(applyName, "")}
		uids := map[types.UID]types.UID{}
		for _, object := range objects {
			Expect(hub.Client.Get(ctx, client.ObjectKeyFromObject(object), object)).To(Succeed())
			moved := object.DeepCopyObject().(client.Object)
			moved.SetNamespace(target.Name)
			moved.SetResourceVersion("")
			for i, owner := range moved.GetOwnerReferences() {
				moved.GetOwnerReferences()[i].UID = uids[owner.UID]
			}
			target.Create(ctx, moved)
			uids[object.GetUID()] = moved.GetUID()
		}

		By("deleting owners last")
		for _, object := range slices.Backward(objects) {
			Expect(hub.Client.Patch(ctx, object, client.RawPatch(types.JSONPatchType, fmt.Appendf(nil,
				`[{"op": "add", "path": "/metadata/annotations", "value": {%q: ""}}]`, clusterctlv1.DeleteForMoveAnnotation)))).To(Succeed())
			source.Delete(ctx, object)
			if len(object.GetFinalizers()) > 0 {
				// Unpaused, to show that the annotation alone is enough.
				if _, isApply := object.(*infrav1.WorkspaceTemplateApply); isApply {
					source.Patch(ctx, parent, `{"spec": {"paused": false}}`)
					mgr.AwaitReconciled(ns)
					Expect(source.Record(applyName)()).To(HaveField("Run", BeNil()))
					source.Patch(ctx, parent, `{"spec": {"paused": true}}`)
					Eventually(liveCluster).Should(HaveCondition(paused, "True", infrav1.ReasonPaused))
				}
				source.Patch(ctx, object, `{"metadata": {"finalizers": []}}`)
			}
		}
		Eventually(source.Jobs()).Should(BeEmpty())
		Eventually(source.Exists(&corev1.ServiceAccount{ObjectMeta: source.Meta("runner-" + applyName)})).Should(BeFalse())
		Expect(target.Jobs()()).To(BeEmpty())

		By("resuming on the other side")
		ns = target
		ns.Patch(ctx, ns.Parent("prod", ""), `{"spec": {"paused": false}}`)
		Eventually(liveCluster).Should(And(HaveCondition(ready, "True", infrav1.ReasonReady), HaveField("Status.VPCID", "vpc-1")))
		check := ns.AwaitRun(applyName, state.Apply)
		Expect(check.Policy).To(Equal(infrav1.ApplyPolicyManual), "the only run there is a plan that needs approval")
		Expect(Get[batchv1.Job](ns, check.Job).Spec.Template.Spec.Containers[0].Args).To(ContainElement("--state-secret=" + state.SecretName(applyName)))
	})
})

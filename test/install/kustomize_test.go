package install_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

var _ = It("lets configMapGenerator feed a Placement", func() {
	built := kustomize(`
components: [config/components/configmap-names]
resources: [placement.yaml]
configMapGenerator: [{name: shop, literals: [app=one]}]`, map[string]string{"placement.yaml": `
apiVersion: fleet.sluice.dev/v1alpha1
kind: Placement
metadata: {name: shop}
spec: {targetSelector: {}, sources: [{inline: text}, {configMapRef: {name: shop}}]}`})
	name := all[corev1.ConfigMap](built, "ConfigMap")[0].Name
	Expect(name).To(HavePrefix("shop-"))
	Expect(all[fleetv1.Placement](built, "Placement")[0].Spec.Sources[1].ConfigMapRef.Name).To(Equal(name))
})

var _ = Describe("The installer", func() {
	DescribeTable("takes an image", func(image string) {
		rendered, err := script(hub, "render.sh", "config/default", image)
		Expect(err).NotTo(HaveOccurred(), rendered)
		Expect(all[appsv1.Deployment](rendered, "Deployment")).To(ConsistOf(HaveField("Spec.Template.Spec.Containers", ConsistOf(HaveField("Image", image)))))
	},
		Entry("with a tag that looks like a number", "sluice:1.10"),
		Entry("from a registry with a port", "localhost:5000/team/sluice:v1"),
		Entry("by digest", "example.com/sluice@sha256:"+strings.Repeat("0", 64)),
		Entry("by tag and digest", "example.com/sluice:v1@sha256:"+strings.Repeat("0", 64)),
	)

	It("takes a runner's image", func() {
		rendered, err := script(hub, "render.sh", "config/default", "sluice:v1", "runner:v2")
		Expect(err).NotTo(HaveOccurred(), rendered)
		Expect(all[appsv1.Deployment](rendered, "Deployment")[0].Spec.Template.Spec.Containers[0].Args).To(ContainElement("--runner-image=runner:v2"))
	})

	DescribeTable("names what is not one", func(image string) {
		output, err := script(hub, "render.sh", "config/default", image)
		Expect(err).To(HaveOccurred())
		Expect(output).To(HavePrefix("'" + image + "' is not an image"))
	},
		Entry("without a tag", "localhost:5000/sluice"),
		Entry("with a space", "sluice:v1 "),
		Entry("empty", ""),
	)
})

// test/e2e ends with the removal itself.
var _ = It("is not removed while a SyncTarget is left", func() {
	target := &fleetv1.SyncTarget{ObjectMeta: ns.Meta("edge")}
	ns.Create(ctx, target)
	output, err := script(hub, "undeploy.sh")
	Expect(err).To(HaveOccurred())
	Expect(output).To(ContainSubstring("SyncTarget " + ns.Name + "/edge"))
	Expect(ns.Exists(target)()).To(BeTrue())
})

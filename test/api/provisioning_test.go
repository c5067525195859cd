package api_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

func applyInfrastructure(kind, name, spec string, options ...client.ApplyOption) error {
	if kind == "WorkspaceTemplate" || kind == "CAPTClusterTemplate" {
		spec = "template: {spec: {" + spec + "}}"
	}
	object := &unstructured.Unstructured{}
	Expect(yaml.Unmarshal(fmt.Appendf(nil, "{apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: %s, metadata: {name: %s, namespace: %s}, spec: {%s}}",
		kind, name, ns.Name, spec), object)).To(Succeed())
	return hub.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), append(options, client.FieldOwner("test"))...)
}

const builtVPC = "region: us-west-2, vpcTemplateRef: {name: vpc}"

var _ = DescribeTable("A wrong provisioning spec is refused, with the cause", func(kind, spec, cause string) {
	Expect(applyInfrastructure(kind, "wrong", spec)).To(MatchError(ContainSubstring(cause)))
},
	func(kind, spec, _ string) string { return kind + " with " + spec },
	Entry(nil, "CAPTCluster", "region: us-west-2", "exactly one"),
	Entry(nil, "CAPTCluster", builtVPC+", existingVpcId: vpc-1", "exactly one"),
	Entry(nil, "CAPTClusterTemplate", builtVPC+", existingVpcId: vpc-1", "exactly one"),
	Entry(nil, "CAPTCluster", "vpcTemplateRef: {name: vpc}", "spec.region"),
	Entry(nil, "CAPTCluster", "region: us-west-2, existingVpcId: ''", "spec.existingVpcId"),
	Entry(nil, "CAPTCluster", "region: us-west-2, existingVpcId: vpc-1, retainVpcOnDelete: true", "spec.retainVpcOnDelete"),
	Entry(nil, "CAPTCluster", builtVPC+", variables: {region: eu-west-1}", "set by Sluice"),
	Entry(nil, "CAPTCluster", builtVPC+", variables: {'a b': c}", "spec.variables"),
	Entry(nil, "WorkspaceTemplate", "forProvider: {module: ''}", "module"),
	Entry(nil, "WorkspaceTemplate", "forProvider: {module: x, entrypoint: a}", "entrypoint"),
	Entry(nil, "WorkspaceTemplate", "forProvider: {source: Remote, module: x, entrypoint: a/../..}", "entrypoint"),
	Entry(nil, "WorkspaceTemplate", "forProvider: {module: x, varFiles: [{source: SecretKey, configMapKeyRef: {name: a, key: b}}]}", "varFiles[0]"),
	Entry(nil, "WorkspaceTemplate", "forProvider: {module: x, env: [{name: A, value: a, secretKeyRef: {name: a, key: b}}]}", "env[0]"),
	Entry(nil, "WorkspaceTemplate", "forProvider: {module: x}, runner: {memory: '1e1.5'}", "memory"),
	Entry(nil, "WorkspaceTemplateApply", "templateRef: {name: a}, driftCheckInterval: 1d", "driftCheckInterval"),
	Entry(nil, "WorkspaceTemplateApply", "templateRef: {name: a}, applyPolicy: Always", "applyPolicy"),
)

var _ = DescribeTable("A reference may name its own namespace, and no other", func(kind, spec string) {
	// The policy takes effect a moment after it is installed.
	Eventually(func() error {
		return applyInfrastructure(kind, "a", strings.ReplaceAll(spec, "REF", "name: x, namespace: other"), client.DryRunAll)
	}).Should(MatchError(ContainSubstring("the reference to x names the namespace other")))
	Expect(applyInfrastructure(kind, "a", strings.ReplaceAll(spec, "REF", "name: x, namespace: "+ns.Name))).To(Succeed())
},
	func(kind, spec string) string { return kind + " with " + spec },
	Entry(nil, "CAPTCluster", "region: a, vpcTemplateRef: {REF}"),
	Entry(nil, "CAPTClusterTemplate", "region: a, vpcTemplateRef: {REF}"),
	Entry(nil, "WorkspaceTemplate", "forProvider: {module: x}, providerConfigRef: {REF}"),
	Entry(nil, "WorkspaceTemplate", "forProvider: {module: x}, writeConnectionSecretToRef: {REF}"),
	Entry(nil, "WorkspaceTemplate", "forProvider: {module: x, varFiles: [{source: SecretKey, secretKeyRef: {REF, key: k}}]}"),
	Entry(nil, "WorkspaceTemplate", "forProvider: {module: x, env: [{name: A}, {name: B, configMapKeyRef: {REF, key: k}}]}"),
	Entry(nil, "WorkspaceTemplateApply", "templateRef: {REF}"),
	Entry(nil, "WorkspaceTemplateApply", "templateRef: {name: a}, waitForSecrets: [{name: a}, {REF}]"),
	Entry(nil, "WorkspaceTemplateApply", "templateRef: {name: a}, waitForWorkspaces: [{REF}]"),
)

var _ = Describe("A CAPTCluster", func() {
	It("keeps its region, and where its VPC comes from", func() {
		const existing = "region: us-west-2, existingVpcId: vpc-1"
		Expect(applyInfrastructure("CAPTCluster", "built", builtVPC)).To(Succeed())
		Expect(applyInfrastructure("CAPTCluster", "built", "region: us-west-2, vpcTemplateRef: {name: another}")).To(Succeed())
		Expect(applyInfrastructure("CAPTCluster", "built", "region: eu-west-1, vpcTemplateRef: {name: vpc}")).To(MatchError(ContainSubstring("spec.region")))
		Expect(applyInfrastructure("CAPTCluster", "built", existing)).To(MatchError(ContainSubstring("spec.existingVpcId")))
		Expect(applyInfrastructure("CAPTCluster", "given", existing)).To(Succeed())
		Expect(applyInfrastructure("CAPTCluster", "given", existing+"0")).To(MatchError(ContainSubstring("spec.existingVpcId")))
		Expect(applyInfrastructure("CAPTCluster", "given", builtVPC)).To(MatchError(ContainSubstring("spec.existingVpcId")))
	})
})

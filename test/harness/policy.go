package harness

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const denyDeletes = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    resourceRules: [{apiGroups: ["*"], apiVersions: ["*"], operations: [DELETE], resources: [%[2]s]}]
  validations: [{expression: "false", message: deletes are frozen}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}
`

// DenyDeletes has the API server refuse to delete a resource in the namespace, until allow is
// called. It returns once a delete of example is refused.
func (n Namespace) DenyDeletes(ctx context.Context, resource string, example client.Object) (allow func()) {
	GinkgoHelper()
	policy := fmt.Sprintf(denyDeletes, n.Name, resource)
	Expect(n.Cluster.Kubectl(ctx, policy, "create", "-f", "-")).Error().NotTo(HaveOccurred())
	Eventually(func() error { return n.Cluster.Client.Delete(ctx, example, client.DryRunAll) }).Should(MatchError(ContainSubstring("frozen")))
	return func() {
		GinkgoHelper()
		Expect(n.Cluster.Kubectl(ctx, policy, "delete", "-f", "-")).Error().NotTo(HaveOccurred())
	}
}

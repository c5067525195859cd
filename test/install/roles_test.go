package install_test

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/restmapper"
)

var _ = It("ships no role with a wildcard, or with a way to gain rights", func() {
	installed := kustomize("resources: [config/default, config/member]", nil)
	roles := slices.Concat(all[rbacv1.ClusterRole](installed, "ClusterRole"), all[rbacv1.ClusterRole](installed, "Role"))
	Expect(roles).To(ContainElement(HaveField("Name", "sluice-manager")))
	for _, role := range roles {
		for _, rule := range role.Rules {
			Expect(slices.Concat(rule.APIGroups, rule.Resources, rule.Verbs, rule.NonResourceURLs)).NotTo(
				ContainElement(Or(ContainSubstring("*"), BeElementOf("escalate", "bind", "impersonate"))), role.Name)
		}
	}
})

var _ = DescribeTable("A person with a role reads every kind and no Secret, and writes only their own", func(role string, creates, patches []string) {
	ns.Kubectl(ctx, "create", "rolebinding", role, "--clusterrole="+role, "--user=someone")
	allowed := func(verb string, resources ...schema.GroupResource) []string {
		names := []string{}
		for _, r := range resources {
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User:               "someone",
				ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: ns.Name, Verb: verb, Group: r.Group, Resource: r.Resource},
			}}
			if ns.Create(ctx, review); review.Status.Allowed {
				names = append(names, r.Resource)
			}
		}
		return names
	}
	kinds, found := restmapper.NewDiscoveryCategoryExpander(discovery.NewDiscoveryClientForConfigOrDie(hub.Config)).Expand("sluice")
	Expect(found).To(BeTrue())

	Eventually(func() []string { return allowed("list", kinds...) }).Should(HaveLen(len(kinds)))
	Expect(allowed("get", schema.GroupResource{Resource: "secrets"})).To(BeEmpty())
	Expect(allowed("create", kinds...)).To(ConsistOf(creates))
	Expect(allowed("delete", kinds...)).To(ConsistOf(creates))
	Expect(allowed("patch", kinds...)).To(ConsistOf(patches))
},
	Entry("viewer", "sluice-viewer", nil, nil),
	Entry("approver", "sluice-approver", []string{"dryruns"}, []string{"approvalrequests"}),
	Entry("operator", "sluice-operator", append([]string{"dryruns"}, usersKinds...), usersKinds),
)

var usersKinds = []string{
	"notifiers", "placements", "synctargets", "updateruns", "updatestrategies", "updatewindows",
	"captclusters", "captclustertemplates", "captcontrolplanes", "captcontrolplanetemplates", "workspacetemplateapplies", "workspacetemplates",
}

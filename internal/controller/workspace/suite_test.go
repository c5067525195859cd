package workspace_test

import (
	"context"
	"fmt"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/retry"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/runner/state"
	"github.com/sluice-fleet/sluice/test/controlplane"
	. "github.com/sluice-fleet/sluice/test/harness"
)

// No pod runs here: the specs write what a runner would. test/tofu has the real one.
func TestWorkspace(t *testing.T) { RunSuite(t, "Workspace") }

const (
	name = "net.1"

	ready  = infrav1.ReadyCondition
	synced = infrav1.SyncedCondition
)

var (
	hub *controlplane.Cluster
	mgr *Manager

	ns       Namespace
	template *infrav1.WorkspaceTemplate
	spec     *infrav1.WorkspaceSpec
	apply    *infrav1.WorkspaceTemplateApply
	ctx      = context.Background()
)

var _ = BeforeSuite(func() {
	hub = StartHub(ctx)
	mgr = StartManager(hub, "--controllers=workspace", "--runner-image=runner:1", "--max-concurrent-applies=1000")
})

var _ = BeforeEach(func() {
	mgr.Start()
	ns = NewNamespace(ctx, hub)
	template, apply = ns.Template("vpc", "# The runner is pretended."), ns.Apply(name, "vpc")
	spec = &template.Spec.Template.Spec
})

func liveApply() (*infrav1.WorkspaceTemplateApply, error) {
	return Live[infrav1.WorkspaceTemplateApply](ns, name)()
}

func secret(name string, data map[string]string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: ns.Meta(name), StringData: data}
}

func build() {
	GinkgoHelper()
	ns.Create(ctx, template, apply)
	ns.AwaitRun(name, state.Apply).Succeed(map[string]any{"id": "vpc-1"})
	Eventually(liveApply).Should(HaveCondition(synced, "True", infrav1.ReasonApplied))
}

func setModule(module string) {
	GinkgoHelper()
	ns.Patch(ctx, template, fmt.Sprintf(`{"spec": {"template": {"spec": {"forProvider": {"module": %q}}}}}`, module))
}

func expectNoRun() {
	GinkgoHelper()
	mgr.AwaitReconciled(ns)
	Expect(ns.Record(name)()).To(HaveField("Run", BeNil()))
}

func editRecord(edit func(*state.Record)) {
	GinkgoHelper()
	Expect(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		secret := Get[corev1.Secret](ns, state.SecretName(name))
		record, err := state.ReadRecord(secret)
		Expect(err).NotTo(HaveOccurred())
		edit(record)
		Expect(state.WriteRecord(secret, record)).To(Succeed())
		return hub.Client.Update(ctx, secret)
	})).To(Succeed())
}

// series returns a function for Eventually that gives a metric's series in the namespace, by their other labels.
func series(metric string) func() (map[string]float64, error) {
	return func() (map[string]float64, error) {
		families, err := mgr.Registry.Gather()
		found := map[string]float64{}
		for _, family := range families {
			for _, m := range family.Metric {
				labels := map[string]string{}
				for _, label := range m.Label {
					labels[label.GetName()] = label.GetValue()
				}
				if family.GetName() == metric && labels["namespace"] == ns.Name {
					delete(labels, "namespace")
					found[fmt.Sprint(labels)] = m.GetGauge().GetValue() + m.GetCounter().GetValue()
				}
			}
		}
		return found, err
	}
}

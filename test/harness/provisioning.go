package harness

import (
	"context"
	"encoding/json"
	"time"

	controlplanev1 "github.com/sluice-fleet/sluice/api/controlplane/v1beta1"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/retry"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/runner/state"
	"github.com/sluice-fleet/sluice/test/standin"
)

// Template returns a WorkspaceTemplate with an inline module.
func (n Namespace) Template(name, module string, vars ...infrav1.Var) *infrav1.WorkspaceTemplate {
	template := &infrav1.WorkspaceTemplate{ObjectMeta: n.Meta(name)}
	template.Spec.Template.Spec.ForProvider = infrav1.WorkspaceParameters{Module: module, Vars: vars}
	return template
}

// Apply returns a WorkspaceTemplateApply.
func (n Namespace) Apply(name, template string) *infrav1.WorkspaceTemplateApply {
	return &infrav1.WorkspaceTemplateApply{ObjectMeta: n.Meta(name), Spec: infrav1.WorkspaceTemplateApplySpec{TemplateRef: infrav1.Reference{Name: template}}}
}

// CAPTCluster returns a CAPTCluster in us-west-2.
func (n Namespace) CAPTCluster(name, template string) *infrav1.CAPTCluster {
	return &infrav1.CAPTCluster{ObjectMeta: n.Meta(name), Spec: infrav1.CAPTClusterSpec{Region: "us-west-2", VPCTemplateRef: &infrav1.Reference{Name: template}}}
}

// Parent returns a Cluster whose infrastructureRef names a CAPTCluster.
func (n Namespace) Parent(name, captCluster string) *clusterv1.Cluster {
	return &clusterv1.Cluster{ObjectMeta: n.Meta(name), Spec: clusterv1.ClusterSpec{
		InfrastructureRef: clusterv1.ContractVersionedObjectReference{APIGroup: infrav1.GroupVersion.Group, Kind: "CAPTCluster", Name: captCluster},
	}}
}

// StateSecret names an apply's state Secret.
func (n Namespace) StateSecret(apply string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: n.Meta(state.SecretName(apply))}
}

// Record returns a function for Eventually that reads the record in an apply's state Secret.
func (n Namespace) Record(apply string) func() (*state.Record, error) {
	return func() (*state.Record, error) {
		secret, err := Live[corev1.Secret](n, state.SecretName(apply))()
		if err != nil {
			return nil, err
		}
		return state.ReadRecord(secret)
	}
}

// FakeRunner stands in for a runner's pod, where there is no tofu. It writes what that would.
type FakeRunner struct {
	state.Run

	// Took is how long a run that succeeds says that it took.
	Took time.Duration

	n     Namespace
	apply string
}

// AwaitRun waits until an apply has a Job for the operation, whose pod has not started.
func (n Namespace) AwaitRun(apply string, operation state.Operation) (run FakeRunner) {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		record, err := n.Record(apply)()
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(record.Run).To(And(Not(BeNil()), HaveField("Operation", operation), HaveField("Pod", "")))
		g.Expect(Live[batchv1.Job](n, record.Run.Job)()).Error().NotTo(HaveOccurred())
		run = FakeRunner{Run: *record.Run, n: n, apply: apply}
	}).Should(Succeed())
	return run
}

// Write claims the run, and changes the state Secret.
func (r FakeRunner) Write(change func(*corev1.Secret, *state.Record)) {
	GinkgoHelper()
	Expect(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		secret := Get[corev1.Secret](r.n, state.SecretName(r.apply))
		record, err := state.ReadRecord(secret)
		Expect(err).NotTo(HaveOccurred())
		Expect(record.Run).To(HaveField("Job", r.Job))
		record.Run.Pod = "pretend"
		change(secret, record)
		Expect(state.WriteRecord(secret, record)).To(Succeed())
		return r.n.Cluster.Client.Update(context.Background(), secret)
	})).To(Succeed())
}

// Begin is the runner as it starts to change resources.
func (r FakeRunner) Begin(journal map[string]state.Create) {
	GinkgoHelper()
	r.Write(func(_ *corev1.Secret, record *state.Record) { record.Built, record.Run.Journal = &r.Config, journal })
}

// Succeed leaves one resource and these outputs after an apply, and nothing after a destroy. The
// outputs "password" and "kubeconfig" are sensitive.
func (r FakeRunner) Succeed(outputs map[string]any) {
	GinkgoHelper()
	values, resources := map[string]any{}, `[]`
	for name, value := range outputs {
		values[name] = map[string]any{"value": value, "sensitive": name == "password" || name == state.KubeconfigOutput}
	}
	if r.Operation == state.Apply {
		resources = `[{"mode": "managed", "type": "aws_vpc", "name": "this", "instances": [{"attributes": {"id": "vpc-1"}}]}]`
	}
	text, err := json.Marshal(map[string]any{"version": 4, "outputs": values, "resources": json.RawMessage(resources)})
	Expect(err).NotTo(HaveOccurred())
	r.Write(func(secret *corev1.Secret, record *state.Record) {
		state.WriteTofuText(secret, text)
		record.Built, record.HasState, record.Run.Journal = &r.Config, true, nil
	})
	r.Report(state.Result{Changed: true, Took: r.Took})
}

// Report stores a result, and ends the Job.
func (r FakeRunner) Report(result state.Result) {
	GinkgoHelper()
	r.Write(func(_ *corev1.Secret, record *state.Record) { record.Run.Result = &result })
	if result.Error == "" {
		r.End(standin.Done)
	} else {
		r.End(standin.Failed)
	}
}

// End ends the Job, and nothing else.
func (r FakeRunner) End(progress standin.Progress) {
	GinkgoHelper()
	Expect(standin.Report(context.Background(), r.n.Cluster.Client, Get[batchv1.Job](r.n, r.Job), progress)).To(Succeed())
}

// Jobs returns a function for Eventually that lists the names of the namespace's Jobs.
func (n Namespace) Jobs() func() ([]string, error) {
	return func() (names []string, err error) {
		jobs := &batchv1.JobList{}
		err = n.Cluster.Client.List(context.Background(), jobs, client.InNamespace(n.Name))
		for _, job := range jobs.Items {
			names = append(names, job.Name)
		}
		return names, err
	}
}

// ControlPlane returns a CAPTControlPlane, and has parent refer to it.
func (n Namespace) ControlPlane(name, template string, parent *clusterv1.Cluster) *controlplanev1.CAPTControlPlane {
	parent.Spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{APIGroup: controlplanev1.GroupVersion.Group, Kind: "CAPTControlPlane", Name: name}
	controlPlane := &controlplanev1.CAPTControlPlane{ObjectMeta: n.Meta(name)}
	controlPlane.Spec.Version, controlPlane.Spec.WorkspaceTemplateRef.Name = "v1.34.1", template
	return controlPlane
}

package system_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	. "github.com/sluice-fleet/sluice/test/harness"
)

var _ = DescribeTable("The stand-in runs a Job on the hub, and reports how its process ended", func(argument string, end batchv1.JobConditionType) {
	job := &batchv1.Job{ObjectMeta: hub.Meta("job")}
	job.Labels = map[string]string{"app.kubernetes.io/name": "sluice"}
	job.Spec.Template.Spec = corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever,
		Containers:    []corev1.Container{{Name: "manager", Image: "sluice", Args: []string{argument}}},
	}
	// kube-controller-manager makes it too, where there is one.
	Expect(client.IgnoreAlreadyExists(box.Hub.Client.Create(ctx, &corev1.ServiceAccount{ObjectMeta: hub.Meta("default")}))).To(Succeed())
	hub.Create(ctx, job)
	Eventually(Live[batchv1.Job](hub, "job")).Should(HaveField("Status.Conditions", ContainElement(HaveField("Type", end))))
},
	Entry("well", "-h", batchv1.JobComplete),
	Entry("badly", "no-such-subcommand", batchv1.JobFailed),
)

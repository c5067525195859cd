# A Cluster, its network and its control plane. It needs the templates vpc and eks.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: demo
  labels:
    # It gets a SyncTarget with these labels, once it has a kubeconfig.
    fleet.sluice.dev/register: "true"
    env: prod
spec:
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: CAPTCluster
    name: demo
  controlPlaneRef:
    apiGroup: controlplane.cluster.x-k8s.io
    kind: CAPTControlPlane
    name: demo
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: CAPTCluster
metadata:
  name: demo
spec:
  region: us-west-2
  vpcTemplateRef:
    name: vpc
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta1
kind: CAPTControlPlane
metadata:
  name: demo
spec:
  version: v1.34.1
  workspaceTemplateRef:
    name: eks
  # Each check renews the kubeconfig's token, which EKS accepts for 15 minutes.
  driftCheckInterval: 5m

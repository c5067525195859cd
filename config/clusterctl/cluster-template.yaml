# For `clusterctl generate cluster`: a Cluster, its network, and its place in the fleet. It needs a
# WorkspaceTemplate, and a controlPlaneRef to the control plane provider of your choice.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: ${CLUSTER_NAME}
spec:
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: CAPTCluster
    name: ${CLUSTER_NAME}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: CAPTCluster
metadata:
  name: ${CLUSTER_NAME}
spec:
  region: ${AWS_REGION}
  vpcTemplateRef:
    name: ${VPC_TEMPLATE:=vpc}
---
apiVersion: fleet.sluice.dev/v1alpha1
kind: SyncTarget
metadata:
  name: ${CLUSTER_NAME}
spec:
  location: ${AWS_REGION}

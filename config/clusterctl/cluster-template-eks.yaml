# For `clusterctl generate cluster --flavor eks`: a Cluster that joins the fleet, its network and its
# control plane. It needs the two WorkspaceTemplates.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: ${CLUSTER_NAME}
  labels:
    fleet.sluice.dev/register: "true"
spec:
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: CAPTCluster
    name: ${CLUSTER_NAME}
  controlPlaneRef:
    apiGroup: controlplane.cluster.x-k8s.io
    kind: CAPTControlPlane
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
apiVersion: controlplane.cluster.x-k8s.io/v1beta1
kind: CAPTControlPlane
metadata:
  name: ${CLUSTER_NAME}
spec:
  version: "${KUBERNETES_VERSION}"
  workspaceTemplateRef:
    name: ${CONTROL_PLANE_TEMPLATE:=eks}
  driftCheckInterval: 5m

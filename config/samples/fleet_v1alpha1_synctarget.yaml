# Its kubeconfig goes in a Secret:
#   kubectl create secret generic edge-1-kubeconfig --from-file=value=edge-1.kubeconfig
apiVersion: fleet.sluice.dev/v1alpha1
kind: SyncTarget
metadata:
  name: edge-1
  labels: {env: prod}
spec:
  location: us-west-2

# Sluice as the Cluster API provider infrastructure-sluice.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../default
labels:
- pairs:
    cluster.x-k8s.io/provider: infrastructure-sluice

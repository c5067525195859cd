# For a hub that runs the Prometheus Operator: scrapes the manager, and alerts on what it says.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- monitor.yaml
- alerts.yaml

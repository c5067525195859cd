# For the kustomization that holds your Placements: when configMapGenerator adds a hash to a
# ConfigMap's name, their sources follow it.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configurations:
- references.yaml

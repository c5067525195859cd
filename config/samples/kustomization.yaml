# What a run needs. The run itself is left out: it fixes its content when it is created, so it
# must come last.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- fleet_v1alpha1_updatestrategy.yaml
- fleet_v1alpha1_placement.yaml
configMapGenerator:
- name: hello
  files: [hello/hello.yaml]
  options:
    disableNameSuffixHash: true

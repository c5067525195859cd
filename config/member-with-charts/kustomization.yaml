# The account of config/member, with the right to keep what charts render.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../member
patches:
- target: {kind: Role, name: sluice-inventory}
  patch: |
    - {op: add, path: /rules/0/resources/-, value: secrets}

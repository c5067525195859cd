# For a member cluster: the account that its syncer uses. Bind further roles to it for what you roll out.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- account.yaml

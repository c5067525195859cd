apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- service_account.yaml
- role.yaml
- role_binding.yaml
- leader_election.yaml
- syncer_policy.yaml
- release_policy.yaml
- own_pod.yaml
- viewer_role.yaml
- operator_role.yaml
- releaser_role.yaml
- approver_role.yaml
- metrics_reader_role.yaml

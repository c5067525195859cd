# Stands in for the template eks, in the sandbox. It builds nothing: its outputs are those of a
# member, whose kubeconfig is in the Secret member.
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: WorkspaceTemplate
metadata:
  name: eks
spec:
  template:
    spec:
      forProvider:
        source: Inline
        vars:
        - {key: vpc_id, value: "${vpc_id}"}
        - {key: kubernetes_version, value: "${kubernetes_version}"}
        env:
        - name: TF_VAR_kubeconfig
          secretKeyRef: {name: member, key: kubeconfig}
        module: |
          variable "vpc_id" {}
          variable "kubernetes_version" {}
          variable "kubeconfig" {}

          resource "terraform_data" "control_plane" {
            input = { vpc_id = var.vpc_id, version = var.kubernetes_version }
          }

          output "id" { value = terraform_data.control_plane.id }
          output "endpoint" { value = yamldecode(var.kubeconfig).clusters[0].cluster.server }
          output "kubeconfig" {
            value     = var.kubeconfig
            sensitive = true
          }

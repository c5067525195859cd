# An EKS control plane and one managed node group, in the private subnets of the template vpc.
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: WorkspaceTemplate
metadata:
  name: eks
spec:
  template:
    metadata:
      description: EKS with a public endpoint and one managed node group
      version: "1"
    spec:
      providerConfigRef:
        name: aws
      forProvider:
        source: Inline
        vars:
        - {key: name, value: "${cluster_name}"}
        - {key: kubernetes_version, value: "${kubernetes_version}"}
        - {key: subnet_ids, value: "${private_subnet_ids}"}
        - {key: instance_type, value: t3.medium}
        - {key: node_count, value: "2"}
        module: |
          terraform {
            required_providers {
              aws = { source = "hashicorp/aws", version = "6.46.0" }
            }
          }

          variable "name" { type = string }
          variable "kubernetes_version" { type = string }
          variable "subnet_ids" { type = list(string) }
          variable "instance_type" { type = string }
          variable "node_count" { type = number }

          provider "aws" {
            default_tags {
              tags = { Cluster = var.name }
            }
          }

          data "aws_partition" "this" {}

          locals {
            # EKS chooses the patch release itself.
            minor_version = regex("[0-9]+[.][0-9]+", var.kubernetes_version)

            services = { control-plane = "eks.amazonaws.com", node = "ec2.amazonaws.com" }
            roles_by_policy = {
              AmazonEKSClusterPolicy             = "control-plane"
              AmazonEKSWorkerNodePolicy          = "node"
              AmazonEKS_CNI_Policy               = "node"
              AmazonEC2ContainerRegistryReadOnly = "node"
            }
          }

          resource "aws_iam_role" "this" {
            for_each    = local.services
            name_prefix = "${substr(var.name, 0, 23)}-${each.key}-"
            assume_role_policy = jsonencode({
              Version   = "2012-10-17"
              Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = each.value } }]
            })
          }

          resource "aws_iam_role_policy_attachment" "this" {
            for_each   = local.roles_by_policy
            role       = aws_iam_role.this[each.value].name
            policy_arn = "arn:${data.aws_partition.this.partition}:iam::aws:policy/${each.key}"
          }

          # EKS makes the identity that creates a cluster its administrator. The kubeconfig uses that.
          resource "aws_eks_cluster" "this" {
            name     = var.name
            version  = local.minor_version
            role_arn = aws_iam_role.this["control-plane"].arn
            vpc_config { subnet_ids = var.subnet_ids }
            depends_on = [aws_iam_role_policy_attachment.this]
          }

          resource "aws_eks_node_group" "this" {
            cluster_name    = aws_eks_cluster.this.name
            node_group_name = "default"
            version         = aws_eks_cluster.this.version
            node_role_arn   = aws_iam_role.this["node"].arn
            subnet_ids      = var.subnet_ids
            instance_types  = [var.instance_type]
            scaling_config {
              min_size     = var.node_count
              desired_size = var.node_count
              max_size     = var.node_count
            }
          }

          # By the variable, not the resource, so that a plan that is held has a new token too.
          data "aws_eks_cluster_auth" "this" { name = var.name }

          output "endpoint" { value = aws_eks_cluster.this.endpoint }

          # A syncer runs no credential plugin, so this has a token.
          output "kubeconfig" {
            sensitive = true
            value = yamlencode({
              apiVersion      = "v1"
              kind            = "Config"
              current-context = var.name
              contexts        = [{ name = var.name, context = { cluster = var.name, user = var.name } }]
              users           = [{ name = var.name, user = { token = data.aws_eks_cluster_auth.this.token } }]
              clusters = [{ name = var.name, cluster = {
                server                     = aws_eks_cluster.this.endpoint
                certificate-authority-data = aws_eks_cluster.this.certificate_authority[0].data
              } }]
            })
          }

# A VPC with a public and a private subnet in each zone. The private ones share one NAT gateway.
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: WorkspaceTemplate
metadata:
  name: vpc
spec:
  template:
    metadata:
      description: Public and private subnets over zones, with one NAT gateway
      version: "1"
    spec:
      # kubectl create secret generic aws --from-literal=AWS_ACCESS_KEY_ID=... --from-literal=AWS_SECRET_ACCESS_KEY=...
      providerConfigRef:
        name: aws
      writeConnectionSecretToRef:
        name: ${WORKSPACE_NAME}-outputs
      forProvider:
        source: Inline
        vars:
        - {key: name, value: "${vpc_name}"}
        - {key: cluster_name, value: "${cluster_name}"}
        - {key: environment, value: "${environment}"}
        - {key: cidr, value: 10.0.0.0/16}
        - {key: zone_count, value: "2"}
        module: |
          terraform {
            required_providers {
              aws = { source = "hashicorp/aws", version = "6.46.0" }
            }
          }

          variable "name" { type = string }
          variable "cluster_name" { type = string }
          variable "environment" { type = string }
          variable "cidr" { type = string }
          variable "zone_count" {
            type = number
            validation {
              condition     = var.zone_count >= 1 && var.zone_count <= 8
              error_message = "The address range is cut for 1 to 8 zones."
            }
          }

          provider "aws" {
            default_tags {
              tags = { Cluster = var.cluster_name, Environment = var.environment }
            }
          }

          # Local and Wavelength zones need an opt-in, and cannot hold everything.
          data "aws_availability_zones" "regular" {
            filter {
              name   = "opt-in-status"
              values = ["opt-in-not-required"]
            }
          }

          locals {
            zones = slice(sort(data.aws_availability_zones.regular.names), 0, var.zone_count)
          }

          resource "aws_vpc" "this" {
            cidr_block           = var.cidr
            enable_dns_hostnames = true
            tags                 = { Name = var.name }
          }

          resource "aws_subnet" "public" {
            count             = var.zone_count
            vpc_id            = aws_vpc.this.id
            availability_zone = local.zones[count.index]
            cidr_block        = cidrsubnet(var.cidr, 4, count.index)
            tags              = { Name = "${var.name}-public-${local.zones[count.index]}", "kubernetes.io/role/elb" = "1" }
          }

          resource "aws_subnet" "private" {
            count             = var.zone_count
            vpc_id            = aws_vpc.this.id
            availability_zone = local.zones[count.index]
            cidr_block        = cidrsubnet(var.cidr, 4, 8 + count.index)
            tags              = { Name = "${var.name}-private-${local.zones[count.index]}", "kubernetes.io/role/internal-elb" = "1" }
          }

          resource "aws_internet_gateway" "this" {
            vpc_id = aws_vpc.this.id
            tags   = { Name = var.name }
          }

          resource "aws_eip" "nat" {
            domain = "vpc"
            tags   = { Name = var.name }
          }

          resource "aws_nat_gateway" "this" {
            allocation_id = aws_eip.nat.id
            subnet_id     = aws_subnet.public[0].id
            tags          = { Name = var.name }
            depends_on    = [aws_internet_gateway.this]
          }

          resource "aws_route_table" "public" {
            vpc_id = aws_vpc.this.id
            tags   = { Name = "${var.name}-public" }
          }

          resource "aws_route_table" "private" {
            vpc_id = aws_vpc.this.id
            tags   = { Name = "${var.name}-private" }
          }

          resource "aws_route" "public" {
            route_table_id         = aws_route_table.public.id
            destination_cidr_block = "0.0.0.0/0"
            gateway_id             = aws_internet_gateway.this.id
          }

          resource "aws_route" "private" {
            route_table_id         = aws_route_table.private.id
            destination_cidr_block = "0.0.0.0/0"
            nat_gateway_id         = aws_nat_gateway.this.id
          }

          resource "aws_route_table_association" "public" {
            count          = var.zone_count
            subnet_id      = aws_subnet.public[count.index].id
            route_table_id = aws_route_table.public.id
          }

          resource "aws_route_table_association" "private" {
            count          = var.zone_count
            subnet_id      = aws_subnet.private[count.index].id
            route_table_id = aws_route_table.private.id
          }

          output "vpc_id" { value = aws_vpc.this.id }
          output "public_subnet_ids" { value = aws_subnet.public[*].id }
          output "private_subnet_ids" { value = aws_subnet.private[*].id }
          output "failure_domains" { value = local.zones }

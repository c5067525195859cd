#!/usr/bin/env bash
# Goes from one apply to a cluster that runs an add-on, and back, and checks each thing that it shows.
# Cluster API's manager, OpenTofu and the AWS provider are real. moto, on loopback, stands in for AWS,
# and a sandbox member for EKS. `make demo-provision` runs it.
set -euo pipefail
source hack/demo-lib.sh

cluster=config/samples/eks/cluster.yaml
kinds=clusters,captclusters,captcontrolplanes,workspacetemplateapplies,synctargets

log=$(mktemp) deletions=$(mktemp)
bin/opentofu/moto_server -H 127.0.0.1 -p 0 >"$log" 2>&1 &
trap 'kill $(jobs -p); rm -f "$log" "$deletions"' EXIT
until endpoint=$(grep -o -m 1 'http://127.0.0.1:[0-9]*' "$log"); do
  ((SECONDS < 120)) || fail "moto did not start: $(cat "$log")"
  sleep 0.2
done

# vpcs asks moto itself. It takes the region from the signature, and checks nothing else there.
vpcs() {
  local answer
  answer=$(curl --silent --show-error --fail --noproxy '*' "$endpoint" \
    --header 'Authorization: AWS4-HMAC-SHA256 Credential=demo/20260101/us-west-2/ec2/aws4_request, SignedHeaders=host, Signature=0' \
    --data 'Action=DescribeVpcs&Version=2016-11-15&Filter.1.Name=is-default&Filter.1.Value.1=false') || answer='<vpcId>(no answer)'
  { grep -o '<vpcId>[^<]*' <<<"$answer" || true; } | cut -d '>' -f 2 | xargs
}

await() { show kubectl wait "$@" --timeout=5m || { kubectl get $kinds -o wide; fail "gave up waiting"; }; }

say "Give the credentials and two templates. AWS is played by moto, and EKS by member-1."
show kubectl create secret generic aws --from-literal=AWS_ACCESS_KEY_ID=demo --from-literal=AWS_SECRET_ACCESS_KEY=not-a-real-key \
  "--from-literal=AWS_ENDPOINT_URL=$endpoint"
kubectl config view --minify --flatten --context member-1 | kubectl create secret generic member --from-file=kubeconfig=/dev/stdin
show kubectl apply -f config/samples/provisioning/vpc.yaml -f hack/sandbox-control-plane.yaml

say "Every cluster with the label env=prod is to have an add-on. There is none yet."
show kubectl create configmap hello --from-file=config/samples/hello
show_apply <<YAML
apiVersion: fleet.sluice.dev/v1alpha1
kind: Placement
metadata: {name: hello}
spec:
  runPolicy: Automatic
  targetSelector: {matchLabels: {env: prod}}
  defaultNamespace: hello
  sources:
  - configMapRef: {name: hello}
YAML
expect "AWS has no VPC" "" "$(vpcs)"

say "One apply. Jobs run OpenTofu for the VPC, and then for the control plane."
show kubectl apply -f $cluster
await cluster/demo --for=condition=Available
await synctarget/demo --for=condition=Ready
await placement/hello '--for=jsonpath={.status.upToDate}=1/1'
show kubectl get $kinds
vpc=$(kubectl get captcluster/demo -o 'jsonpath={.status.vpcId}')
expect "AWS has exactly one VPC, $vpc" "${vpc:-a VPC}" "$(vpcs)"
expect "the cluster has the add-on" deployment.apps/hello "$(kubectl --context member-1 --namespace hello get deployments -o name)"

say "One delete. The credentials and the state stay until the VPC is gone."
for kind in synctargets workspacetemplateapplies; do
  kubectl get $kind --watch --output-watch-events -o 'jsonpath={.object.metadata.resourceVersion} {.type} {.object.kind}/{.object.metadata.name}{"\n"}' >>"$deletions" &
done
until (($(grep -c ADDED "$deletions") == 3)); do sleep 0.1; done
show kubectl delete secret aws --wait=false
show kubectl delete -f $cluster --timeout=5m
await secret/aws secret/tfstate-demo-vpc secret/tfstate-demo-control-plane secret/demo-kubeconfig --for=delete
expect "the target, the control plane and the VPC went in that order" \
  "SyncTarget/demo WorkspaceTemplateApply/demo-control-plane WorkspaceTemplateApply/demo-vpc" "$(sort -n "$deletions" | awk '$2 == "DELETED" { print $3 }' | xargs)"
expect "AWS has no VPC" "" "$(vpcs)"
expect "the hub has nothing of the cluster" "" "$(kubectl get $kinds,deliveries,deployments,jobs -o name)"

say "Done. docs/provisioning.md says how to do this on AWS."

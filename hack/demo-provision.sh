#!/usr/bin/env bash
# Builds and destroys a VPC in the sandbox, and checks each thing that it shows. OpenTofu and the
# AWS provider are real; moto, on loopback, stands in for AWS. `make demo-provision` runs it.
set -euo pipefail
source hack/demo-lib.sh

samples=config/samples/provisioning
cluster=captcluster/demo
apply=workspacetemplateapply/demo-vpc

log=$(mktemp)
bin/opentofu/moto_server -H 127.0.0.1 -p 0 >"$log" 2>&1 &
moto=$!
trap 'kill $moto; rm -f "$log"' EXIT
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

await() { show kubectl wait "$@" --timeout=5m || { kubectl get captclusters,workspacetemplateapplies -o wide; fail "gave up waiting"; }; }

say "Give the credentials, a template and a CAPTCluster. AWS is played by moto."
show kubectl create secret generic aws --from-literal=AWS_ACCESS_KEY_ID=demo --from-literal=AWS_SECRET_ACCESS_KEY=not-a-real-key \
  "--from-literal=AWS_ENDPOINT_URL=$endpoint"
show kubectl apply -f $samples/vpc.yaml -f $samples/captcluster.yaml

say "There is no Cluster yet, so nothing is built."
await $cluster --for=condition=WaitingForCluster
show kubectl get captclusters -o wide
expect "there is no apply and no Job" "" "$(kubectl get workspacetemplateapplies,jobs -o name)"
expect "AWS has no VPC" "" "$(vpcs)"

say "Create the Cluster. A Job now runs OpenTofu."
show kubectl apply -f $samples/cluster.yaml
await $cluster --for=condition=Ready
show kubectl get captclusters,workspacetemplateapplies,jobs
show kubectl get $apply -o 'jsonpath={.status.outputs}{"\n"}'
vpc=$(kubectl get $cluster -o 'jsonpath={.status.vpcId}')
expect "AWS has exactly one VPC, $vpc" "${vpc:-a VPC}" "$(vpcs)"

say "Delete it all at once. The credentials and the state stay until the VPC is gone."
show kubectl delete secret aws --wait=false
show kubectl delete -f $samples --wait=false
await $apply '--for=jsonpath={.status.conditions[?(@.type=="Synced")].reason}=Destroying'
show kubectl get captclusters,workspacetemplateapplies
await $cluster secret/aws secret/tfstate-demo-vpc --for=delete
expect "AWS has no VPC" "" "$(vpcs)"
show kubectl events --for $apply

say "Done. docs/provisioning.md says how to do this on AWS."

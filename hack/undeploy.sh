#!/usr/bin/env bash
# Removes Sluice from a cluster. Any arguments go to kubectl, such as --context.
# KUSTOMIZATION=config/crd removes only the CRDs.
#
# Deleting a CRD deletes its objects, which could destroy networks and empty clusters, or hang
# for want of the manager. So this refuses while any object is left that has work to do on deletion.
set -euo pipefail
root=$(dirname "$0")/..

kinds=$(kubectl "$@" get customresourcedefinitions --ignore-not-found --output name \
  {captclusters,workspacetemplateapplies}.infrastructure.cluster.x-k8s.io captcontrolplanes.controlplane.cluster.x-k8s.io \
  {synctargets,placements}.fleet.sluice.dev)
left=
for kind in $kinds; do
  left+=$(kubectl "$@" get "${kind#*/}" --all-namespaces \
    --output 'go-template={{range .items}}{{printf "\n  %s %s/%s" .kind .metadata.namespace .metadata.name}}{{end}}')
done
if [[ $left ]]; then
  echo "Nothing was removed. Delete these first, while the manager runs; docs/install.md gives the order:$left" >&2
  exit 1
fi
kubectl "$@" delete --ignore-not-found --kustomize "$root/${KUSTOMIZATION:-config/default}"

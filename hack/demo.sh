#!/usr/bin/env bash
# Starts, stops and resumes a rollout in the sandbox, then has a bad release rolled back. It checks
# each thing that it shows.
# `make demo` runs it. With --check it only looks at MANIFESTS, before a sandbox is started for it.
set -euo pipefail

sample=config/samples/hello/hello.yaml
manifests=${MANIFESTS:-$sample}
run=updaterun/demo-1

source hack/demo-lib.sh

[[ -f $manifests && -r $manifests ]] || fail "MANIFESTS must name a readable file, and $manifests is not one"
[[ ${1:-} != --check ]] || exit 0

field() { kubectl get $run -o "jsonpath={$1}"; }
phases() { field '.status.stagesStatus[*].clusters[*].phase'; }
set_started() { show kubectl patch $run --type merge -p "{\"spec\":{\"started\":$1}}"; }

# await waits for a condition of the run, and gives up as soon as a cluster has failed.
await() {
  local give_up=$((SECONDS + 120))
  printf "$ kubectl wait %s --for='%s'\n" $run "$1"
  until kubectl wait $run "--for=$1" --timeout=2s 2>/dev/null; do
    [[ $(phases) != *Failed* && $(field .status.phase) != Pending ]] || fail "$(field .status.message)"
    ((SECONDS < give_up)) || { kubectl get updateruns,deliveries; fail "gave up waiting for $1"; }
  done
}

# A syncer makes this namespace before it applies anything.
expect_untouched() {
  local member
  for member; do
    expect "$member is untouched" "" "$(kubectl --context "$member" get namespace sluice-inventory --ignore-not-found -o name)"
  done
}

expect_objects() {
  local member found
  for member; do
    found=$(gzip -dcf "$manifests" | kubectl --context "$member" get -f - -o name | wc -l)
    expect "$member holds all $objects objects" "$objects" $((found + extra))
  done
}

say "Three clusters are registered. Their API servers are real; their workloads are only marked available."
show kubectl get synctargets --show-labels

say "Store the manifests, and say where they go and in what order."
stored=$manifests
if (($(wc -c <"$manifests") > 500000)); then # A ConfigMap holds 1 MiB.
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  stored=$scratch/manifests.gz
  gzip -dcf "$manifests" | gzip >"$stored"
fi
files=("--from-file=manifests=$stored")
extra=0
if ! grep -qE '"?kind"?: *"?(Deployment|StatefulSet|DaemonSet|Job)\b' <(gzip -dcf "$manifests"); then
  echo "Without a workload a cluster is done too fast to catch it in flight, so the sample app goes along."
  files+=("--from-file=sample=$sample")
  extra=$(grep -c '^kind:' $sample)
fi
show kubectl create configmap demo "${files[@]}"
show kubectl apply -f config/samples/fleet_v1alpha1_updatestrategy.yaml
show_apply <<YAML
apiVersion: fleet.sluice.dev/v1alpha1
kind: Placement
metadata: {name: demo}
spec:
  targetSelector: {}
  strategyName: canary-first
  sources:
  - configMapRef: {name: demo}
YAML

say "Create a run. It fixes its content and its order, and nothing moves."
show_apply <<YAML
apiVersion: fleet.sluice.dev/v1alpha1
kind: UpdateRun
metadata: {name: demo-1}
spec: {placementName: demo}
YAML
await condition=Initialized
show kubectl get updateruns,resourcesnapshots
objects=$(kubectl get resourcesnapshot demo-1 -o 'jsonpath={.spec.objectCount}')
expect "no cluster has begun" "Pending Pending Pending" "$(phases)"
expect_untouched member-1 member-2 member-3

say "Start it, and stop it while the canary is in flight."
set_started true
await 'jsonpath={.status.phase}=Running'
set_started false
await condition=Started=false
expect "the canary is still in flight" "Stopping Updating Pending Pending" "$(field .status.phase) $(phases)"
show kubectl get updateruns

say "The canary finishes. The next cluster does not begin."
await 'jsonpath={.status.phase}=Stopped'
show kubectl get updateruns,deliveries
expect "only the canary was updated" "Succeeded Pending Pending" "$(phases)"
show kubectl --context member-1 get deployments --all-namespaces
expect_objects member-1
show kubectl --context member-2 get deployments --all-namespaces
expect_untouched member-2 member-3

say "Resume. It goes on with the next cluster."
set_started true
await condition=Succeeded
show kubectl get updateruns,deliveries
expect "every cluster was updated" "Succeeded Succeeded Succeeded" "$(phases)"
expect "each was written once" "1 1 1" "$(kubectl get deliveries -o 'jsonpath={.items[*].metadata.generation}')"
expect_objects member-2 member-3
show kubectl events --for $run

say "Now a bad release: it adds a workload that cannot start. This strategy rolls back on failure."
show kubectl apply -f config/samples/fleet_v1alpha1_updatestrategy_guarded.yaml
show_apply <<YAML
apiVersion: fleet.sluice.dev/v1alpha1
kind: Placement
metadata: {name: demo}
spec:
  targetSelector: {}
  strategyName: guarded
  sources:
  - configMapRef: {name: demo}
  - inline: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: bad}
      spec:
        progressDeadlineSeconds: 3
        selector: {matchLabels: {app: bad}}
        template:
          metadata: {labels: {app: bad}}
          spec: {containers: [{name: bad, image: example.com/broken}]}
---
apiVersion: fleet.sluice.dev/v1alpha1
kind: UpdateRun
metadata: {name: demo-2}
spec: {placementName: demo, started: true}
YAML
run=updaterun/demo-2
show kubectl wait $run --for=condition=Succeeded=false --timeout=2m

say "The canary caught it and went back. Production never saw it."
show kubectl get updateruns,deliveries
expect "only the canary was touched" "RolledBack Pending Pending" "$(phases)"
expect "every cluster holds snapshot 1" "1 1 1" "$(kubectl get deliveries -o 'jsonpath={.items[*].spec.resourceSnapshotIndex}')"
expect "the bad workload is gone" "" "$(kubectl --context member-1 get deployment bad --ignore-not-found -o name)"
expect_objects member-1
show kubectl events --for $run

say "Done. \`make sandbox\` leaves the same clusters running for you to try."

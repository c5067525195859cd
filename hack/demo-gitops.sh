#!/usr/bin/env bash
# Ships commits from a local repository without a command, rolls one back on its error rate, and lets a new
# cluster catch up. It checks each thing that it shows. `make demo-gitops` runs it.
set -euo pipefail
source hack/demo-lib.sh

clone=$(mktemp -d)
trap 'rm -rf "$clone"' EXIT
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
git() { command git -C "$clone" -c user.name=demo -c user.email=demo@example.com "$@"; }
git init --quiet --initial-branch=main
git remote add origin "$SANDBOX_GIT_DIR"

# write_app NAME IMAGE [ERROR_RATE]. The sandbox makes up requests to it, of which that share fails.
write_app() {
  mkdir -p "$clone/$1"
  cat >"$clone/$1/deployment.yaml" <<YAML
apiVersion: apps/v1
kind: Deployment
metadata: {name: $1, annotations: {sandbox.sluice.dev/error-rate: "${3:-0.001}"}}
spec:
  selector: {matchLabels: {app: $1}}
  template:
    metadata: {labels: {app: $1}}
    spec: {containers: [{name: $1, image: "$2"}]}
YAML
}

push() {
  git add --all
  show git commit --quiet --message "$1"
  show git push --quiet origin main
}

# placement NAME FIELD... prints an Automatic Placement of the folder NAME.
placement() {
  cat <<YAML
---
apiVersion: fleet.sluice.dev/v1alpha1
kind: Placement
metadata: {name: $1}
spec:
  runPolicy: Automatic
  targetSelector: {}
  sources:
  - git: {url: "$SANDBOX_GIT_URL", path: $1, interval: 1s}
YAML
  shift
  for field; do printf '  %s\n' "$field"; done
}

await_reason() { show kubectl wait "placement/$1" "--for=jsonpath={.status.conditions[?(@.type==\"UpToDate\")].reason}=$2" --timeout=2m; }
images() { for member; do kubectl --context "$member" get deployment shop -o 'jsonpath={..image} '; done; }
runs_of() { kubectl get updateruns --field-selector "spec.placementName=$1" -o name | wc -l | tr -d ' '; }
active_run() { kubectl get placement shop -o 'jsonpath={.status.activeRun}'; }

say "Two clusters are registered. A repository has a shop, which needs an ingress, which needs certificates."
write_app certificates certificates:1
write_app ingress ingress:1
write_app shop shop:1
push "Add the shop and its add-ons"
show_apply <<YAML
apiVersion: fleet.sluice.dev/v1alpha1
kind: UpdateStrategy
metadata: {name: gated}
spec:
  onFailure: Rollback
  stages:
  - name: canary
    labelSelector: {matchLabels: {env: canary}}
    afterStageTasks:
    - type: Metric
      metric:
        address: $SANDBOX_PROMETHEUS_URL
        duration: 4s
        interval: 1s
        queries:
        - name: errors
          query: >-
            sum(rate(http_requests_total{cluster="\${target.name}", deployment="shop", code="500"}[5s]))
            / sum(rate(http_requests_total{cluster="\${target.name}", deployment="shop"}[5s]))
          max: "0.01"
  - name: prod
    labelSelector: {}
    beforeStageTasks:
    - {type: Approval}
$(placement certificates)
$(placement ingress 'dependsOn: [{name: certificates}]')
$(placement shop 'dependsOn: [{name: ingress}]' 'strategyName: gated')
YAML
await_reason shop WaitingForApproval
show kubectl sluice approve "$(active_run)"
show kubectl wait placements --all --for=condition=Ready --timeout=2m

say "Push a commit. It reaches the canary by itself, passes its check, and waits for an approval."
write_app shop shop:2
push "Upgrade the shop"
await_reason shop WaitingForApproval
show kubectl sluice status shop
expect "only the canary has it" "shop:2 shop:1 " "$(images member-1 member-2)"
show kubectl sluice approve "$(active_run)" --comment "the canary looks fine"
await_reason shop UpToDate
expect "both clusters have it" "shop:2 shop:2 " "$(images member-1 member-2)"
expect "the add-ons, whose folders are unchanged, had no run" "1 1" "$(runs_of certificates) $(runs_of ingress)"

say "Push a bad commit. Its pods turn Ready, but a fifth of its requests fail. The canary goes back."
write_app shop shop:3 0.2
push "Break the shop"
await_reason shop RunFailed
show kubectl sluice status shop-3
expect "the canary had turned Ready, and its error rate failed the check" "ThresholdExceeded" \
  "$(kubectl get checks --field-selector spec.runName=shop-3 -o 'jsonpath={..reason}')"
expect "both clusters have the last good commit" "shop:2 shop:2 " "$(images member-1 member-2)"

say "A cluster joins. It gets the last good release of each Placement, in order, and not the bad commit."
show kubectl sluice register member-3 --from-context member-3 --labels env=prod
show kubectl wait --for=create updaterun/shop-4 --timeout=2m
show kubectl wait updaterun/shop-4 --for=condition=Succeeded --timeout=2m
show kubectl sluice fleet
expect "it has the last good commit" "shop:2 " "$(images member-3)"
# Each takes a second to become available, so no two are created in the same one.
created=$(kubectl --context member-3 get deployments -o 'jsonpath={range .items[*]}{.metadata.creationTimestamp} {.metadata.name}{"\n"}{end}')
expect "it got them in order" "certificates ingress shop " "$(sort -u -k1,1 <<<"$created" | cut -d' ' -f2 | tr '\n' ' ')"

say "Each commit had one run, and the new cluster another. The bad commit was not tried again."
show kubectl sluice history shop
expect "the shop has had four runs" 4 "$(runs_of shop)"

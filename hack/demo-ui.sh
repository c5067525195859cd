#!/usr/bin/env bash
# Fills the sandbox with releases in several states, and opens the fleet in a browser. `make demo-ui` runs it.
# Its arguments go to `kubectl sluice ui`. With --check it only prepares the fleet.
set -euo pipefail
source hack/demo-lib.sh

clone=$(mktemp -d)
trap 'rm -rf "$clone"' EXIT
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
git() { command git -C "$clone" -c user.name=demo -c user.email=demo@example.com "$@"; }
git init --quiet --initial-branch=main

# commit APP VERSION [ERROR_RATE] [IMAGE]. Each app follows the tags of its own that this moves.
commit() {
  mkdir -p "$clone/$1"
  cat >"$clone/$1/app.yaml" <<YAML
apiVersion: apps/v1
kind: Deployment
metadata: {name: $1, annotations: {sandbox.sluice.dev/error-rate: "${3:-0.002}"}}
spec:
  replicas: 2
  progressDeadlineSeconds: 2
  selector: {matchLabels: {app: $1}}
  template:
    metadata: {labels: {app: $1}}
    spec: {containers: [{name: $1, image: "example.com/${4:-$1}:$2"}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: $1}
data: {version: "$2", cluster: "\${target.name}"}
YAML
  git add --all
  git commit --quiet --message "Release $1 $2"
  git push --quiet "$SANDBOX_GIT_DIR" "main:refs/heads/main" "main:refs/tags/$1-$2"
}

# release APP VERSION FIELDS [ERROR_RATE] [IMAGE]
release() {
  commit "$1" "$2" "${@:4}"
  kubectl apply -f - <<YAML
apiVersion: fleet.sluice.dev/v1alpha1
kind: Placement
metadata: {name: $1}
spec: {runPolicy: Automatic, version: "$2", defaultNamespace: $1, sources: [{git: {url: "$SANDBOX_GIT_URL", ref: $1-$2, path: $1}}], $3}
YAML
}

await() { kubectl wait "placement/$1" "--for=jsonpath={.status.conditions[?(@.type==\"UpToDate\")].reason}=$2" --timeout=3m; }

say "Five clusters in three regions"
regions=(eu-west eu-west us-east us-east ap-south)
for i in "${!regions[@]}"; do kubectl label "synctarget/member-$((i + 1))" "region=${regions[i]}"; done
kubectl apply -f - <<YAML
apiVersion: fleet.sluice.dev/v1alpha1
kind: UpdateStrategy
metadata: {name: fast}
spec: {stages: [{name: all, labelSelector: {}, maxConcurrency: 100%}]}
---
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
        duration: 12s
        interval: 1s
        queries:
        - name: errors
          query: >-
            sum(rate(http_requests_total{cluster="\${target.name}", deployment="shop", code="500"}[8s]))
            / sum(rate(http_requests_total{cluster="\${target.name}", deployment="shop"}[8s]))
          max: "0.01"
  - name: europe
    labelSelector: {matchLabels: {region: eu-west}}
    beforeStageTasks: [{type: Approval}]
    afterStageTasks: [{type: TimedWait, waitTime: 20s}]
  - {name: everywhere, labelSelector: {}, maxConcurrency: 2}
---
apiVersion: fleet.sluice.dev/v1alpha1
kind: UpdateStrategy
metadata: {name: patient}
spec:
  stages:
  - {name: canary, labelSelector: {matchLabels: {env: canary}}, afterStageTasks: [{type: TimedWait, waitTime: 45m}]}
  - {name: prod, labelSelector: {}}
YAML

say "Six apps, on their first releases"
fast='targetSelector: {}, strategyName: fast'
needs='dependsOn: [{name: ingress}]'
in_europe='targetSelector: {matchLabels: {region: eu-west}}, strategyName: fast'
release certificates 1.17.2 "$fast"
release ingress 4.12.0 "$fast, dependsOn: [{name: certificates}]"
release monitoring 2.8.1 "$fast, driftPolicy: Report"
release shop 1.4.2 "$fast, $needs"
release search 3.0.5 "$fast, $needs"
release payments 2.1.0 "$in_europe, $needs"
for app in certificates ingress monitoring shop search payments; do await $app UpToDate; done

say "One release needs approval, one waits, one fails, and someone edits two clusters by hand"
release shop 1.5.0 "targetSelector: {}, strategyName: gated, $needs" 0.006
release search 3.1.0 "targetSelector: {}, strategyName: patient, $needs"
release payments 2.2.0 "$in_europe, $needs" 0 broken-payments
kubectl --context member-4 -n monitoring scale deployment/monitoring --replicas=0
kubectl --context member-3 -n ingress delete configmap ingress
kubectl apply -f - <<YAML
apiVersion: fleet.sluice.dev/v1alpha1
kind: UpdateWindow
metadata: {name: weekend-nights}
spec: {targetSelector: {matchLabels: {region: ap-south}}, placementSelector: {}, timeZone: Asia/Kolkata, allow: [{days: [Sat, Sun], start: "01:00", end: "05:00"}]}
YAML
await payments RunFailed
await shop WaitingForApproval
show kubectl sluice fleet --problems
[[ ${1:-} != --check ]] || exit 0

say "For kubectl in another terminal: export KUBECONFIG=$KUBECONFIG"
kubectl sluice ui "$@"

#!/usr/bin/env bash
# Prints a kubeconfig for the account in config/member, with a token that lasts until its Secret is deleted.
set -euo pipefail

if (($# < 2 || $# > 3)); then
  cat >&2 <<USAGE
usage: $0 CONTEXT TOKEN [SERVER]
  CONTEXT  the member, in your kubeconfig
  TOKEN    a name for the token's Secret in the namespace sluice-inventory; it is made if missing
  SERVER   the member's URL as the hub's pods reach it; the default is the context's
USAGE
  exit 2
fi
context=$1 secret=$2

member() { kubectl --context "$context" --namespace sluice-inventory "$@"; }
fail() { echo "$*" >&2; exit 1; }
setting() { member config view --minify --flatten --output "jsonpath={.clusters[0].cluster.$1}"; }

server=${3:-$(setting server)}
authority=$(setting certificate-authority-data)
server_name=$(setting tls-server-name)
account=$(member get serviceaccount sluice --ignore-not-found --output name)
[[ $account ]] || fail "The account is missing. First run: kubectl --context $context apply -k config/member"

member apply --server-side --filename - >&2 <<YAML
apiVersion: v1
kind: Secret
metadata:
  name: "$secret"
  annotations: {kubernetes.io/service-account.name: sluice}
type: kubernetes.io/service-account-token
YAML
member wait "secret/$secret" --for 'jsonpath={.data.token}' --timeout 1m >/dev/null ||
  fail "The cluster did not fill in the token. That needs the token controller of kube-controller-manager."
token=$(member get secret "$secret" --output 'go-template={{.data.token | base64decode}}')

cat <<YAML
apiVersion: v1
kind: Config
current-context: member
contexts:
- {name: member, context: {cluster: member, user: sluice}}
clusters:
- {name: member, cluster: {server: "$server", tls-server-name: "$server_name", certificate-authority-data: "$authority"}}
users:
- {name: sluice, user: {token: "$token"}}
YAML

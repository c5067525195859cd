#!/usr/bin/env bash
# Prints a kustomization of this checkout with another image.
#
#   hack/render.sh FOLDER IMAGE [RUNNER_IMAGE]
set -euo pipefail
cd "$(dirname "$0")/.."

parse() {
  local pattern='^(([-[:alnum:].]+(:[0-9]+)?/)?[-a-z0-9._/]+)(:([-[:alnum:]._]+))?(@(sha256:[0-9a-f]{64}))?$'
  if [[ ! $1 =~ $pattern || -z ${BASH_REMATCH[5]}${BASH_REMATCH[7]} ]]; then
    echo "'$1' is not an image with a tag or a digest, such as registry.example.com/sluice:v1" >&2
    exit 1
  fi
  name=${BASH_REMATCH[1]} tag=${BASH_REMATCH[5]} digest=${BASH_REMATCH[7]}
}

# kustomize takes no absolute path, so the overlay lies in the checkout.
mkdir -p bin
overlay=$(mktemp -d bin/overlay.XXXXXX)
trap 'rm -r "$overlay"' EXIT

parse "$2"
cat >"$overlay/kustomization.yaml" <<YAML
resources: [../../$1]
images:
- {name: ghcr.io/sluice-fleet/sluice, newName: '$name', newTag: '$tag', digest: '$digest'}
YAML
if [[ ${3:-} ]]; then
  parse "$3"
  cat >>"$overlay/kustomization.yaml" <<YAML
patches:
- target: {kind: Deployment, name: sluice-manager}
  patch: |
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: '--runner-image=$3'}
YAML
fi
kubectl kustomize "$overlay"

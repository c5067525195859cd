#!/usr/bin/env bash
# Prints a kustomization of this checkout with other images.
#
#   hack/render.sh FOLDER IMAGE RUNNER_IMAGE
set -euo pipefail
cd "$(dirname "$0")/.."

# entry NAME REFERENCE prints an item of kustomize's `images`.
entry() {
  local pattern='^(([-[:alnum:].]+(:[0-9]+)?/)?[-a-z0-9._/]+)(:([-[:alnum:]._]+))?(@(sha256:[0-9a-f]{64}))?$'
  if [[ ! $2 =~ $pattern || -z ${BASH_REMATCH[5]}${BASH_REMATCH[7]} ]]; then
    echo "'$2' is not an image with a tag or a digest, such as registry.example.com/sluice:v1" >&2
    exit 1
  fi
  echo "- {name: $1, newName: '${BASH_REMATCH[1]}', newTag: '${BASH_REMATCH[5]}', digest: '${BASH_REMATCH[7]}'}"
}

# kustomize takes no absolute path, so the overlay lies in the checkout.
mkdir -p bin
overlay=$(mktemp -d bin/overlay.XXXXXX)
trap 'rm -r "$overlay"' EXIT
{
  echo "resources: [../../$1]"
  echo "images:"
  entry ghcr.io/sluice-fleet/sluice "$2"
  entry ghcr.io/sluice-fleet/sluice-runner "$3"
} >"$overlay/kustomization.yaml"
kubectl kustomize "$overlay"

#!/usr/bin/env bash
# Puts helm and an OCI registry in bin/source-tools. The tests compare Sluice with the one, and fetch from the other.
set -euo pipefail
cd "$(dirname "$0")/.."

helm_version=4.2.0
downloads=$PWD/bin/downloads
links=$PWD/bin/source-tools
mkdir -p "$downloads" "$links"

helm_from_conda() {
  command -v micromamba >/dev/null || return
  local prefix=$downloads/helm-$helm_version
  echo "Fetching Helm $helm_version from conda-forge" >&2
  micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "kubernetes-helm=$helm_version" >&2 || return
  echo "$prefix/bin/helm"
}

# The package is only unpacked: installing it would start a server.
registry_from_debian() {
  command -v apt-get >/dev/null || return
  local prefix=$downloads/docker-registry
  echo "Fetching Debian's docker-registry" >&2
  mkdir -p "$prefix"
  (cd "$prefix" && { apt-get update -qq || true; } && apt-get download -qq docker-registry && dpkg --extract docker-registry_*.deb .) >&2 || return
  echo "$prefix/usr/bin/docker-registry"
}

# link PROGRAM FETCHER
link() {
  local path
  if [[ -x $links/$1 ]]; then
    return
  elif path=$("$2") || path=$(command -v "$1"); then
    ln -sf "$path" "$links/$1"
  else
    echo "Cannot fetch $1, so the tests that need it are skipped, or fail in CI. Put it on the PATH." >&2
  fi
}

link helm helm_from_conda
link registry registry_from_debian

#!/usr/bin/env bash
# Puts etcd, kube-apiserver and kubectl, and kube-controller-manager if it can, in bin/kubernetes.
set -euo pipefail
cd "$(dirname "$0")/.."

conda_version=1.34.3
envtest_version=1.34.1

downloads=$PWD/bin/downloads
links=$PWD/bin/kubernetes.new
rm -rf "$links"
mkdir -p "$links" "$downloads"

from_conda() {
  command -v micromamba >/dev/null || return
  echo "Fetching Kubernetes $conda_version from conda-forge" >&2
  local prefix=$downloads/kubernetes-$conda_version
  [[ -x $prefix/bin/kubectl ]] ||
    micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge \
      "kubernetes-server=$conda_version" "kubernetes-client=$conda_version" || return
  # conda-forge's etcd is far older than what clusters run.
  echo "Building etcd, which takes a minute or two the first time" >&2
  go build -C hack/etcd -o "$downloads/etcd" go.etcd.io/etcd/server/v3 || return
  ln -s "$downloads/etcd" "$prefix"/bin/{kube-apiserver,kube-controller-manager,kubectl} "$links"
}

from_envtest() {
  echo "Fetching Kubernetes $envtest_version with setup-envtest" >&2
  local dir
  dir=$(go tool -C hack/tools setup-envtest use "$envtest_version" --bin-dir "$downloads" --print path) || return
  ln -s "$dir"/{etcd,kube-apiserver,kubectl} "$links"
}

if ! from_conda && ! from_envtest; then
  echo "Cannot fetch Kubernetes. Install micromamba, or put etcd, kube-apiserver and kubectl" >&2
  echo "in one folder and set KUBEBUILDER_ASSETS to it." >&2
  exit 1
fi
rm -rf bin/kubernetes
mv "$links" bin/kubernetes

#!/usr/bin/env bash
# `fetch-opentofu.sh tofu` puts tofu in bin/opentofu. `fetch-opentofu.sh aws` adds moto_server, which
# stands in for AWS, and a mirror of the AWS provider.
set -euo pipefail
cd "$(dirname "$0")/.."

tofu_version=1.12.6 # As in the Dockerfile.
moto_version=5.1.22
provider_version=6.46.0

downloads=$PWD/bin/downloads
links=$PWD/bin/opentofu
mkdir -p "$downloads" "$links"

# from_conda PACKAGE VERSION prints the folder that it is installed in.
from_conda() {
  command -v micromamba >/dev/null || return
  local prefix=$downloads/$1-$2
  if ! compgen -G "$prefix/conda-meta/$1-$2-*.json" >/dev/null; then
    echo "Fetching $1 $2 from conda-forge" >&2
    micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$1=$2" >&2 || return
  fi
  echo "$prefix"
}

# link PROGRAM PACKAGE VERSION
link() {
  local path
  if path=$(from_conda "$2" "$3"); then
    path+=/bin/$1
  elif ! path=$(command -v "$1"); then
    echo "Cannot fetch $1. Install micromamba, or put $1 ($2 $3) on the PATH." >&2
    exit 1
  fi
  ln -sf "$path" "$links/$1"
}

# conda-forge's tofu is too old, so it is built from its Go module, unless the PATH has this version.
link_tofu() {
  local path=$downloads/opentofu-$tofu_version/tofu source
  if grep -qxF "OpenTofu v$tofu_version" <<<"$(tofu version 2>/dev/null)"; then
    path=$(command -v tofu)
  elif [[ ! -x $path ]]; then
    echo "Building tofu $tofu_version, which takes some minutes" >&2
    go mod download "github.com/opentofu/opentofu@v$tofu_version"
    source=$(go env GOMODCACHE)/github.com/opentofu/opentofu@v$tofu_version
    # Without inlining and debug information, it compiles faster.
    GOGC=400 go build -C "$source" -o "$path" -gcflags='all=-l -dwarf=false' -ldflags='-s -w -X github.com/opentofu/opentofu/version.dev=no' ./cmd/tofu
  fi
  ln -sf "$path" "$links/tofu"
}

# Without the mirror, every run downloads the provider from its registry.
mirror_provider() {
  local prefix
  prefix=$(from_conda terraform-provider-aws $provider_version) || return 0
  local platform target
  for platform in "$prefix"/plugins/registry.terraform.io/hashicorp/aws/"$provider_version"/*; do
    target=$links/mirror/registry.opentofu.org/hashicorp/aws/$provider_version/${platform##*/}
    mkdir -p "$target"
    ln -sf "$platform"/* "$target"
  done
  cat >"$links/tofurc.new" <<TOFURC
provider_installation {
  filesystem_mirror {
    path    = "$links/mirror"
    include = ["hashicorp/aws"]
  }
  direct {
    exclude = ["hashicorp/aws"]
  }
}
TOFURC
  mv "$links/tofurc.new" "$links/tofurc" # A tofu may be reading it.
}

case ${1:-} in
tofu) link_tofu ;;
aws) link moto_server moto $moto_version; mirror_provider ;;
*) echo "usage: $0 tofu|aws" >&2 && exit 2 ;;
esac

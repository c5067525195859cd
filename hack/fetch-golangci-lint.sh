#!/usr/bin/env bash
# Puts golangci-lint in bin/.
set -euo pipefail
cd "$(dirname "$0")/.."

version=2.12.2

prefix=$PWD/bin/downloads/golangci-lint-$version
if [[ ! -x $prefix/bin/golangci-lint ]]; then
  if command -v micromamba >/dev/null; then
    micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "golangci-lint=$version"
  else
    GOBIN=$prefix/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$version"
  fi
fi
rm -f bin/golangci-lint
cp "$prefix/bin/golangci-lint" bin/golangci-lint

#!/usr/bin/env bash
# Puts prometheus and promtool in bin/prometheus, for the tests and the demos.
set -euo pipefail
cd "$(dirname "$0")/.."

downloads=$PWD/bin/downloads
links=$PWD/bin/prometheus
[[ ! -x $links/prometheus ]] || exit 0
mkdir -p "$downloads" "$links"

# The package is only unpacked: installing it would start a server.
from_debian() {
  command -v apt-get >/dev/null || return
  local prefix=$downloads/prometheus
  echo "Fetching Debian's prometheus" >&2
  mkdir -p "$prefix"
  (cd "$prefix" && rm -f ./*.deb && { apt-get update -qq || true; } && apt-get download -qq prometheus && dpkg --extract prometheus_*.deb .) >&2 || return
  echo "$prefix/usr/bin"
}

from_path() {
  local path
  path=$(command -v prometheus) && dirname "$path"
}

if dir=$(from_debian) || dir=$(from_path); then
  ln -sf "$dir/prometheus" "$dir/promtool" "$links"
else
  echo "Cannot fetch prometheus, so the tests that need it are skipped, or fail in CI. Put it on the PATH." >&2
fi

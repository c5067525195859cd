#!/usr/bin/env bash
# Builds a release from this repository's history: its files go to bin/releases/COMMIT, and its
# manager and plugin to the bin folder there.
#
#   hack/build-release.sh COMMIT
set -euo pipefail
cd "$(dirname "$0")/.."

commit=$1
if ! git cat-file -e "$commit^{commit}" 2>/dev/null; then
  echo "This clone lacks the release $commit. If it is shallow, run: git fetch --unshallow" >&2
  exit 1
fi

folder=bin/releases/$commit
rm -rf "$folder" "$folder.new"
mkdir -p "$folder.new"
git archive "$commit" | tar -xf - -C "$folder.new"
# Go would otherwise stamp the binaries with this checkout's commit.
GOFLAGS="${GOFLAGS:-} -buildvcs=false" make -C "$folder.new" build
mv "$folder.new" "$folder"

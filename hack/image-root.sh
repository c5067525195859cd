#!/usr/bin/env bash
# Lays out an image's files in a folder, for an end-to-end run on Linux where no Docker engine is:
# the first program at the top, further ones in /usr/local/bin, and the libraries that they load.
#
#   hack/image-root.sh FOLDER PROGRAM...
set -euo pipefail

root=$1
shift
rm -rf "$root"
install -D "$1" "$root/$(basename "$1")"
for program in "${@:2}"; do
  install -D "$program" "$root/usr/local/bin/$(basename "$program")"
done
# ldd fails for a static program, which needs nothing.
for library in $(ldd "$@" 2>/dev/null | grep -oE '[[:space:]]/[^ ]+' | sort -u); do
  install -D "$library" "$root$library"
done

#!/bin/sh
# Regenerates every generated file, and fails if that changed, added or removed any.
set -eu
cd "$(dirname "$0")/.."

checksums() {
  git ls-files -z --cached --others --exclude-standard | sort -z | xargs -0 sha256sum 2>/dev/null || true
}

before=$(mktemp)
trap 'rm -f "$before"' EXIT
checksums >"$before"
make --no-print-directory generate
if ! checksums | diff "$before" -; then
  echo "The files above were out of date and are now regenerated; commit them." >&2
  exit 1
fi

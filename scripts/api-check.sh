#!/usr/bin/env bash
# Fails if the exported Go API has changed in a way that could break a program written against a release.
#
# usage: api-check.sh APIDIFF RELEASE...
set -euo pipefail
apidiff=$1
shift
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

broken=0
for release in "$@"; do
	scripts/checkout.sh "$release" "$scratch/$release"
	for package in client hub index segment; do
		(cd "$scratch/$release" && "$apidiff" -w "$scratch/api" "slimhub/$package")
		changes=$("$apidiff" -incompatible "$scratch/api" "slimhub/$package")
		if [ -n "$changes" ]; then
			printf '%s breaks programs written against %s:\n%s\n' "$package" "$release" "$changes" >&2
			broken=1
		fi
	done
done
[ "$broken" = 0 ] && echo "The exported API is compatible with each release: $*."

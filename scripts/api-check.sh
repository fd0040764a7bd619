#!/usr/bin/env bash
# Fails if the exported Go API has changed in a way that could break a program written against a release.
# usage: api-check.sh APIDIFF RELEASE
set -euo pipefail
apidiff=$1 release=$2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

mkdir "$scratch/release"
git archive "$release" | tar -x -C "$scratch/release"
broken=0
for package in client hub index segment; do
	(cd "$scratch/release" && "$apidiff" -w "$scratch/$package.api" "slimhub/$package")
	changes=$("$apidiff" -incompatible "$scratch/$package.api" "slimhub/$package")
	if [ -n "$changes" ]; then
		printf '%s breaks programs written against %s:\n%s\n' "$package" "$release" "$changes" >&2
		broken=1
	fi
done
[ "$broken" = 0 ] && echo "The exported API is compatible with $release."

#!/usr/bin/env bash
# Unpacks the files of a commit into a folder.
#
# usage: checkout.sh COMMIT FOLDER
set -euo pipefail
mkdir -p "$2"
folder=$(realpath "$2")
cd "$(dirname "$0")/.."

if ! git cat-file -e "$1^{commit}" 2>/dev/null; then
  echo "checkout.sh: commit $1 is not here. Use a full clone, or run: git fetch --unshallow" >&2
  exit 1
fi
git archive "$1" | tar -x -C "$folder"

#!/usr/bin/env bash
# Runs every Rust example on 2 ranks, in an empty folder. Each example checks its own answer.
#
#   run-examples.sh FOLDER_OF_BINARIES
set -euo pipefail

binaries=$(realpath "$1")
sources=$(realpath "$(dirname "$0")/../examples")
read -ra launcher <<<"${MPIRUN:-mpirun}"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

for source in "$sources"/*.rs; do
    name=$(basename "$source" .rs)
    echo "example $name"
    timeout 300 "${launcher[@]}" -n 2 "$binaries/$name"
done

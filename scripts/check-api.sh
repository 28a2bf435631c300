#!/usr/bin/env bash
# Fails if a program that was written against the last release might no longer compile.
set -euo pipefail

release=589c213
crates=(commlayer spectral fvgrid halospec)
# It must be recent enough to read the toolchain's rustdoc output.
version=0.51.0
# The tool cannot follow a re-export from another crate. Tests use these items by their old paths.
moved='^  enum spectral::Simd,'

if ! git cat-file -e "$release^{commit}" 2>/dev/null; then
    echo "NOT RUN: this copy has no git history back to the release, $release"
    exit
fi

if ! cargo semver-checks --version >/dev/null 2>&1; then
    # Optimising the tool would take far longer than it ever runs.
    cargo install --locked --debug "cargo-semver-checks@$version" \
        --config 'profile.dev.package."*".opt-level=0' --config profile.dev.debug=false
fi

target=$(realpath -m "${CARGO_TARGET_DIR:-target}")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
mkdir "$folder"/{old,new}
git archive $release | tar -x -m -C "$folder/old"

# describe SOURCE NAME: writes each crate's API as JSON. Left to itself, the tool would build all
# dependencies anew for every crate and version.
describe() {
    RUSTC_BOOTSTRAP=$(IFS=, && echo "${crates[*]}") \
    RUSTDOCFLAGS='-Z unstable-options --output-format json --document-hidden-items --cap-lints allow' \
        cargo doc --quiet --locked --no-deps --lib --document-private-items \
        --manifest-path "$1/Cargo.toml" --target-dir "$target/api" "${crates[@]/#/--package=}"
    mv "$target"/api/doc/*.json "$folder/$2"
}
describe "$folder/old" old
describe . new

for crate in "${crates[@]}"; do
    # A minor release may add to the API, and may take nothing away.
    if ! report=$(cargo semver-checks --release-type minor --color never \
        --baseline-rustdoc "$folder/old/$crate.json" --current-rustdoc "$folder/new/$crate.json"); then
        breaks=$(sed -n '/^Failed in:/,/^$/{/^  /p}' <<<"$report")
        if [[ -z $breaks ]] || grep -qv "$moved" <<<"$breaks"; then
            echo "$report"
            exit 1
        fi
        echo "$crate: the items that the tool misses are re-exports"
    fi
done

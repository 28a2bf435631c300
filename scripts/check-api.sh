#!/usr/bin/env bash
# Fails if a program that was written against the last release might no longer compile.
set -euo pipefail

release=589c213
# It must be recent enough to read the toolchain's rustdoc output.
version=0.51.0

if ! git cat-file -e "$release^{commit}" 2>/dev/null; then
    echo "NOT RUN: this copy has no git history back to the release, $release"
    exit
fi

if ! cargo semver-checks --version >/dev/null 2>&1; then
    # Optimising the tool would take far longer than it ever runs.
    cargo install --locked --debug "cargo-semver-checks@$version" \
        --config 'profile.dev.package."*".opt-level=0' --config profile.dev.debug=false
fi

# A minor release may add to the API, and may take nothing away.
cargo semver-checks --baseline-rev $release --release-type minor --default-features \
    -p commlayer -p spectral -p fvgrid -p halospec

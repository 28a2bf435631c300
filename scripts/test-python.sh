#!/usr/bin/env bash
# Installs the Python module in the build folder, and runs its tests, its linter and its type checker.
set -euo pipefail

environment=$(realpath -m "${CARGO_TARGET_DIR:-target}/python")
python3 -m venv "$environment"
PATH=$environment/bin:$PATH
CARGO_TARGET_DIR=$(dirname "$environment") pip install --quiet './crates/python[test]'

cd crates/python
flake8 --config ../../scripts/setup.cfg python tests
mypy --cache-dir /dev/null python/halospec
python -m mypy.stubtest --ignore-missing-stub halospec._native
pytest --quiet -p no:cacheprovider tests

#!/usr/bin/env bash
# Installs the peers in the build folder, and times a bench-cli against them.
#
#   bench.sh BENCH_CLI [arguments of compare.py]
set -euo pipefail

scripts=$(dirname "$0")
peers=${CARGO_TARGET_DIR:-target}/peers

if ! "$peers/bin/python" -c 'import ducc0, numpy, _shtns' >/dev/null 2>&1; then
    echo "Installing SHTns and ducc0 from PyPI in $peers"
    python3 -m venv "$peers"
    "$peers/bin/pip" install --quiet numpy shtns==3.8 ducc0==0.42.0
fi
"$peers/bin/python" -c 'import dinosaur' >/dev/null 2>&1 || "$peers/bin/pip" install --quiet dinosaur==1.5.1
"$peers/bin/python" -c 'import netCDF4, veros' >/dev/null 2>&1 || "$peers/bin/pip" install --quiet netCDF4 veros==1.7.0
"${MPICC:-mpicc}" -O3 -march=native "$scripts/peers/mpi_time.c" -o "$peers/bin/mpi_time"
"${MPICC:-mpicc}" -O2 "$scripts/peers/osu_loops.c" -o "$peers/bin/osu_loops"
"${MPICC:-mpicc}" -O2 "$scripts/peers/fftw_time.c" -lfftw3_mpi -lfftw3 -lm -o "$peers/bin/fftw_time"
read -ra petsc <<<"$(pkg-config --cflags --libs PETSc)"
"${MPICC:-mpicc}" -O3 -march=native "$scripts/peers/sf_time.c" "${petsc[@]}" -o "$peers/bin/sf_time"
"$scripts/install.sh" "$(dirname "$1")" "$peers"
read -ra halospec <<<"$(PKG_CONFIG_PATH=$peers/lib/pkgconfig pkg-config --libs halospec)"
"${MPIFORT:-mpifort}" -O3 -march=native -J "$peers" "$peers/include/halospec.f90" \
    "$scripts/peers/ghost_time.f90" "${halospec[@]}" -o "$peers/bin/ghost_time"
"$peers/bin/pip" install --quiet "$scripts/../crates/python"
exec "$peers/bin/python" "$scripts/compare.py" --peers "$peers/bin" "$@"

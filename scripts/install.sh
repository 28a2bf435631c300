#!/usr/bin/env bash
# Installs the C library, its header, the Fortran module and a pkg-config file.
#
#   install.sh FOLDER_WITH_THE_BUILT_LIBRARY PREFIX
#
# DESTDIR goes in front of every path, as packagers expect. MPICC names the MPI of the build.
set -euo pipefail

built=$1
prefix=$(realpath -m "$2")
root=$(dirname "$0")/..
to=${DESTDIR:-}$prefix

install -d "$to/lib/pkgconfig" "$to/include"
install -m 755 "$built/libhalospec_capi.so" "$to/lib/libhalospec.so"
install -m 644 "$built/libhalospec_capi.a" "$to/lib/libhalospec.a"
install -m 644 "$root"/crates/capi/include/halospec.{h,f90} "$to/include"

# With MPI's own flags in the file, a plain C compiler can build a program too.
read -ra wrapper <<<"$("${MPICC:-mpicc}" -show)"
mpi_flags() { printf '%s\n' "${wrapper[@]}" | { grep -E "^($1)" || true; } | paste -sd ' '; }

cat >"$to/lib/pkgconfig/halospec.pc" <<END
prefix=${prefix// /\\ }
libdir=\${prefix}/lib
includedir=\${prefix}/include
fortran_module=\${includedir}/halospec.f90

Name: halospec
Description: Halos, redistributions, FFTs and spherical harmonic transforms that tune themselves
Version: $(sed -n 's/^version = "\(.*\)"/\1/p' "$root/Cargo.toml")
Cflags: -I\${includedir} $(mpi_flags -I)
Libs: -L\${libdir} -Wl,-rpath,\${libdir} -lhalospec $(mpi_flags '-L|-l|-Wl,') -lm
Libs.private: -ldl -lpthread
END

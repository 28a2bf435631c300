#!/usr/bin/env bash
# Installs the system packages that the named jobs need and this machine lacks.
#
#   install-packages.sh [build] [openmpi] [mpich] [cluster] [slurm] [arm] [lint] [bench] [plots]
#                       [fortran] [applications] [python]
set -euo pipefail

missing=()

has() { command -v "$1" >/dev/null; }

# need PACKAGES TEST...: notes the Debian packages if the test fails.
need() {
    local packages
    read -ra packages <<<"$1"
    "${@:2}" >/dev/null 2>&1 || missing+=("${packages[@]}")
}

has_mpi() {
    { has "${MPICC:-mpicc}" || [[ -n ${CRAY_MPICH_DIR:-}${MPI_PKG_CONFIG:-} ]]; } &&
        { [[ -n ${MPIRUN:-} ]] || has mpirun; }
}

has_libclang() {
    [[ -n ${LIBCLANG_PATH:-} ]] || compgen -G '/usr/lib/llvm*/lib/libclang.so' ||
        compgen -G '/usr/lib*/libclang.so*' || [[ $(uname) == Darwin ]]
}

has_netcdf() { [[ -n ${NETCDF_DIR:-} ]] || has nc-config; }

for job in "$@"; do
    case $job in
    build)
        need 'gcc libc6-dev' has cc
        need pkg-config has pkg-config
        need 'libopenmpi-dev openmpi-bin' has_mpi
        need libclang-dev has_libclang
        need libnetcdf-dev has_netcdf
        ;;
    openmpi) need 'libopenmpi-dev openmpi-bin' has mpicc.openmpi ;;
    mpich) need 'libmpich-dev mpich' eval 'has mpirun.mpich && pkg-config --exists mpich' ;;
    fortran) need gfortran has gfortran ;;
    applications)
        need lammps has lmp
        need hpcc has hpcc
        need ectrans-utils has ectrans-benchmark-dp
        ;;
    cluster) need iproute2 has ip ;;
    slurm)
        need 'slurmctld slurmd slurm-client munge' eval 'has slurmctld && has slurmd && has srun'
        need libpmix-dev pkg-config --exists pmix
        ;;
    arm)
        need qemu-user has qemu-aarch64
        need 'gcc-aarch64-linux-gnu libc6-dev-arm64-cross' test -f /usr/aarch64-linux-gnu/lib/crt1.o
        ;;
    lint)
        need shellcheck has shellcheck
        need flake8 has flake8
        need 'mypy python3-numpy' eval 'has mypy && /usr/bin/python3 -c "import numpy"'
        ;;
    plots) need 'python3-matplotlib python3-netcdf4' /usr/bin/python3 -c 'import matplotlib, netCDF4' ;;
    bench)
        need ectrans-utils has ectrans-benchmark-dp
        need libpetsc-real-dev pkg-config --exists PETSc
        need libfftw3-dev pkg-config --exists fftw3
        need libfftw3-mpi-dev "${MPICC:-mpicc}" -E -include fftw3-mpi.h -x c /dev/null
        need gfortran has gfortran
        ;&
    python)
        need 'python3-venv python3-dev' python3 -c 'import ensurepip, os, sysconfig
assert os.path.exists(sysconfig.get_path("include") + "/Python.h")'
        ;;
    *)
        echo "unknown job '$job'; see the top of $0" >&2
        exit 2
        ;;
    esac
done

[[ ${#missing[@]} -gt 0 ]] || exit 0

if ! has apt-get; then
    cat >&2 <<END
Some system packages are missing. Debian calls them: ${missing[*]}
To build, load your cluster's MPI and NetCDF modules, or install:
  Fedora, RHEL   dnf install gcc pkgconf clang-devel netcdf-devel openmpi-devel; module load mpi
  Arch           pacman -S gcc pkgconf clang netcdf openmpi
  macOS          brew install pkgconf netcdf open-mpi
Or do without MPI and NetCDF: cargo run --release --no-default-features -- run --ranks 2
END
    exit 1
fi

apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
if [[ $(id -u) -ne 0 ]]; then
    if ! has sudo; then
        echo "Some system packages are missing. As root, run: apt-get install ${missing[*]}" >&2
        exit 1
    fi
    apt=(sudo "${apt[@]}")
fi
echo "Installing the missing system packages: ${missing[*]}"
"${apt[@]}" update
"${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null

# MPICC and MPIRUN choose another MPI: make test MPICC=mpicc.mpich MPIRUN=mpirun.mpich
MPIRUN ?= mpirun
RANKS ?= 2
PREFIX ?= /usr/local

# Open MPI refuses to run as root, or with more ranks than cores, unless these variables are set.
ALLOW := OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
ifeq ($(shell id -u),0)
ALLOW += OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
endif

# The MPI bindings do not notice a change of library, so each gets its own build folder.
ifdef MPICC
CARGO_TARGET_DIR ?= target/$(subst /,-,$(MPICC))
endif
CARGO_TARGET_DIR ?= target
export CARGO_TARGET_DIR
BINARY := $(CARGO_TARGET_DIR)/release/bench-cli

# `shmem` where this MPI has an OpenSHMEM library. `make build FEATURES=` leaves it out.
FEATURES ?= $(shell for folder in $$($(or $(MPICC),mpicc) --showme:libdirs 2>/dev/null); do \
    test -e "$$folder/liboshmem.so" && echo shmem && break; done)

.PHONY: run test test-examples test-slow test-shmem test-miri test-cluster test-slurm test-arm \
    test-applications bench-record bench held-suarez dist build packages \
    test-python bench-trust install library header

run: build
	@$(ALLOW) $(MPIRUN) -n $(RANKS) $(BINARY) run quick

test: packages
	@scripts/install-packages.sh fortran
	cargo test --locked --workspace

test-examples: packages
	cargo test --locked --workspace --no-run
	@$(ALLOW) MPIRUN='$(MPIRUN)' scripts/run-examples.sh $(CARGO_TARGET_DIR)/debug/examples

test-python:
	@scripts/install-packages.sh python
	scripts/test-python.sh

test-slow: packages
	cargo test --locked --workspace --tests -- --ignored --skip two_hosts --skip slurm

test-shmem: packages
	$(if $(FEATURES),,@echo 'NOT RUN: this MPI has no OpenSHMEM library' && exit 0;) \
	cargo test --locked --test '*' --features shmem --config .ci/unoptimised.toml shmem

# Each seed gives Miri another order of the threads, and other stale values for weak loads.
# One test panics on purpose, and Miri would take minutes over its backtrace.
test-miri:
	RUST_BACKTRACE=0 MIRIFLAGS='-Zmiri-disable-isolation -Zmiri-many-seeds=0..4' cargo +nightly miri test --locked \
	    -p commlayer --no-default-features --test main soundness

test-cluster: packages
	@scripts/install-packages.sh cluster
	cargo test --locked --workspace --no-run
	scripts/two-hosts.sh cargo test --locked --workspace --tests two_hosts -- --ignored --test-threads 1

test-slurm: packages
	@scripts/install-packages.sh cluster slurm
	cargo test --locked --workspace --no-run
	scripts/slurm.sh cargo test --locked --workspace --tests slurm -- --ignored --test-threads 1

# Debian's LAMMPS, HPCC and ecTrans, each from a recording to a report and a replay.
test-applications: build
	@scripts/install-packages.sh applications
	@$(ALLOW) scripts/applications.py $(BINARY) check

# The kernels' tests for 64-bit Arm, on an emulator and without MPI.
ARM := aarch64-unknown-linux-gnu
test-arm: export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER = aarch64-linux-gnu-gcc
test-arm: export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER = qemu-aarch64 -L /usr/aarch64-linux-gnu
test-arm:
	@scripts/install-packages.sh arm
	rustup target add $(ARM)
	cargo test --locked --target $(ARM) --no-default-features -p commlayer -p lanefft -p spectral -p fvgrid --tests -- \
	    simd:: reference:: remap:: operator:: transforms:: pass:: every_instruction_set \
	    case_5_reproduces --skip high_truncations
	cargo test --locked --target $(ARM) --no-default-features -p halospec --lib every_instruction_set

bench: library
	@scripts/install-packages.sh bench
	cargo build --locked --release --example scattered
	@$(ALLOW) scripts/bench.sh $(BINARY) $(ARGS)

# What recording costs a program, and what `tune mpi` gains it on two hosts.
bench-record: build
	@scripts/install-packages.sh applications cluster
	@$(ALLOW) scripts/applications.py $(BINARY) overhead $(ARGS)
	@$(ALLOW) RANKS_PER_HOST=4 scripts/two-hosts.sh scripts/applications.py $(BINARY) gain $(ARGS)

# The picture in docs/ccm.md.
held-suarez: build
	@scripts/install-packages.sh plots
	/usr/bin/python3 scripts/held_suarez.py $(BINARY) docs/held-suarez.png

# Counts how often rankings are right, on a quiet machine and beside busy loops.
bench-trust: build
	@$(ALLOW) MPIRUN='$(MPIRUN)' scripts/trust.py $(BINARY) $(ARGS)

install: library
	scripts/install.sh $(CARGO_TARGET_DIR)/release '$(PREFIX)'
	install -D $(BINARY) '$(DESTDIR)$(PREFIX)/bin/bench-cli'

# The binary and the C library.
library: packages
	cargo build --locked --release -p bench-cli -p halospec-capi --features '$(FEATURES)'

header: packages
	WRITE_HEADER=1 cargo test --locked --workspace --test main the_header_is_current

dist:
	@scripts/dist.sh

build: packages
	cargo build --locked --release --bin bench-cli --features '$(FEATURES)'

packages:
	@scripts/install-packages.sh build

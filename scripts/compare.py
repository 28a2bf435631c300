#!/usr/bin/env python3
"""Time bench-cli against its peers, and print a Markdown table.

Each round runs the peer and then bench-cli, or the other way round. A figure is the median over
the rounds of the peer's time divided by ours, so above 1 we are faster.
"""
import argparse
import json
import os
import re
import shlex
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import Any

# Seconds by the name of the row.
Times = dict[str, float]

LATITUDES = {42: 64, 63: 96, 85: 128, 106: 160, 170: 256, 341: 512}
# The grids of the last two have factors of 3 and 5.
MANY_LEVELS = ((42, 16), (85, 16), (170, 16), (341, 16), (63, 9), (106, 16))
HIGH_DEGREES = (255, 511, 1023)
# Truncation, levels and grid.
RING_PROBLEMS = ((319, 16, "O320"), (319, 1, "O320"), (511, 1, "H256"))
SIZES = {8: "8 B", 1024: "1 KiB", 8192: "8 KiB", 131072: "128 KiB", 2097152: "2 MiB"}
WINDOW_SIZES = (8, 1024, 2097152)
OSU_SIZES = {8: "8 B", 8192: "8 KiB", 1048576: "1 MiB"}
AS_OSU = (
    "workload = 'swap'\ndirection = 'one-way'\ntransport = 'p2p:ordered-simple'",
    "workload = 'swap'\ndirection = 'all'\nwindow = 64\ntransport = 'p2p:isend-irecv'",
    "workload = 'collective'\nop = 'barrier,bcast,reduce,allreduce,allgather,alltoall'",
)
SCALED = {"pstswm": "T170L16", "fvcore": "144x91x26", "gyro": "b1-std"}
# Otherwise JAX spends half of its time asking the system for the same memory again.
KEEP_MEMORY = ["env", "MALLOC_ARENA_MAX=1", "MALLOC_MMAP_MAX_=0", f"MALLOC_TRIM_THRESHOLD_={1 << 36}"]
OCEAN = "`pop` 320x384x40"
CORES = sorted(os.sched_getaffinity(0))
TWO_RANKS = [*shlex.split(os.environ.get("MPIRUN", "mpirun")), "-n", "2"]
GROUPS = "shtns one-level one-field ectrans rings single scaling mpi window petsc osu ccm balance".split()
GROUPS += ["dinosaur", "veros", "land", "ocean-scaling", "fftw", "gyro", "fortran", "python"]
GHOSTING = "ghosting of one 576x361x55 array from Fortran, 2 ranks"
FROM_PYTHON = "a round trip at T85L16 from Python, one core"


@dataclass
class Contest:
    group: str
    peer: str
    theirs: Callable[[], Times]
    ours: Callable[[], Times]


def on_cores(*cores: int) -> list[str]:
    return ["taskset", "-c", ",".join(map(str, cores))]


def output(command: list[str]) -> str:
    environment = {**os.environ, "OMP_NUM_THREADS": "1"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    if done.returncode != 0:
        sys.exit(f"{shlex.join(command)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


@dataclass
class Programs:
    bench_cli: str
    peers: Path

    def rows(self, launcher: list[str], arguments: str) -> list[Any]:
        command = [*launcher, self.bench_cli, *arguments.split(), "--json", "-", "--quiet"]
        return list(json.loads(output(command))["results"])

    def seconds(self, launcher: list[str], arguments: str) -> float:
        return float(self.rows(launcher, arguments)[0]["seconds"]["median"])

    def step(self, launcher: list[str], truncation: int, levels: int, threads: int = 1) -> float:
        steps = max(20, 10**8 // (truncation**2 * levels * 10))
        problem = f"--problem T{truncation}L{levels} --steps {steps} --threads {threads}"
        return self.seconds(launcher, f"pstswm {problem}")

    def pair(self, launcher: list[str], problem: str) -> float:
        return self.seconds(launcher, f"transform --problem {problem} --threads 1")

    def peer(self, script: str, arguments: str) -> Any:
        """What one of the peers' Python scripts reports on one core."""
        path = str(Path(__file__).parent / "peers" / script)
        return json.loads(output([*on_cores(CORES[0]), str(self.peers / "python"), path, *arguments.split()]))

    def ducc(self, truncation: int) -> Times:
        return one_field_row(truncation, self.peer("ducc_time.py", str(truncation)))

    def shtns_one_field(self, truncation: int) -> Times:
        size = f"--truncation {truncation} --nlat {truncation + 1} --levels 1 --no-step"
        return one_field_row(truncation, self.peer("shtns_time.py", size)["pair_seconds"])

    def one_field(self, truncation: int) -> Times:
        problem = f"T{truncation}@{2 * truncation + 2}x{truncation + 1}"
        return one_field_row(truncation, self.pair(on_cores(CORES[0]), problem))

    def ducc_on_rings(self, truncation: int, levels: int, grid: str) -> Times:
        seconds = self.peer("ducc_time.py", f"{truncation} --levels {levels} --grid {grid}")
        return ring_row(truncation, levels, grid, seconds)

    def on_rings(self, truncation: int, levels: int, grid: str) -> Times:
        problem = f"T{truncation}L{levels}@{grid} --iterations 0"
        return ring_row(truncation, levels, grid, self.pair(on_cores(CORES[0]), problem))

    def fortran_ghosting(self, way: str) -> Times:
        return {GHOSTING: float(output([*TWO_RANKS, str(self.peers / "ghost_time"), way]))}

    def rust_ghosting(self) -> Times:
        """The Fortran program cannot tell which samples were disturbed, so all count here too."""
        row = self.rows(TWO_RANKS, "ghost --size 576x361x55 --fields 1 --threads 1")[0]
        return {GHOSTING: statistics.median(row["seconds"]["samples"])}

    def python_pair(self) -> Times:
        return {FROM_PYTHON: self.peer("python_time.py", "")}

    def rust_pair(self) -> Times:
        return {FROM_PYTHON: self.pair(on_cores(CORES[0]), "T85L16")}

    def in_precision(self, precision: str) -> Times:
        seconds = self.pair(on_cores(CORES[0]), f"T170L16 --precision {precision}")
        return {"`transform` T170L16 in f32, one core": seconds}

    def shtns(self, truncation: int, levels: int) -> Times:
        size = f"--truncation {truncation} --nlat {LATITUDES[truncation]} --levels {levels}"
        report = self.peer("shtns_time.py", size)
        return one_core_rows(truncation, levels, report["step_seconds"], report["pair_seconds"])

    def one_core(self, truncation: int, levels: int) -> Times:
        step = self.step(on_cores(CORES[0]), truncation, levels)
        pair = self.pair(on_cores(CORES[0]), f"T{truncation}L{levels}") if levels > 1 else 0.0
        return one_core_rows(truncation, levels, step, pair)

    def dry_step(self, truncation: int) -> Times:
        problem = f"--problem T{truncation}L18 --tracers 0 --steps {200_000 // truncation**2} --threads 1"
        return dry_row(truncation, self.seconds(on_cores(CORES[0]), f"ccm {problem}"))

    def dry_peer(self, script: str, share: float, truncation: int) -> Times:
        """`share` scales the peer's step to the eleven transforms of ours."""
        size = f"--truncation {truncation} --nlat {LATITUDES[truncation]} --levels 18"
        return dry_row(truncation, share * self.peer(script, size)["step_seconds"])

    def two_rank_pair(self, truncation: int) -> Times:
        problem = f"T{truncation}L16"
        return {f"`transform` {problem}, 2 ranks": self.pair(TWO_RANKS, problem)}

    def fftw(self, size: int) -> Times:
        report = json.loads(output([*TWO_RANKS, str(self.peers / "fftw_time"), str(size)]))
        return cube_row(size, report["pair_seconds"])

    def fft3d(self, size: int) -> Times:
        return cube_row(size, self.seconds(TWO_RANKS, f"fft3d --size {size}x{size}x{size} --threads 1"))

    def model_step(self, workload: str, launcher: list[str], threads: int = 1) -> float:
        if workload == "pstswm":
            return self.step(launcher, 170, 16, threads)
        return self.seconds(launcher, f"{workload} --steps 24 --threads {threads}")

    def two_copies(self, workload: str) -> Times:
        """Half the time of a step, since two copies make two steps in it."""
        with ThreadPoolExecutor() as pool:
            steps = list(pool.map(partial(self.model_step, workload), map(on_cores, CORES[:2])))
        return scaling_rows(workload, *[statistics.harmonic_mean(steps) / 2] * 2)

    def two_cores(self, workload: str) -> Times:
        threaded = self.model_step(workload, on_cores(*CORES[:2]), threads=2)
        return scaling_rows(workload, self.model_step(workload, TWO_RANKS), threaded)

    def ocean_step(self, launcher: list[str], more: str = "") -> float:
        return self.seconds(launcher, f"pop --steps 12 --threads 1 {more}")

    def ocean(self) -> Times:
        return {f"{OCEAN}, one core": self.ocean_step(on_cores(CORES[0]))}

    def small_blocks(self, land: str) -> Times:
        seconds = self.ocean_step(on_cores(CORES[0]), f"--block 16x16 --land-blocks {land}")
        return {f"{OCEAN}, blocks of 16x16, one core": seconds}

    def veros(self) -> Times:
        script = str(Path(__file__).parent / "peers" / "veros_time.py")
        with TemporaryDirectory() as folder:
            output([self.bench_cli, "pop", "--steps", "0", "--output", f"{folder}/first.nc"])
            command = [*on_cores(CORES[0]), str(self.peers / "python"), script, f"{folder}/first.nc"]
            # Veros prints its log first.
            report = json.loads(output([*KEEP_MEMORY, *command]).splitlines()[-1])
        return {f"{OCEAN}, one core": report["step_seconds"]}

    def two_oceans(self) -> Times:
        with ThreadPoolExecutor() as pool:
            steps = list(pool.map(self.ocean_step, map(on_cores, CORES[:2])))
        return {f"{OCEAN}, 2 ranks": statistics.harmonic_mean(steps) / 2}

    def shared_ocean(self) -> Times:
        return {f"{OCEAN}, 2 ranks": self.ocean_step(TWO_RANKS)}

    def plain_c(self) -> Times:
        report = json.loads(output([*TWO_RANKS, str(self.peers / "mpi_time")]))
        return exchange_rows(report)

    def exchanges(self) -> Times:
        report = {"ghost": self.seconds(TWO_RANKS, "ghost --size 576x361x55 --threads 1")}
        for workload in ("swap", "allreduce"):
            for row in self.rows(TWO_RANKS, f"{workload} --bytes {','.join(map(str, SIZES))}"):
                name, seconds = f"{workload}/{row['config']['bytes']}", row["seconds"]["median"]
                report[name] = min(seconds, report.get(name, seconds))
        return exchange_rows(report)

    def bare_window(self) -> Times:
        report = json.loads(output([*TWO_RANKS, str(self.peers / "mpi_time"), "window"]))
        return {f"`swap` {SIZES[size]}": report[f"swap/{size}"] for size in WINDOW_SIZES}

    def shared_swaps(self) -> Times:
        sizes = ",".join(map(str, WINDOW_SIZES))
        rows = self.rows(TWO_RANKS, f"swap --transport shared --bytes {sizes}")
        return {f"`swap` {SIZES[row['config']['bytes']]}": row["seconds"]["median"] for row in rows}

    def radiation(self, balance: str) -> Times:
        physics = f"--physics radiation --radiation-every 1 --balance {balance}"
        seconds = self.seconds(TWO_RANKS, f"ccm --process-grid 2x1 --steps 36 {physics}")
        return {"`ccm` T42L18 with radiation, 2 ranks, `swap`": seconds}

    def star_forest(self) -> Times:
        """The best of PETSc's types, for each row by itself."""
        report = json.loads(output([*TWO_RANKS, str(self.peers / "sf_time")]))
        return {name: min(types.values()) for name, types in report.items()}

    def pattern(self) -> Times:
        example = Path(self.bench_cli).parent / "examples" / "scattered"
        return dict(json.loads(output([*TWO_RANKS, str(example)])))

    def osu_loops(self) -> Times:
        return osu_rows(json.loads(output([*TWO_RANKS, str(self.peers / "osu_loops")])))

    def as_osu(self) -> Times:
        """The commands of the preset `acceptance`, in one launch as the C program's loops are."""
        sizes = ",".join(map(str, OSU_SIZES))
        tables = "".join(f"[[experiment]]\n{settings}\n" for settings in AS_OSU)
        with NamedTemporaryFile("w", suffix=".toml") as study:
            study.write(f"buffers = 'reuse'\nsamples = 7\nbytes = '{sizes}'\n{tables}")
            study.flush()
            rows = self.rows(TWO_RANKS, f"run {study.name}")
        report = {}
        for row in rows:
            config = row["config"]
            stream = "bibw" if config.get("direction") == "both" else "bw"
            name = config.get("op", stream if config.get("window") == 64 else "latency")
            report[f"{name}/{config.get('bytes', 8)}"] = row["seconds"]["median"]
        return osu_rows(report)


def osu_rows(report: Times) -> Times:
    names = ("latency", "bw", "bibw", "bcast", "reduce", "allreduce", "allgather", "alltoall")
    rows = {
        f"`osu_{name}` {label}": report[f"{name}/{size}"]
        for name in names
        for size, label in OSU_SIZES.items()
    }
    return rows | {"`osu_barrier`": report["barrier/8"]}


def ectrans_seconds(launcher: list[str], problem: str) -> float:
    """It transforms 17 fields for our 16."""
    text = output([*launcher, "ectrans-benchmark-dp", *problem.split(), "-l", "16", "-f", "1"])
    median = re.findall(r"Inverse-direct transforms.*?med\s+\(s\):\s+(\S+)", text, re.DOTALL)[0]
    return float(median) * 16 / 17


def ectrans(truncation: int) -> Times:
    seconds = ectrans_seconds(TWO_RANKS, f"-t {truncation} -g F{LATITUDES[truncation] // 2} -n 40")
    return {f"`transform` T{truncation}L16, 2 ranks": seconds}


def ectrans_on_rings(truncation: int, grid: str) -> Times:
    seconds = ectrans_seconds(on_cores(CORES[0]), f"-t {truncation} -g {grid} -n 5")
    return ring_row(truncation, 16, grid, seconds)


def ring_row(truncation: int, levels: int, grid: str, seconds: float) -> Times:
    return {f"`transform` T{truncation}L{levels}@{grid}, one core": seconds}


def one_core_rows(truncation: int, levels: int, step: float, pair: float) -> Times:
    problem = f"T{truncation}L{levels}, one core"
    return {f"`pstswm` {problem}": step} | ({f"`transform` {problem}": pair} if levels > 1 else {})


def one_field_row(truncation: int, seconds: float) -> Times:
    return {f"`transform` T{truncation}L1, smallest grid, one core": seconds}


def cube_row(size: int, seconds: float) -> Times:
    return {f"`fft3d` {size}x{size}x{size}, 2 ranks": seconds}


def dry_row(truncation: int, step: float) -> Times:
    return {f"`ccm` T{truncation}L18, dry, one core": step}


def scaling_rows(workload: str, ranks: float, threads: float) -> Times:
    name = f"`{workload}` {SCALED[workload]}"
    return {f"{name}, 2 ranks": ranks, f"{name}, 2 threads": threads}


def exchange_rows(report: Times) -> Times:
    rows = {
        f"`{workload}` {label}": report[f"{workload}/{size}"]
        for workload in ("swap", "allreduce")
        for size, label in SIZES.items()
    }
    return rows | {"`ghost` 576x361x55": report["ghost"]}


def contests(programs: Programs) -> Iterator[Contest]:
    for group, problems in (("shtns", MANY_LEVELS), ("one-level", ((85, 1), (341, 1)))):
        for truncation, levels in problems:
            theirs = partial(programs.shtns, truncation, levels)
            yield Contest(group, "SHTns", theirs, partial(programs.one_core, truncation, levels))
    for truncation in HIGH_DEGREES:
        ours = partial(programs.one_field, truncation)
        yield Contest("one-field", "SHTns", partial(programs.shtns_one_field, truncation), ours)
        yield Contest("one-field", "ducc0", partial(programs.ducc, truncation), ours)
    for truncation in (85, 170):
        ours = partial(programs.two_rank_pair, truncation)
        yield Contest("ectrans", "ecTrans", partial(ectrans, truncation), ours)
    for truncation, levels, grid in RING_PROBLEMS:
        ours = partial(programs.on_rings, truncation, levels, grid)
        yield Contest("rings", "ducc0", partial(programs.ducc_on_rings, truncation, levels, grid), ours)
        if levels == 16:
            yield Contest("rings", "ecTrans", partial(ectrans_on_rings, truncation, grid), ours)
    double, single = (partial(programs.in_precision, precision) for precision in ("f64", "f32"))
    yield Contest("single", "halospec in f64", double, single)
    for size in (64, 128, 256):
        yield Contest("fftw", "FFTW", partial(programs.fftw, size), partial(programs.fft3d, size))
    for workload in SCALED:
        copies = partial(programs.two_copies, workload)
        group = "gyro" if workload == "gyro" else "scaling"
        yield Contest(group, "two one-core runs", copies, partial(programs.two_cores, workload))
    yield Contest("veros", "Veros", programs.veros, programs.ocean)
    kept, skipped = (partial(programs.small_blocks, land) for land in ("keep", "skip"))
    yield Contest("land", "`land-blocks = keep`", kept, skipped)
    yield Contest("ocean-scaling", "two one-core runs", programs.two_oceans, programs.shared_ocean)
    by_hand, by_module = (partial(programs.fortran_ghosting, way) for way in ("sendrecv", "halospec"))
    yield Contest("fortran", "the same on `MPI_Sendrecv`", by_hand, by_module)
    yield Contest("fortran", "`ghost`, in Rust", programs.rust_ghosting, by_module)
    yield Contest("python", "`transform`, in Rust", programs.rust_pair, programs.python_pair)
    yield Contest("mpi", "C on MPI", programs.plain_c, programs.exchanges)
    yield Contest("window", "C on a shared window", programs.bare_window, programs.shared_swaps)
    unbalanced, balanced = (partial(programs.radiation, balance) for balance in ("none", "swap"))
    yield Contest("balance", "`balance = none`", unbalanced, balanced)
    yield Contest("osu", "OSU's loops in C", programs.osu_loops, programs.as_osu)
    yield Contest("petsc", "PetscSF", programs.star_forest, programs.pattern)
    for group, peer, share in (("ccm", "SHTns", 11 / 9), ("dinosaur", "Dinosaur", 1.0)):
        for truncation in (42, 85):
            theirs = partial(programs.dry_peer, f"{peer.lower()}_time.py", share, truncation)
            yield Contest(group, peer, theirs, partial(programs.dry_step, truncation))


def spell(seconds: float) -> str:
    scale, unit = next(u for u in ((1e3, "ms"), (1e6, "us"), (1e9, "ns")) if seconds * u[0] >= 1)
    return f"{seconds * scale:.3g} {unit}"


def hold(contest: Contest, rounds: int) -> Iterator[str]:
    results = []
    for index in range(rounds):
        if index % 2 == 0:
            theirs, ours = contest.theirs(), contest.ours()
        else:
            ours, theirs = contest.ours(), contest.theirs()
        results.append((theirs, ours))
    for name in results[0][0]:
        ratios = [theirs[name] / ours[name] for theirs, ours in results]
        times = [spell(statistics.median(run[side][name] for run in results)) for side in (0, 1)]
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
        cells = [name, contest.peer, *times, f"**{statistics.median(ratios):.2f}**", spread]
        yield f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bench_cli")
    parser.add_argument("--peers", type=Path, required=True, help="holds python and mpi_time")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=GROUPS)
    arguments = parser.parse_args()
    if len(CORES) < 2:
        sys.exit("the comparison needs two cores")
    print("| work | peer | peer's time | ours | ratio | range |\n|---|---|--:|--:|--:|--:|")
    for contest in contests(Programs(arguments.bench_cli, arguments.peers)):
        if contest.group in arguments.only:
            print("\n".join(hold(contest, arguments.rounds)), flush=True)


if __name__ == "__main__":
    main()

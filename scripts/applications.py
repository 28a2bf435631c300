#!/usr/bin/env python3
"""Record, replay and tune unmodified MPI programs, by the commands of docs/recording.md.

check      takes Debian's LAMMPS, HPCC and ecTrans from a recording to a report and a replay
overhead   times programs with and without the recorder
gain       times programs with and without the settings of `tune mpi`, on 8 ranks
"""
import argparse
import json
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

MPIRUN = os.environ.get("MPIRUN", "mpirun")
PEERS = Path(__file__).resolve().parent / "peers"
HPCC_INPUT = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")

# A Lennard-Jones liquid. `neighbours` says when atoms may move to another rank.
MELT = """lattice fcc 0.8442
region box block 0 10 0 10 0 10
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 3.0 1 loop geom
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0
neigh_modify {neighbours}
fix move all nve
run {steps}
"""
# A molten salt of 216 ions. Ewald's sum adds its structure factors over all ranks in each step.
SALT = """atom_style charge
lattice sc 0.5
region box block 0 6 0 6 0 6
create_box 1 box
create_atoms 1 box
mass 1 1.0
variable sign atom 1-2*(round((x+y+z)/xlat)%2)
set group all charge v_sign
velocity all create 1.0 1 loop geom
pair_style lj/cut/coul/long 2.5
pair_coeff 1 1 1.0 1.0
kspace_style ewald 1e-4
fix move all nve
run 300
"""

# Seconds by the name of the row.
Times = dict[str, float]


def run(command: str) -> str:
    environment = {**os.environ, "OMP_NUM_THREADS": "1"}
    done = subprocess.run(command, shell=True, capture_output=True, text=True, env=environment, check=False)
    if done.returncode != 0:
        sys.exit(f"{command} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def expect(holds: bool, what: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {what}")
    print(f"ok: {what}", flush=True)


def launch(ranks: int, program: str, recording: str = "") -> str:
    recorder = f"bench-cli record --output {recording} -- " if recording else ""
    return run(f"{MPIRUN} -n {ranks} {recorder}{program}")


def load(name: str) -> Any:
    return json.loads(Path(name).read_text())


def build(name: str) -> str:
    source = shlex.quote(str(PEERS / f"{name}.c"))
    run(f"{os.environ.get('MPICC', 'mpicc')} -O3 -march=native -ffast-math {source} -o {name}")
    return f"./{name}"


def lammps(script: str) -> str:
    Path("in.lammps").write_text(script)
    return "lmp -log none -in in.lammps"


def melt(steps: int, neighbours: str = "every 20 delay 0 check no") -> str:
    return lammps(MELT.format(steps=steps, neighbours=neighbours))


def ectrans(steps: int, flags: str = "") -> str:
    return f"ectrans-benchmark-dp -t 47 -l 8 -n {steps} {flags}"


def report_and_replay(name: str) -> None:
    page = run(f"bench-cli report {name}.json --output -")
    expect("of its time in MPI</h1>" in page, f"{name} has a report")
    launch(4, f"bench-cli pattern --from {name}.json --samples 6 --json {name}-replay.json")
    rows = load(f"{name}-replay.json")["results"]
    own = [row for row in rows if row["metrics"].get("is_baseline")]
    expect(len(own) == 1 and all(row["status"] == "ok" for row in rows), f"{name} is replayed")


def sent(recording: Any) -> list[int]:
    """The count of sends, that of uneven all-to-alls, and the bytes between each pair of ranks."""
    def total(key: str, *names: str) -> int:
        return sum(int(call[key]) for call in recording["calls"] if call["name"] in names)
    matrix = recording["traffic_matrix"]["bytes"]
    # Neither program has a sum in its step, but ecTrans ends with sums over a time for each step.
    for rank, row in enumerate(matrix):
        row[(rank + 1) % len(row)] -= total("bytes", "MPI_Allreduce") // len(row)
    sends = total("count", "MPI_Send", "MPI_Isend", "MPI_Bsend", "MPI_Sendrecv")
    return [sends, total("count", "MPI_Alltoallv"), *(cell for row in matrix for cell in row)]


def check_step(name: str, program: Callable[[int], str], members: int) -> None:
    """Ten more steps must add ten times what the replay sends. An all-to-all has so many members."""
    for steps in (30, 40):
        launch(4, program(steps), f"{steps}.json")
    added = [long - short for short, long in zip(sent(load("30.json")), sent(load("40.json")))]
    replay = "bench-cli pattern --from 30.json --transport auto --samples 1 --json - --quiet"
    whole, own = (json.loads(launch(4, f"{replay} --traffic {kind}"))["results"][0]["metrics"]
                  for kind in ("all", "p2p"))
    pairs = [cell for row in whole["traffic_matrix"]["bytes"] for cell in row]
    replayed = [own["total_messages"] + own["self_messages"], members * whole["collective_calls"], *pairs]
    expect(added == [10 * value for value in replayed],
           f"a replayed step of {name} is exact: {replayed[0]} messages, "
           f"{whole['collective_calls']} collectives, {whole['total_bytes']} bytes")


def check(_rounds: int) -> None:
    def lines(pattern: str, text: str) -> list[str]:
        return re.findall(pattern, text, re.MULTILINE)

    plain, recorded = (lines(r"^ +(?:0|250) .*", launch(4, melt(250), file)) for file in ("", "lammps.json"))
    expect(len(plain) == 2 and plain == recorded, "lammps gives the same energies when it is recorded")
    report_and_replay("lammps")
    check_step("lammps", partial(melt, neighbours="once yes"), 4)

    error = lines(r"max error combined.*= +(\S+)", launch(4, ectrans(20, "--norms"), "ectrans.json"))
    expect(float(error[0]) < 1e-12, f"ectrans keeps its norms to {error[0]}")
    report_and_replay("ectrans")
    check_step("ectrans", ectrans, 2)

    Path("hpccinf.txt").write_text(HPCC_INPUT.read_text())
    launch(4, "hpcc", "hpcc.json")
    log = Path("hpccoutf.txt").read_text()
    expect("Success=1" in log and "FAILED" not in log, "hpcc passes its own checks")
    report_and_replay("hpcc")


def loop_seconds(log: str) -> float:
    return float(re.findall(r"Loop time of (\S+)", log)[0])


def median_step(log: str) -> float:
    return float(re.findall(r"Inverse-direct transforms.*?med\s+\(s\):\s+(\S+)", log, re.DOTALL)[0])


def alternate(before: Callable[[], Times], after: Callable[[], Times], rounds: int) -> None:
    """Prints a row of the table for each of the times, from fresh launches in alternating order."""
    pairs = []
    for index in range(rounds):
        times = {side: side() for side in ((before, after) if index % 2 else (after, before))}
        pairs.append((times[before], times[after]))
    for name in pairs[0][0]:
        ratios = [old[name] / new[name] for old, new in pairs]
        sides = [statistics.median(pair[side][name] for pair in pairs) for side in (0, 1)]
        extra = statistics.median(new[name] - old[name] for old, new in pairs)
        print(f"| {name} | {sides[0]:.3g} | {sides[1]:.3g} | {extra:+.3g} | "
              f"**{statistics.median(ratios):.3f}** | {min(ratios):.2f} to {max(ratios):.2f} |", flush=True)


def heading(change: str) -> None:
    print(f"| work | plain | {change} | difference | ratio | range |\n|---|--:|--:|--:|--:|--:|")


def overhead(rounds: int) -> None:
    def calls(recording: str) -> Times:
        report = json.loads(launch(1, program, recording))
        return {f"{name}, ns a call": 1e9 * seconds for name, seconds in report.items()}

    def liquid(recording: str) -> Times:
        return {"LAMMPS, 250 steps, ms": 1e3 * loop_seconds(launch(2, melt(250), recording))}

    program = build("call_time")
    heading("recorded")
    for work in (calls, liquid):
        alternate(partial(work, ""), partial(work, "a.json"), rounds)
    print(f"\nA rank of LAMMPS made {sum(call['count'] for call in load('a.json')['calls']) // 2} calls.")


def gain(rounds: int) -> None:
    def timed(name: str, prefix: str) -> Times:
        program, seconds = programs[name]
        return {name: 1e3 * seconds(run(f"{prefix}{MPIRUN} -n 8 {program}"))}

    programs: dict[str, tuple[str, Callable[[str], float]]] = {
        "k-means, ms an iteration": (build("kmeans"), lambda log: float(json.loads(log)["seconds"])),
        "LAMMPS with Ewald's sum, ms a step": (lammps(SALT), lambda log: loop_seconds(log) / 300),
        "ecTrans T21, ms a step": ("ectrans-benchmark-dp -t 21 -n 200", median_step),
    }
    heading("tuned")
    for name, (program, _) in programs.items():
        launch(8, program, "app.json")
        calls, whole = load("app.json")["calls"], 8 * load("app.json")["wall_seconds"]
        shares = ", ".join(f"{call['name']} {call['seconds'] / whole:.0%}" for call in calls[:3])
        choices = launch(8, "bench-cli tune mpi --from app.json --budget 8s --save mpi.sh")
        print(f"{program}: {shares}\n{choices}", file=sys.stderr)
        alternate(partial(timed, name, ""), partial(timed, name, ". ./mpi.sh; "), rounds)


def main() -> None:
    jobs = {"check": check, "overhead": overhead, "gain": gain}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bench_cli", type=Path)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    os.environ["PATH"] = f"{arguments.bench_cli.resolve().parent}:{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        jobs[arguments.job](arguments.rounds)


if __name__ == "__main__":
    main()

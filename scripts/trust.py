#!/usr/bin/env python3
"""Counts how often rankings and `transport = measure` are right on this machine, over fresh launches.

twins    On a quiet machine: two equal rows should tie, and a row that is 5% slower should lose.
busy     Beside three busy loops: no row should be ranked far behind an equal, and the load should be named.
measure  The transport that a plan measures for itself should be near the best row of a full sweep.
"""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import tempfile
from typing import Any

Row = dict[str, Any]
TWINS = ["swap --bytes 8", "halo --words 64 --transport p2p:sendrecv"]
PLANS = ["swap --bytes 8", "swap --bytes 8KiB", "swap --bytes 1MiB", "halo --words 64",
         "allreduce --bytes 64KiB --algorithm halfsum", "alltoall --bytes 16KiB --algorithm srtrans"]


def launch(arguments: argparse.Namespace, command: str) -> tuple[list[Row], str]:
    """The rows of one launch that ran, and what it printed."""
    launcher = [*shlex.split(os.environ.get("MPIRUN", "mpirun")), "-n", str(arguments.ranks)]
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        line = [*launcher, arguments.binary, *command.split(), "--json", file.name]
        text = subprocess.run(line, check=True, capture_output=True, text=True).stdout
        with open(file.name) as results:
            return [row for row in json.load(results)["results"] if row["status"] == "ok"], text


def twins(arguments: argparse.Namespace) -> None:
    for workload in TWINS:
        tied = lost = warned = 0
        for _ in range(arguments.launches):
            (first, second, slowed), text = launch(arguments, f"{workload} --handicap 0,0,5")
            tied += first["ranking"]["rank"] == second["ranking"]["rank"]
            lost += slowed["ranking"]["verdict"] == "behind"
            warned += "busy node" in text
        print(f"{workload}: of {arguments.launches} launches, the twins tied in {tied}, the slowed row "
              f"lost in {lost}, and {warned} called the node busy", flush=True)


def busy(arguments: argparse.Namespace) -> None:
    loops = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(3)]
    try:
        runs = [launch(arguments, f"{TWINS[1]} --handicap 0,0,0") for _ in range(arguments.launches)]
    finally:
        for loop in loops:
            loop.kill()
    rankings = [row["ranking"] for rows, _ in runs for row in rows]
    worst = max((ranking["loss"] for ranking in rankings if ranking["rank"] > 1), default=0)
    unsure = sum(ranking["verdict"] == "unsure" for ranking in rankings)
    warned = sum("busy node" in text for _, text in runs)
    print(f"of {len(runs)} launches, {warned} called the node busy; the worst loss of a row that was ranked "
          f"behind its equal is {worst:.0%}; {unsure} of {len(rankings)} rows were unsure, and the "
          f"largest loss shown is {max(ranking['loss'] for ranking in rankings):.0%}")


def measure(arguments: argparse.Namespace) -> None:
    for workload in PLANS:
        losses = []
        for _ in range(arguments.launches):
            (measured, *rows), _ = launch(arguments, f"{workload} --transport measure,all --samples 15")
            best = min(row["seconds"]["median"] for row in rows)
            losses.append(measured["seconds"]["median"] / best - 1)
        print(f"{workload}: measure loses {statistics.median(losses):.1%} to the best row at the median, and "
              f"{max(losses):.1%} at worst", flush=True)


if __name__ == "__main__":
    checks = {check.__name__: check for check in (twins, busy, measure)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binary")
    parser.add_argument("--only", nargs="+", choices=list(checks), default=list(checks))
    parser.add_argument("--launches", type=int, default=20)
    parser.add_argument("--ranks", type=int, default=2)
    given = parser.parse_args()
    for name in given.only:
        checks[name](given)

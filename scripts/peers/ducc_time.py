#!/usr/bin/env python3
"""Time ducc0's synthesis and analysis on one thread, and print the seconds as JSON.

By default the grid is the smallest Gaussian one, of 2 (T + 1) x (T + 1) points. On an octahedral or a
HEALPix grid, the analysis is an adjoint synthesis: it has no weights and no iteration.
"""
import argparse
import json
import statistics
import time
from typing import Any

import numpy
from ducc0 import healpix, misc, sht

LEAST_SECONDS = 0.5
LEAST_SAMPLES = 3


def rings(name: str) -> dict[str, Any]:
    """The arguments that describe a grid such as O320 or H256."""
    size = int(name[1:])
    if name[0] == "H":
        return dict(healpix.Healpix_Base(size, "RING").sht_info())
    from_pole = numpy.minimum(numpy.arange(2 * size), numpy.arange(2 * size)[::-1])
    points = (20 + 4 * from_pole).astype(numpy.uint64)
    starts = points.cumsum() - points
    return {"theta": misc.GL_thetas(2 * size), "nphi": points, "phi0": numpy.zeros(2 * size),
            "ringstart": starts}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("truncation", type=int)
    parser.add_argument("--levels", type=int, default=1)
    parser.add_argument("--grid", help="such as O320 or H256")
    arguments = parser.parse_args()
    size, levels = arguments.truncation + 1, arguments.levels
    grid = rings(arguments.grid) if arguments.grid else {"geometry": "GL"}
    plane = [int(grid["nphi"].sum())] if arguments.grid else [size, 2 * size]
    forth = sht.synthesis if arguments.grid else sht.synthesis_2d
    back = sht.adjoint_synthesis if arguments.grid else sht.analysis_2d
    values = numpy.random.default_rng(0).uniform(-0.5, 0.5, (levels, 1, size * (size + 1)))
    given = values.view(numpy.complex128)
    found, fields = numpy.zeros_like(given), numpy.zeros((levels, 1, *plane))

    def round_trip() -> float:
        start = time.perf_counter()
        for level in range(levels):
            forth(alm=given[level], map=fields[level], spin=0, lmax=size - 1, nthreads=1, **grid)
            back(map=fields[level], alm=found[level], spin=0, lmax=size - 1, nthreads=1, **grid)
        return time.perf_counter() - start

    round_trip()
    seconds: list[float] = []
    while len(seconds) < LEAST_SAMPLES or sum(seconds) < LEAST_SECONDS:
        seconds.append(round_trip())
    print(json.dumps(statistics.median(seconds)))


if __name__ == "__main__":
    main()

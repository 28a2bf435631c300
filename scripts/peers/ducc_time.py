#!/usr/bin/env python3
"""Time ducc0's synthesis and analysis of one field, on one thread, and print the seconds as JSON.

The grid is the smallest Gaussian one, of 2 (T + 1) x (T + 1) points.
"""
import argparse
import json
import statistics
import time

import numpy
from ducc0 import sht

LEAST_SECONDS = 0.5
LEAST_SAMPLES = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("truncation", type=int)
    size = parser.parse_args().truncation + 1
    values = numpy.random.default_rng(0).uniform(-0.5, 0.5, (1, size * (size + 1)))
    given = values.view(numpy.complex128)
    found, field = numpy.zeros_like(given), numpy.zeros((1, size, 2 * size))

    def round_trip() -> float:
        start = time.perf_counter()
        sht.synthesis_2d(alm=given, map=field, spin=0, lmax=size - 1, geometry="GL", nthreads=1)
        sht.analysis_2d(map=field, alm=found, spin=0, lmax=size - 1, geometry="GL", nthreads=1)
        return time.perf_counter() - start

    round_trip()
    seconds: list[float] = []
    while len(seconds) < LEAST_SAMPLES or sum(seconds) < LEAST_SECONDS:
        seconds.append(round_trip())
    print(json.dumps(statistics.median(seconds)))


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Time SHTns (pip install numpy shtns) at its best on a batch of fields; print one JSON object.

`pair_seconds` is one synthesis plus one analysis of all levels. `step_seconds` is the transforms
of one shallow-water step and nothing else, so no model built on SHTns can be faster: per level,
two scalar and one vector synthesis, one scalar and two vector analyses. Each figure is the best
over SHTns's layouts. The C interface is called directly, because the Python one cannot pad rows,
and padding makes SHTns several times faster on power-of-two grids. The first run at a size tunes
SHTns, for up to a few minutes; the tuning is kept in the temporary folder for later runs.
"""
import argparse
import ctypes
import json
import os
import statistics
import tempfile
import time
from collections.abc import Callable

import _shtns
import numpy as np
from numpy.typing import NDArray

LAYOUTS = {
    "phi": _shtns.SHT_PHI_CONTIGUOUS,
    "theta-padded": _shtns.SHT_THETA_CONTIGUOUS | _shtns.SHT_ALLOW_PADDING,
}
lib = ctypes.CDLL(_shtns.__file__)
lib.shtns_create.restype = ctypes.c_void_p


def aligned(count: int, keep: list[NDArray[np.float64]]) -> ctypes.c_void_p:
    """Return `count` random doubles on a cache-line boundary, kept alive by `keep`."""
    keep.append(np.random.default_rng(len(keep)).random(count + 8))
    return ctypes.c_void_p(-(-keep[-1].ctypes.data // 64) * 64)


def median_seconds(work: Callable[[], None]) -> float:
    work()
    start = time.perf_counter()
    work()
    repeats = max(1, int(0.05 / (time.perf_counter() - start)))
    samples = []
    for _ in range(7):
        start = time.perf_counter()
        for _ in range(repeats):
            work()
        samples.append((time.perf_counter() - start) / repeats)
    return statistics.median(samples)


def measure(truncation: int, nlat: int, levels: int, layout: int, with_step: bool) -> tuple[float, float]:
    plan = ctypes.c_void_p(lib.shtns_create(truncation, truncation, 1, _shtns.sht_orthonormal))
    flags = _shtns.sht_gauss | _shtns.SHT_LOAD_SAVE_CFG | layout
    points = lib.shtns_set_grid(plan, flags, ctypes.c_double(1e-14), nlat, 2 * nlat)
    reals = (truncation + 1) * (truncation + 2)
    keep: list[NDArray[np.float64]] = []
    # Analysis may overwrite its input, so every analysis follows a synthesis into the same array.
    fields = [[aligned(n, keep) for n in (reals,) * 4 + (points,) * 2] for _ in range(levels)]

    def pair() -> None:
        for source, _, _, _, grid, _ in fields:
            lib.SH_to_spat(plan, source, grid)
        for _, _, result, _, grid, _ in fields:
            lib.spat_to_SH(plan, grid, result)

    def step() -> None:
        for s, t, s_out, t_out, u, v in fields:
            lib.SH_to_spat(plan, s, u)
            lib.spat_to_SH(plan, u, s_out)
            lib.SHsphtor_to_spat(plan, s, t, u, v)
            lib.spat_to_SHsphtor(plan, u, v, s_out, t_out)
            lib.SH_to_spat(plan, t, u)
            lib.spat_to_SHsphtor(plan, u, v, s_out, t_out)

    return median_seconds(pair), median_seconds(step) if with_step else 0.0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--truncation", type=int, required=True)
    parser.add_argument("--nlat", type=int, required=True)
    parser.add_argument("--levels", type=int, default=16)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--no-step", action="store_true", help="time only the pair")
    args = parser.parse_args()
    report = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # SHTns prints a banner on standard output.
    tuning = os.path.join(tempfile.gettempdir(), "shtns-tuning")
    os.makedirs(tuning, exist_ok=True)
    os.chdir(tuning)
    lib.shtns_use_threads(args.threads)
    size = args.truncation, args.nlat, args.levels
    runs = {name: measure(*size, flag, not args.no_step) for name, flag in LAYOUTS.items()}
    best = [min(times) for times in zip(*runs.values())]
    json.dump({**vars(args), "pair_seconds": best[0], "step_seconds": best[1], "layouts": runs}, report)
    report.write("\n")
    report.close()

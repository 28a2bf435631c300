#!/usr/bin/env python3
"""Time a dry semi-implicit leapfrog step of Dinosaur in f64; print one JSON object.

The step has the same equations as ours, and no diffusion. The figure is the best over Dinosaur's
two implementations of the transform. Compiling is not timed.
"""
import argparse
import json
import statistics
import time
from typing import Any

import jax
from dinosaur import coordinate_systems, primitive_equations, primitive_equations_states, scales
from dinosaur import sigma_coordinates, spherical_harmonic, units, xarray_utils

STEPS = 4
TRANSFORMS = (spherical_harmonic.RealSphericalHarmonics, spherical_harmonic.FastSphericalHarmonics)


def step_seconds(truncation: int, nlat: int, levels: int, transform: Any) -> float:
    grid = spherical_harmonic.Grid.construct(truncation, nlat // 2, spherical_harmonics_impl=transform)
    layers = sigma_coordinates.SigmaCoordinates.equidistant(levels)
    coordinates, si = coordinate_systems.CoordinateSystem(grid, layers), units.SimUnits.from_si()
    initial, features = primitive_equations_states.steady_state_jw(coordinates, si)
    orography = grid.to_modal(features[xarray_utils.OROGRAPHY])
    equations = primitive_equations.PrimitiveEquationsSigma(
        features[xarray_utils.REF_TEMP_KEY], orography, coordinates, si
    )
    dt = si.nondimensionalize(300 * scales.units.second)

    def step(_: int, times: Any) -> Any:
        old, now = times
        terms = equations.explicit_terms(now), equations.implicit_terms(old)
        known = jax.tree.map(lambda x, explicit, implicit: x + dt * (2 * explicit + implicit), old, *terms)
        new = equations.implicit_inverse(known, dt)
        return jax.tree.map(lambda a, b, c: b + 0.05 * (a - 2 * b + c), old, now, new), new

    run = jax.jit(lambda times: jax.lax.fori_loop(0, STEPS, step, times))
    times, samples = jax.block_until_ready(run((initial(), initial()))), []
    for _ in range(3):
        start = time.perf_counter()
        times = jax.block_until_ready(run(times))
        samples.append((time.perf_counter() - start) / STEPS)
    return statistics.median(samples)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--truncation", type=int, required=True)
    parser.add_argument("--nlat", type=int, required=True)
    parser.add_argument("--levels", type=int, default=18)
    args = parser.parse_args()
    jax.config.update("jax_enable_x64", True)
    runs = {kind.__name__: step_seconds(args.truncation, args.nlat, args.levels, kind) for kind in TRANSFORMS}
    print(json.dumps({**vars(args), "step_seconds": min(runs.values()), "transforms": runs}))

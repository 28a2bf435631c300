#!/usr/bin/env python3
"""Time a step of Veros on JAX in f64, with the terms of our `pop`; end with a line of JSON.

The levels, the coasts, the depths and the first state come from an output file of `bench-cli pop`.
Veros has no fold, so they are laid on latitudes from 78S to 78N. It gets a free surface, centred
advection, Laplacian mixing, implicit vertical mixing with convection, and its cheapest equation of
state with pressure. All that we lack is off. Compiling and Veros's diagnostics are not timed.
"""
import argparse
import json
import os
import statistics
from typing import Any

os.environ.update(VEROS_BACKEND="jax", VEROS_FLOAT_TYPE="float64", VEROS_LOGLEVEL="error")
os.environ.update(VEROS_DISKLESS_MODE="1", JAX_PLATFORMS="cpu")

import netCDF4  # noqa: E402
import numpy as np  # noqa: E402
import veros  # noqa: E402

WARM_UP, STEPS = 2, 3


def ocean(path: str) -> Any:
    from veros.core.operators import at, update

    with netCDF4.Dataset(path) as file:
        # Veros's axes are x, y and z, from the bottom up.
        temp, salt = (file[name][0][::-1].T for name in ("temp", "salt"))
        thicknesses = np.diff(file["level_bnds"][:].data)[::-1, 0]
    nx, ny, nz = temp.shape

    def set_parameter(self: Any, state: Any) -> None:
        state.settings.update(
            nx=nx, ny=ny, nz=nz, dt_mom=1800.0, dt_tracer=1800.0, y_origin=-78.0, coord_degree=True,
            enable_cyclic_x=True, enable_streamfunction=False, enable_conserve_energy=False,
            eq_of_state_type=3, enable_hor_friction=True, A_h=2.6e4, enable_hor_friction_cos_scaling=True,
            hor_friction_cosPower=1, enable_noslip_lateral=True, enable_hor_diffusion=True, K_h=2e3,
            enable_implicit_vert_friction=True, kappaM_0=1e-3, kappaH_0=3e-5,
        )

    def set_grid(self: Any, state: Any) -> None:
        fields = state.variables
        fields.dxt = update(fields.dxt, at[...], 360 / nx)
        fields.dyt = update(fields.dyt, at[...], 156 / ny)
        fields.dzt = update(fields.dzt, at[...], thicknesses)

    def set_coriolis(self: Any, state: Any) -> None:
        fields = state.variables
        coriolis = 2 * state.settings.omega * np.sin(np.radians(fields.yt))
        fields.coriolis_t = update(fields.coriolis_t, at[...], coriolis[None, :])

    def set_topography(self: Any, state: Any) -> None:
        levels = temp.count(axis=2)
        lowest = np.where(levels > 0, nz + 1 - levels, 0).astype("int32")
        state.variables.kbot = update(state.variables.kbot, at[2:-2, 2:-2], lowest)

    def set_initial_conditions(self: Any, state: Any) -> None:
        fields = state.variables
        fields.temp = update(fields.temp, at[2:-2, 2:-2], temp.filled(0)[..., None])
        fields.salt = update(fields.salt, at[2:-2, 2:-2], salt.filled(0)[..., None])
        latitudes = np.radians(fields.yt)
        fields.surface_taux = -0.1 * np.cos(4 * latitudes) * np.cos(latitudes) * fields.maskU[:, :, -1]

    def do_nothing(self: Any, state: Any) -> None:
        pass

    routines = (set_parameter, set_grid, set_coriolis, set_topography, set_initial_conditions)
    methods = {routine.__name__: veros.veros_routine(routine) for routine in routines}
    for name in ("set_forcing", "set_diagnostics", "after_timestep"):
        methods[name] = veros.veros_routine(do_nothing)
    return type("Ocean", (veros.VerosSetup,), methods)()


def step_seconds(path: str) -> dict[str, float]:
    model, samples = ocean(path), []
    model.setup()
    for _ in range(WARM_UP + STEPS):
        model.step(model.state)
        samples.append({name: model.state.timers[name].last_time for name in ("main", "pressure")})
    return {
        "step_seconds": statistics.median(sample["main"] for sample in samples[WARM_UP:]),
        "solver_seconds": statistics.median(sample["pressure"] for sample in samples[WARM_UP:]),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ocean", help="a NetCDF file from `bench-cli pop --steps 0 --output FILE`")
    parser.add_argument("--solver", choices=("scipy", "scipy_jax"), default="scipy_jax")
    args = parser.parse_args()
    veros.runtime_settings.linear_solver = args.solver
    print(json.dumps({**vars(args), **step_seconds(args.ocean)}))

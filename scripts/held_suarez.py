#!/usr/bin/env python3
"""Run the Held-Suarez climate at T42L18, draw its zonal-mean wind, and check that it has its jets."""
import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import netCDF4
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

Array = NDArray[np.float64]

# The run is restarted after this many days, as a batch job with a time limit would be.
PIECE = 50


def simulate(bench_cli: str, folder: Path, days: int) -> Path:
    output, checkpoint = folder / "climate.nc", folder / "climate.ckpt"
    files = ["--output", str(output), "--output-every", "2d", "--checkpoint", str(checkpoint)]
    start = ["--case", "held-suarez", "--tracers", "0"]
    for day in [*range(PIECE, days, PIECE), days]:
        subprocess.run([bench_cli, "ccm", *files, *start, "--days", str(day), "--quiet"], check=True)
        start = ["--restart", str(checkpoint)]
    return output


def draw(latitudes: Array, sigmas: Array, wind: Array, title: str, path: Path) -> None:
    figure = Figure(figsize=(7, 3.2), layout="constrained")
    axes = figure.add_subplot(title=title, xlabel="latitude", ylabel="sigma", xticks=range(-60, 61, 30))
    bands = axes.contourf(latitudes, sigmas, wind, levels=range(-36, 37, 4), cmap="RdBu_r", extend="both")
    axes.invert_yaxis()
    figure.colorbar(bands, label="m/s")
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bench_cli")
    parser.add_argument("picture", type=Path)
    parser.add_argument("--days", type=int, default=200, help="the second half of them is averaged")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        with netCDF4.Dataset(simulate(args.bench_cli, Path(folder), args.days)) as data:
            u = data["u"]
            wind = np.mean([u[record].mean(axis=2) for record in range(len(u) // 2, len(u))], axis=0)
            sigmas, latitudes = (data[name][:] for name in u.dimensions[1:3])
    title = f"Zonal-mean eastward wind, days {args.days // 2} to {args.days}"
    draw(latitudes, sigmas, wind, title, args.picture)
    for hemisphere in (latitudes > 0, latitudes < 0):
        level, row = np.unravel_index(np.where(hemisphere, wind, 0).argmax(), wind.shape)
        speed, latitude = wind[level, row], latitudes[row]
        print(f"a jet of {speed:.1f} m/s at latitude {latitude:.0f} and sigma {sigmas[level]:.2f}")
        if not (27 < speed < 37 and 38 < abs(latitude) < 54):
            sys.exit("that is not the jet of Held and Suarez, about 30 m/s near 45 degrees")


if __name__ == "__main__":
    main()

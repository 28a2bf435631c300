"""The module against closed forms and ducc0, and on the arrays that users bring."""

import multiprocessing
import pickle
import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ducc0
import numpy as np
import pytest
import xarray as xr

from halospec import EARTH_RADIUS, Transform

GRIDS = ["T21", "T15@40x19", "T15@O24", "T11@H12", "T21@R48x25", "T21@R48x24"]


def coefficients(t, *leading, seed=1):
    values = np.random.default_rng(seed).standard_normal((*leading, *t.spectral_shape, 2)) @ [1, 1j]
    return np.where(t.wavenumbers == 0, values.real, values)


def angles(t):
    lon, lat = np.radians(t.longitudes), np.radians(t.latitudes)
    return np.meshgrid(lon, lat) if len(t.grid_shape) == 2 else (lon, lat)


@pytest.mark.parametrize("problem", GRIDS)
def test_synthesis_agrees_with_ducc0(problem):
    t = Transform(problem)
    lon, lat = (angle.ravel() for angle in angles(t))
    _, starts, lengths = np.unique(-lat, return_index=True, return_counts=True)
    ours = coefficients(t)
    theirs = ducc0.sht.synthesis(
        alm=t.to_convention(ours, "ducc0")[None], lmax=t.truncation, spin=0, theta=np.pi / 2 - lat[starts],
        phi0=lon[starts], nphi=lengths.astype(np.uint64), ringstart=starts.astype(np.uint64))
    assert np.abs(t.synthesis(ours).ravel() - theirs[0]).max() < 1e-11


def test_analysis_agrees_with_ducc0():
    t = Transform("T42")
    field = np.random.default_rng(2).standard_normal(t.grid_shape)
    theirs = ducc0.sht.analysis_2d(map=field[None], lmax=42, spin=0, geometry="GL")[0]
    assert np.abs(t.analysis(field) - t.from_convention(theirs, "ducc0")).max() < 1e-11


@pytest.mark.parametrize("problem", GRIDS)
@pytest.mark.parametrize("kind, tolerance", [("c16", 1e-10), ("c8", 1e-4)])
def test_round_trips_and_adjoints(problem, kind, tolerance):
    t = Transform(problem, radius=1, iterations=12)
    a, b = (coefficients(t, 2, 3, seed=seed).astype(kind) for seed in (1, 2))
    a[..., 0] = b[..., 0] = 0
    field = t.synthesis(a)
    assert field.shape == (2, 3, *t.grid_shape) and field.dtype == a.real.dtype
    assert t.analysis(field).dtype == kind and np.abs(t.analysis(field) - a).max() < tolerance
    assert np.abs(np.array(t.vector_analysis(*t.vector_synthesis(a, b))) - [a, b]).max() < 10 * tolerance

    f, g = np.random.default_rng(3).standard_normal((2, *field.shape)).astype(field.dtype)
    for x, ax, y, back in [
        (a, t.synthesis(a), f, t.adjoint_synthesis(f)),
        (f, t.analysis(f), a, t.adjoint_analysis(a)),
        ([a, b], t.vector_synthesis(a, b), [f, g], t.adjoint_vector_synthesis(f, g)),
        ([f, g], t.vector_analysis(f, g), [a, b], t.adjoint_vector_analysis(a, b)),
    ]:
        scale = np.linalg.norm(np.ravel(ax)) * np.linalg.norm(np.ravel(y))
        assert abs(np.vdot(ax, y).real - np.vdot(x, back).real) < tolerance * scale / 100


def test_the_parts_and_the_spectra_of_a_known_wind():
    t = Transform("T5", ring_lengths=[16, 20, 24, 24, 24, 24, 20, 16])
    lon, lat = angles(t)
    u, v = 20 * np.cos(lat), 3 * np.cos(lat)
    parts = t.helmholtz(u, v)
    assert np.allclose(parts.stream_function, -20 * EARTH_RADIUS * np.sin(lat))
    assert np.allclose(parts.velocity_potential, 3 * EARTH_RADIUS * np.sin(lat))
    assert np.allclose(parts[2:], [u, 0 * u, 0 * v, v])
    assert np.allclose(t.kinetic_energy_spectrum(*t.vector_analysis(u, v)), [0, 409 / 3, 0, 0, 0, 0])
    field = 2 + np.cos(lat) * np.cos(lon)
    assert np.allclose(t.power_spectrum(t.analysis(field)), [4, 1 / 3, 0, 0, 0, 0])
    assert np.isclose((t.weights * field**2).sum(), 4 + 1 / 3)


def test_real_conventions():
    t = Transform("T3")
    gauss = np.zeros((2, 4, 4))
    gauss[1, 1, 1] = 7
    lon, lat = angles(t)
    assert np.allclose(t.synthesis(t.from_convention(gauss, "schmidt")), 7 * np.cos(lat) * np.sin(lon))
    ours = coefficients(t, 2)
    assert np.allclose(t.from_convention(t.to_convention(ours, "pyshtools"), "pyshtools"), ours)


def test_any_strides_types_and_leading_axes():
    t = Transform("T10")
    fields = np.random.default_rng(4).standard_normal((70, *t.grid_shape))
    expected = np.array([t.analysis(field) for field in fields])
    record = np.zeros(fields.shape, [("flag", "u1"), ("value", "f8")])
    record["value"] = fields
    frozen = fields.copy()
    frozen.flags.writeable = False
    for same in [np.asfortranarray(fields), fields[:, ::-1, ::-1].copy()[:, ::-1, ::-1], fields.astype(">f8"),
                 record["value"], frozen, fields.tolist(), xr.DataArray(fields), np.ma.masked_array(fields)]:
        assert np.abs(t.analysis(same) - expected).max() < 1e-13
    wide = np.zeros(expected.shape, [("real", "f8"), ("value", "c16")])
    wide["value"] = expected
    assert np.array_equal(t.synthesis(wide["value"]), t.synthesis(expected))
    assert np.allclose(t.analysis(np.broadcast_to(3, (2, *t.grid_shape)))[:, 0], 3)
    assert t.analysis(fields[:0]).shape == (0, 66)


def test_bad_arguments_raise_ordinary_exceptions():
    t = Transform("T10")
    field = np.zeros(t.grid_shape)
    for error, text, call in [
        (ValueError, "is not a problem", lambda: Transform("85")),
        (ValueError, "Q8", lambda: Transform("T5@Q8")),
        (ValueError, "threads", lambda: Transform("T5", threads=0)),
        (ValueError, "cutoff", lambda: Transform("T5", cutoff="square")),
        (ValueError, "last axes", lambda: t.analysis(field.T)),
        (ValueError, "last axes", lambda: t.synthesis(1.0)),
        (ValueError, "one shape", lambda: t.vector_analysis(field, field[None])),
        (ValueError, "masked", lambda: t.analysis(np.ma.masked_equal(field, 0))),
        (ValueError, "convention", lambda: t.to_convention(np.zeros(66), "fftw")),
        (TypeError, "real numbers", lambda: t.analysis(field + 0j)),
    ]:
        with pytest.raises(error, match=text):
            call()


def test_threads_forks_and_pickles_get_the_same_bits():
    t = Transform("T42", threads=2)
    a = coefficients(t, 8)
    expected = t.synthesis(a)
    with ThreadPoolExecutor(3) as pool:
        assert all(np.array_equal(field, expected) for field in pool.map(t.synthesis, [a] * 6))
    assert np.array_equal(pickle.loads(pickle.dumps(t)).synthesis(a), expected)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(not np.array_equal(t.synthesis(a), expected)), daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0


def test_the_gil_is_released():
    """With so long an interval, this thread gives the lock away only inside the compiled module."""
    t = Transform("T85", threads=1)
    a, field = coefficients(t, 64), np.empty((64, *t.grid_shape))
    go, ran, interval = threading.Event(), [], sys.getswitchinterval()
    other = threading.Thread(target=lambda: ran.append(go.wait()))
    sys.setswitchinterval(1000)
    try:
        other.start()
        go.set()
        assert any(t._plan.to_grid([a], [field], False, False) or ran for _ in range(1000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_the_manual(tmp_path, monkeypatch):
    """Runs its blocks on a file of solid rotation, stored from the south and from 180 W."""
    lat, lon = np.linspace(-90, 90, 73), np.arange(-180, 180, 2.5)
    u = np.broadcast_to(20 * np.cos(np.radians(lat))[:, None], (2, 73, 144))
    axes = ("time", "lat", "lon")
    monkeypatch.chdir(tmp_path)
    xr.Dataset({"u": (axes, u), "v": (axes, 0 * u)}, {"lat": lat, "lon": lon}).to_netcdf("winds.nc")
    page = (Path(__file__).parents[3] / "docs/python.md").read_text()
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    with xr.open_dataset("parts.nc") as parts:
        assert np.allclose(parts.vorticity * EARTH_RADIUS, (40 * np.sin(np.radians(parts.lat)) + 0 * parts.u)
                           .transpose(*axes))
        assert np.allclose(parts.energy.sel(degree=1), 400 / 3)

"""Spherical harmonic transforms on Gaussian, reduced, HEALPix and regular grids."""

import math
import os
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Array, Stack, dtype, stack
from ._native import EARTH_RADIUS, Plan, __version__

__all__ = ["EARTH_RADIUS", "Convention", "Helmholtz", "Transform", "__version__"]

Convention = Literal["ducc0", "healpy", "shtns", "pyshtools", "schmidt"]
_ORTHONORMAL = ("ducc0", "healpy", "shtns")
_REAL = ("pyshtools", "schmidt")


class Helmholtz(NamedTuple):
    """The parts of a wind, on the grid. The two winds add up to the truncated wind."""

    stream_function: Array
    velocity_potential: Array
    rotational_u: Array
    rotational_v: Array
    divergent_u: Array
    divergent_v: Array


def _default_threads() -> int:
    """The count that RAYON_NUM_THREADS or OMP_NUM_THREADS gives, or else the cores of this process."""
    for name in ("RAYON_NUM_THREADS", "OMP_NUM_THREADS"):
        count = os.environ.get(name, "").split(",")[0].strip()
        if count.isdigit() and int(count) > 0:
            return int(count)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Transform:
    """The transforms between one grid and the spherical harmonics of one triangular truncation.

    `problem` names both: "T85" is on its standard Gaussian grid, "T85@256x128" on any full Gaussian
    grid, "T319@O320" on an octahedral one, "T511@H256" on HEALPix and "T71@R144x73" on a regular one.
    `ring_lengths` replaces the grid by a classic reduced Gaussian one. With a `cutoff`, short rings
    drop the wavenumbers that they cannot hold, as in ecTrans; otherwise those are aliased.
    `iterations` refine an analysis on HEALPix.

    Arrays may have any leading axes and any strides. Results are in single precision if all arguments
    are, and in double otherwise. Several Python threads may use one object at once.
    """

    def __init__(self, problem: str, *, radius: float = EARTH_RADIUS, threads: int | None = None,
                 iterations: int = 3, ring_lengths: Sequence[int] | Array | None = None,
                 cutoff: Literal["linear", "cubic"] | None = None) -> None:
        lengths = None if ring_lengths is None else [int(length) for length in ring_lengths]
        if not (radius > 0 and math.isfinite(radius)):
            raise ValueError(f"radius must be above 0, not {radius}")
        if threads is not None and not 1 <= threads <= 1024:
            raise ValueError(f"threads must be from 1 to 1024, not {threads}")
        if iterations < 0 or any(length < 1 for length in lengths or []):
            raise ValueError("iterations must be at least 0, and each of the ring_lengths at least 1")
        self._plan = Plan(problem, lengths, cutoff, radius, threads or _default_threads(), iterations)
        self._again = partial(Transform, problem, radius=radius, threads=threads, iterations=iterations,
                              ring_lengths=lengths, cutoff=cutoff)
        rows, columns = self._plan.grid_shape
        #: The largest degree.
        self.truncation: int = self._plan.truncation
        #: The last axes of a field: (latitudes, longitudes), or (points,) if the rings differ in length.
        self.grid_shape: tuple[int, ...] = (rows, columns) if rows > 1 else (columns,)
        #: The last axis of an array of coefficients.
        self.spectral_shape: tuple[int] = ((self.truncation + 1) * (self.truncation + 2) // 2,)

    def __repr__(self) -> str:
        return f"Transform({self._again.args[0]!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return self._again, ()

    @cached_property
    def latitudes(self) -> Array:
        """In degrees, from north to south: of each row, or of each point if the rings differ in length."""
        points: Array = np.degrees(self._plan.points()[1]).reshape(self.grid_shape)
        return points if points.ndim == 1 else points[:, 0].copy()

    @cached_property
    def longitudes(self) -> Array:
        """In degrees east, from 0: of each column, or of each point if the rings differ in length."""
        points: Array = np.degrees(self._plan.points()[0]).reshape(self.grid_shape)
        return points if points.ndim == 1 else points[0].copy()

    @cached_property
    def weights(self) -> Array:
        """The share of the sphere that each point stands for, in the shape of a field."""
        return self._plan.weights().reshape(self.grid_shape)

    @cached_property
    def wavenumbers(self) -> Array:
        """The zonal wavenumber m of each coefficient."""
        return np.triu_indices(self.truncation + 1)[0]

    @cached_property
    def degrees(self) -> Array:
        """The degree n of each coefficient."""
        return np.triu_indices(self.truncation + 1)[1]

    def synthesis(self, coefficients: ArrayLike) -> Array:
        """The field on the grid."""
        return self._to_grid([coefficients], is_adjoint=False)[0]

    def analysis(self, field: ArrayLike) -> Array:
        """The coefficients of a field."""
        return self._to_spectra([field], is_adjoint=False)[0]

    def vector_synthesis(self, vorticity: ArrayLike, divergence: ArrayLike) -> tuple[Array, Array]:
        """The eastward and the northward wind that have these coefficients of vorticity and divergence."""
        u, v = self._to_grid([vorticity, divergence], is_adjoint=False)
        return u, v

    def vector_analysis(self, u: ArrayLike, v: ArrayLike) -> tuple[Array, Array]:
        """The coefficients of the vorticity and of the divergence of a wind."""
        vorticity, divergence = self._to_spectra([u, v], is_adjoint=False)
        return vorticity, divergence

    def adjoint_synthesis(self, field: ArrayLike) -> Array:
        """The adjoint of `synthesis`, for the plain dot products of the stored real numbers."""
        return self._to_spectra([field], is_adjoint=True)[0]

    def adjoint_analysis(self, coefficients: ArrayLike) -> Array:
        """The adjoint of `analysis`."""
        return self._to_grid([coefficients], is_adjoint=True)[0]

    def adjoint_vector_synthesis(self, u: ArrayLike, v: ArrayLike) -> tuple[Array, Array]:
        """The adjoint of `vector_synthesis`."""
        vorticity, divergence = self._to_spectra([u, v], is_adjoint=True)
        return vorticity, divergence

    def adjoint_vector_analysis(self, vorticity: ArrayLike, divergence: ArrayLike) -> tuple[Array, Array]:
        """The adjoint of `vector_analysis`."""
        u, v = self._to_grid([vorticity, divergence], is_adjoint=True)
        return u, v

    def power_spectrum(self, coefficients: ArrayLike) -> Array:
        """The part of a field's mean square that each degree holds."""
        return self._spectrum([coefficients])

    def kinetic_energy_spectrum(self, vorticity: ArrayLike, divergence: ArrayLike) -> Array:
        """The part of the mean of (u**2 + v**2) / 2 that each degree holds."""
        return self._spectrum([vorticity, divergence])

    def helmholtz(self, u: ArrayLike, v: ArrayLike) -> Helmholtz:
        """The stream function, the velocity potential and the two parts of a wind."""
        winds = self._fields([u, v])
        parts = [winds.empty(self._plan.grid_shape, is_complex=False) for _ in Helmholtz._fields]
        for batch in winds.batches():
            found = self._plan.helmholtz(*(wind[batch].astype("f8", copy=False) for wind in winds.arrays))
            for part, values in zip(parts, found):
                part[batch] = values
        return Helmholtz(*(winds.restore(part, self.grid_shape) for part in parts))

    def to_convention(self, coefficients: ArrayLike, convention: Convention) -> Array:
        """The coefficients as another library stores them.

        ducc0, healpy and SHTns have the same order, with orthonormal harmonics and the Condon-Shortley
        phase. "pyshtools" gives real 4-pi coefficients as [cosine or sine, n, m], and "schmidt" gives
        the same in Schmidt's normalisation.
        """
        ours = self._spectra([coefficients])
        if self._is_orthonormal(convention):
            return ours.restore(ours.arrays[0] * self._factors(ours), self.spectral_shape)
        theirs = ours.empty(self._real_shape, is_complex=False)
        for own, other in zip(ours.arrays[0], theirs):
            other[...] = self._plan.export_real(own.astype("c16"), convention == "schmidt")
        return ours.restore(theirs, self._real_shape)

    def from_convention(self, coefficients: ArrayLike, convention: Convention) -> Array:
        """The reverse of `to_convention`."""
        if self._is_orthonormal(convention):
            theirs = self._spectra([coefficients])
            return theirs.restore(theirs.arrays[0] / self._factors(theirs), self.spectral_shape)
        theirs = stack([coefficients], "an array of real coefficients", self._real_shape, is_complex=False)
        ours = theirs.empty(self.spectral_shape, is_complex=True)
        for own, other in zip(ours, theirs.arrays[0]):
            own[...] = self._plan.import_real(other.astype("f8"), convention == "schmidt")
        return theirs.restore(ours, self.spectral_shape)

    @property
    def _real_shape(self) -> tuple[int, ...]:
        return 2, self.truncation + 1, self.truncation + 1

    @staticmethod
    def _is_orthonormal(convention: str) -> bool:
        if convention not in _ORTHONORMAL + _REAL:
            raise ValueError(f"unknown convention {convention!r}; choose from {_ORTHONORMAL + _REAL}")
        return convention in _ORTHONORMAL

    def _factors(self, like: Stack) -> Array:
        return self._plan.orthonormal_factors().astype(dtype(like.is_single, is_complex=False))

    def _spectra(self, given: Sequence[ArrayLike]) -> Stack:
        return stack(given, "an array of coefficients", self.spectral_shape, is_complex=True)

    def _fields(self, given: Sequence[ArrayLike]) -> Stack:
        fields = stack(given, "a field", self.grid_shape, is_complex=False)
        return fields._replace(arrays=[one if one.ndim == 3 else one[:, None] for one in fields.arrays])

    def _to_grid(self, given: Sequence[ArrayLike], is_adjoint: bool) -> list[Array]:
        spectra = self._spectra(given)
        fields = [spectra.empty(self._plan.grid_shape, is_complex=False) for _ in given]
        for batch in spectra.batches():
            self._plan.to_grid([one[batch] for one in spectra.arrays], [one[batch] for one in fields],
                               spectra.is_single, is_adjoint)
        return [spectra.restore(field, self.grid_shape) for field in fields]

    def _to_spectra(self, given: Sequence[ArrayLike], is_adjoint: bool) -> list[Array]:
        fields = self._fields(given)
        spectra = [fields.empty(self.spectral_shape, is_complex=True) for _ in given]
        for batch in fields.batches():
            self._plan.to_spectra([one[batch] for one in fields.arrays], [one[batch] for one in spectra],
                                  fields.is_single, is_adjoint)
        return [fields.restore(one, self.spectral_shape) for one in spectra]

    def _spectrum(self, given: Sequence[ArrayLike]) -> Array:
        spectra, shape = self._spectra(given), (self.truncation + 1,)
        power = spectra.empty(shape, is_complex=False)
        for batch in spectra.batches():
            first, *others = (one[batch].astype("c16", copy=False) for one in spectra.arrays)
            power[batch] = self._plan.spectrum(first, others[0] if others else None)
        return spectra.restore(power, shape)

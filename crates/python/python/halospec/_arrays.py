"""Brings the caller's arrays into the form that the compiled module takes."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]

# The most fields that are transformed together. This bounds a plan's memory, however long the arrays.
BATCH = 64


class Stack(NamedTuple):
    """Arrays of one shape and precision, whose leading axes have been joined into one."""

    arrays: list[Array]
    leading: tuple[int, ...]
    is_single: bool

    def batches(self) -> Iterator[slice]:
        return (slice(first, first + BATCH) for first in range(0, len(self.arrays[0]), BATCH))

    def empty(self, shape: Sequence[int], is_complex: bool) -> Array:
        """Room for a result of this precision."""
        return np.empty((len(self.arrays[0]), *shape), dtype(self.is_single, is_complex))

    def restore(self, result: Array, shape: Sequence[int]) -> Array:
        """Gives a result the caller's leading axes."""
        return result.reshape((*self.leading, *shape))


def dtype(is_single: bool, is_complex: bool) -> np.dtype[Any]:
    return np.dtype([["f8", "c16"], ["f4", "c8"]][is_single][is_complex])


def stack(given: Sequence[ArrayLike], kind: str, shape: tuple[int, ...], is_complex: bool) -> Stack:
    """Checks that the arrays end in `shape`. It copies only those whose type or strides call for it."""
    if any(isinstance(array, np.ma.MaskedArray) and np.ma.is_masked(array) for array in given):
        raise ValueError(f"{kind} has masked values, but a transform needs every value; fill them first")
    arrays = [np.asarray(array) for array in given]
    first = arrays[0]
    for array in arrays:
        if array.dtype.kind not in ("biufc" if is_complex else "biuf"):
            raise TypeError(f"{kind} must hold {'' if is_complex else 'real '}numbers, not {array.dtype}")
        if array.shape[-len(shape):] != shape:
            raise ValueError(f"the last axes of {kind} must be {shape}, but its shape is {array.shape}")
        if array.shape != first.shape:
            raise ValueError(f"the two arrays must have one shape, not {first.shape} and {array.shape}")
    is_single = all(array.dtype.char in "efF" for array in arrays)
    joined = [_plain(array.astype(dtype(is_single, is_complex), copy=False).reshape((-1, *shape)))
              for array in arrays]
    return Stack(joined, first.shape[:-len(shape)], is_single)


def _plain(array: Array) -> Array:
    """Rust steps through an array by whole, aligned elements, which a field of a record may not allow."""
    is_plain = array.flags.aligned and not any(stride % array.itemsize for stride in array.strides)
    return array if is_plain else array.copy()

#!/usr/bin/env python3
"""Prints the median seconds of a round trip at T85L16 through the Python module, on one thread."""

import statistics
import timeit

import numpy as np
from halospec import Transform

transform = Transform("T85", threads=1)
coefficients = transform.analysis(np.random.default_rng(1).random((16, *transform.grid_shape)))
seconds = timeit.repeat(lambda: transform.analysis(transform.synthesis(coefficients)), number=2, repeat=100)
print(statistics.median(seconds) / 2)

"""The elementwise exponential of a non-positive block, which dominates a kernel's run time."""

import threading
from functools import cache

import numpy as np
from numpy.lib.introspect import opt_func_info

from qrbf.utils.parallel import split_range
from qrbf.utils.typing import Array

# NumPy vectorises the float64 exp only for AVX-512, where it is faster than the lookup table.
_SIMD_TARGET = opt_func_info("^exp$", "float64").get("exp", {}).get("dd", {}).get("current", "")
IS_EXP_SCALAR = "AVX512" not in _SIMD_TARGET and "X86_V4" not in _SIMD_TARGET

# By item size, the exponent below which a result is flushed to 0. Subnormal numbers slow down exp
# and every later product.
_FLUSH_EXPONENTS = {8: -300.0, 4: -40.0}
_TABLE_RESOLUTION = 1024
# Adding this rounds a number to a multiple of 1 / _TABLE_RESOLUTION, and leaves the multiplier in
# the low bits of the sum.
_ROUNDING_OFFSET = np.float64(1.5 * 2**52 / _TABLE_RESOLUTION)
# The entries per call of `_exponentiate_by_table`. With fewer, threads would contend for the GIL.
_MIN_CHUNK_SIZE, _MAX_CHUNK_SIZE = 2**15, 250_000

_thread_state = threading.local()


def exponentiate_block(exponent: Array, out: Array, min_exponent: float) -> None:
    """Write ``exp(exponent)`` into `out`, which may be the same array.

    `min_exponent` is a lower bound on the entries of `exponent`.
    """
    floor = _FLUSH_EXPONENTS[out.itemsize]
    supports_table = exponent is out and out.flags.forc and min_exponent > -1e30
    if supports_table and out.itemsize == 8 and out.size >= _MIN_CHUNK_SIZE and IS_EXP_SCALAR:
        values = out.ravel(order="K")
        chunk_count = -(-len(values) // _MAX_CHUNK_SIZE)
        for chunk in split_range(len(values), -(-len(values) // chunk_count)):
            _exponentiate_by_table(values[chunk])
    elif min_exponent > floor or exponent.min(initial=0) > floor:
        np.exp(exponent, out=out, dtype=out.dtype)
    else:
        np.exp(np.clip(exponent, floor, 0, out=out), out=out)
        out -= np.exp(out.dtype.type(floor))


def _exponentiate_by_table(values: Array) -> None:
    """Compute ``exp(r - k / 1024)`` in place, as table entry k times a cubic in the remainder r.

    The relative error is below 3e-15, and the nine vectorised passes are faster than one scalar
    ``exp``.
    """
    if not hasattr(_thread_state, "buffers"):
        _thread_state.buffers = np.empty((2, _MAX_CHUNK_SIZE))
    first, second = _thread_state.buffers[:, : len(values)]
    np.subtract(_ROUNDING_OFFSET, values, first)
    values += np.subtract(first, _ROUNDING_OFFSET - 1, second)
    indices = first.view(np.int64)
    indices -= _ROUNDING_OFFSET.view(np.int64)
    _build_lookup_table().take(indices, out=second, mode="clip")
    # With u = 1 + r, the series 1 + r + r^2 / 2 + r^3 / 6 is (u (u^2 + 3) + 2) / 6.
    np.square(values, first)
    first += 3.0
    values *= first
    values += 2.0
    values *= second


@cache
def _build_lookup_table() -> Array:
    # The numerator centres the truncation error of the series on 0.
    scale = (1 + (0.5 / _TABLE_RESOLUTION) ** 4 / 96) / 6
    return np.append(scale * np.exp(np.arange(0, _FLUSH_EXPONENTS[8], -1 / _TABLE_RESOLUTION)), 0)

"""Amplitude estimation (Appendix A) inside a larger circuit: estimate, rotate, uncompute.

Unless the angle lies on the estimate's grid, uncomputation does not return the workspace to 0, as
equation (A.2) assumes. The branch where it is 0 has the rotation's amplitude, averaged over all
outcomes.
"""

import numpy as np
from numpy.polynomial.polynomial import polyval

from qrbf.utils.parallel import split_range
from qrbf.utils.typing import Array

# This many amplitudes and their powers fit in the CPU cache.
_BLOCK_SIZE = 4096


def compute_outcome_probabilities(angles: Array, outcomes: Array | float, bits: int) -> Array:
    """Return equation (A.1)'s probability of each outcome y for an amplitude ``sin(angle)``.

    With ``T = 2**bits``, outcome y represents the amplitude ``sin(pi y / T)``, so there are peaks
    at y and T - y. The arguments broadcast.
    """
    length = 2.0**bits

    def compute_peak(offsets: Array) -> Array:
        offsets = offsets - np.rint(offsets)
        return (np.sinc(length * offsets) / np.sinc(offsets)) ** 2

    grid, phases = outcomes / length, angles / np.pi
    return (compute_peak(grid - phases) + compute_peak(grid + phases)) / 2


def compute_cosine_series(values: Array) -> Array:
    """Return an even function's coefficients of ``cos(2 d angle)``.

    `values` samples the function at the angles ``pi k / len(values)``.
    """
    series = np.fft.rfft(values).real / len(values)
    series[1 : (len(values) + 1) // 2] *= 2
    significant = np.flatnonzero(np.abs(series) > 2e-16 * np.abs(values).max())
    return series[: significant.max(initial=0) + 1]


def average_series(series: Array, amplitudes: Array, bits: int) -> Array:
    """Average a `compute_cosine_series` of the estimated angle over all outcomes; see (A.2).

    A fraction d / T of term d is aliased to ``cos(2 (T - d) angle)``: a bias of order 1 / T.
    """
    aliased = series * np.arange(len(series)) / 2.0**bits
    polynomials, sines = np.array([series - aliased, aliased]), amplitudes.ravel()
    averages = np.empty(len(sines))
    for chunk in split_range(len(sines), _BLOCK_SIZE):
        # exp(2 i angle) and its T-th power by squaring, which is much faster than np.sin.
        phase = np.sqrt((1 - sines[chunk]) * (1 + sines[chunk])) + 1j * sines[chunk]
        phase *= phase
        direct_sum, aliased_sum = polyval(phase, polynomials.T)
        for _ in range(bits):
            phase *= phase
        averages[chunk] = (
            direct_sum.real + aliased_sum.real * phase.real + aliased_sum.imag * phase.imag
        )
    return averages.reshape(amplitudes.shape)

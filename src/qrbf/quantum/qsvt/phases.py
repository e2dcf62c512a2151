"""The phases with which QSVT applies a polynomial."""

from functools import lru_cache

import numpy as np
from scipy.fft import dct

from qrbf.errors import OutOfReachError
from qrbf.quantum.qsvt.emulator import RidgePolynomial
from qrbf.utils.typing import Array

_TOLERANCE = 1e-9


@lru_cache(maxsize=8)
def compute_phases(polynomial: RidgePolynomial, even: bool = False) -> Array:
    """Compute the phases for ``p(s)`` or, if `even`, ``p(s) / s``, over its normalization.

    There is one for each call of the block encoding, and one more. Phase 0 is global, and phase
    k follows call k, on that call's projector. The polynomial is the real part of the result.
    """
    import nlft_qsp

    degree, node_count = polynomial.degree - even, polynomial.degree + 1
    points = np.cos(np.pi * (np.arange(node_count) + 0.5) / node_count)
    values = polynomial.compute_response(points**2) if even else polynomial(points)
    values /= polynomial.compute_normalization(even=even)
    series = dct(values) / node_count
    series[0] /= 2
    series[even::2] = 0
    # The solver rejects vanishing last terms. Two calls with no phase between them cancel.
    effective_degree = int(np.flatnonzero(np.abs(series) > 1e-14).max())
    phases = np.zeros(degree + 1)
    if effective_degree == 0:
        phases[0] = np.arccos(series[0])
    else:
        expansion = nlft_qsp.ChebyshevTExpansion(list(series[: effective_degree + 1]))
        qsp_phases = np.real(nlft_qsp.ChebyshevQSPPhaseFactors.solve(expansion).phi)
        # Those are Z rotations between X rotations; a block encoding acts as a reflection.
        inner = qsp_phases[1:-1] - np.pi / 2
        phases[0] = qsp_phases[0] + qsp_phases[-1] + (effective_degree - 1) % 4 * np.pi / 2
        phases[0] -= np.angle(np.exp(1j * inner).prod())
        phases[1:effective_degree] = 2 * inner
    check_indices = slice(None, None, node_count // 64 + 1)
    error = np.abs(evaluate_phases(phases, points[check_indices]) - values[check_indices]).max()
    if not error < _TOLERANCE:
        raise OutOfReachError(
            f"The phases for degree {degree:,} have an error of {error:.1g}. "
            "Raise alpha or epsilon."
        )
    return phases


def evaluate_phases(phases: Array, singular_values: Array) -> Array:
    """Return the polynomial that a sequence with `phases` applies, at each singular value."""
    s, c = singular_values, np.sqrt(1 - singular_values**2)
    inside, outside = np.exp(1j * phases[0]) + 0 * s, 0 * s
    for factor in np.exp(1j * phases[1:]):
        inside, outside = factor * (s * inside + c * outside), c * inside - s * outside
    return inside.real

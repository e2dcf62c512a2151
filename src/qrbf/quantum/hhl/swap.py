"""Hamiltonian simulation by many small swaps, as it affects a Hadamard test.

The test's other branch does not act on the fresh copies, so only the component of a swap that
returns the copy unchanged contributes. That component is a matrix K, close to ``I + i delta H``.
"""

import numpy as np

from qrbf.quantum.hhl.clock import Clock
from qrbf.utils.typing import Array, ComplexArray


def compute_partial_swap_rates(eigenvalues: Array, time: float, steps: int | None) -> ComplexArray:
    """Return the log of one time step's factor on each eigenvector of rho (section 2.1).

    ``exp(i delta SWAP)`` with a copy of rho multiplies it by ``cos(delta) + i lambda sin(delta)``.
    None for `steps` is the limit of many swaps.
    """
    if steps is None:
        return 1j * time * eigenvalues
    delta = time / steps
    return steps * _compute_complex_log1p(
        -2 * np.sin(delta / 2) ** 2 + 1j * eigenvalues * np.sin(delta)
    )


def compute_modified_swap_filter(
    cosines: Array, sines: Array, probabilities: Array, clock: Clock, steps: int
) -> Array:
    """Return the matrix that HHL applies when it evolves by ``exp(i delta S_H)`` (section 3.2).

    Parameters
    ----------
    cosines, sines : (D, D) arrays
        For each entry a of H, the oracle's averages of ``cos(delta a) - 1`` and ``sin(delta a)``.
    probabilities : (D,) array
        The squared amplitudes of the copy. In the paper they are all 1 / D.
    """
    root = np.sqrt(probabilities)
    change = np.diag(cosines @ probabilities) + 1j * (root[:, None] * sines * root)  # K - I
    changes, vectors = np.linalg.eig(change)
    # The damping may be far below the rounding of the phases, and a long clock multiplies it.
    changes = change.diagonal().real @ np.abs(vectors) ** 2 + 1j * changes.imag
    inner = (vectors.conj().T @ vectors) * clock.compute_pair_response(
        float(steps) * _compute_complex_log1p(changes)
    )
    inverse = np.linalg.inv(vectors)
    return (inverse.conj().T @ inner @ inverse).real


def _compute_complex_log1p(change: ComplexArray) -> ComplexArray:
    """Return ``log(1 + change)``. NumPy's log1p is inaccurate for complex values near 1e-20."""
    x, y = change.real, change.imag
    growth = x * (2 + x) + y**2
    small = np.log1p(np.maximum(growth, -0.5)) / 2
    log_modulus = np.where(growth > -0.5, small, np.log(np.maximum(np.abs(1 + change), 1e-300)))
    return log_modulus + 1j * np.arctan2(y, 1 + x)

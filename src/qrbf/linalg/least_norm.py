"""Minimum-norm least squares, for systems that are singular to working precision."""

import warnings

import numpy as np
from scipy.linalg.lapack import dpstrf

from qrbf.errors import IllConditionedWarning
from qrbf.utils.typing import Array

EPS = float(np.finfo(np.float64).eps)


def compute_rank_cutoff(size: int) -> float:
    """Return the fraction of the largest singular value under which one is 0, as in NumPy."""
    return EPS * size


def warn_ill_conditioned(diagnosis: str) -> None:
    """Issue an `IllConditionedWarning` with `diagnosis` and the remedy."""
    message = f"The system is ill-conditioned: {diagnosis}. Raise alpha, or narrow sigma."
    warnings.warn(message, IllConditionedWarning, stacklevel=2)


def solve_symmetric(matrix: Array, targets: Array, alpha: float) -> Array:
    """Return ``(matrix + alpha I)^+ targets``, overwriting the positive semi-definite `matrix`."""
    size = len(matrix)
    # Pivoted Cholesky gives ``matrix = F F^T`` of low rank, so the rest costs M rank^2, not M^3.
    tolerance = EPS * max(size / 16, 4) * matrix.diagonal().max()
    factor, pivots, rank, _ = dpstrf(matrix.T, tol=tolerance, lower=True, overwrite_a=True)
    basis, triangle = np.linalg.qr(np.tril(factor[:, :rank]))
    values, vectors = np.linalg.eigh(triangle @ triangle.T)
    mask = _select_above_cutoff(values + alpha, size, size)
    vectors, order = vectors[:, mask], pivots - 1
    coefficients = vectors.T @ (basis.T @ targets[order]) / (values[mask, None] + alpha)
    solution = np.empty_like(targets)
    solution[order] = basis @ (vectors @ coefficients)
    return solution


def solve_triangle(triangle: Array, projected: Array, alpha: float, row_count: int) -> Array:
    """Minimise ``|R w - projected|^2 + alpha |w|^2`` for the QR factor R of `row_count` rows."""
    left, values, right = np.linalg.svd(triangle)
    full_rank, size = sorted([row_count, len(values)])
    mask = _select_above_cutoff(np.hypot(values, np.sqrt(alpha)), size, full_rank) & (values > 0)
    filter_factors = 1 / (values[mask] + alpha / values[mask])
    return right[mask].T @ (filter_factors[:, None] * (left[:, mask].T @ projected))


def _select_above_cutoff(values: Array, size: int, full_rank: int) -> np.ndarray:
    """Return the mask of values above the rank cut-off, and warn if fewer than `full_rank` are."""
    mask = values > max(compute_rank_cutoff(size) * values.max(), 1e-100)
    if mask.sum() < full_rank:
        warn_ill_conditioned(
            f"its rank is {mask.sum():,} of {full_rank:,} to working precision, so the weights "
            "are the least-squares solution of least norm"
        )
    return mask

"""The methods that solve type II's least-squares problem, equation (1.1)."""

from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.linalg.lapack import dpocon

from qrbf.linalg.design import PartitionedDesign
from qrbf.linalg.krylov import compute_relative_norm
from qrbf.linalg.least_norm import EPS, solve_triangle
from qrbf.utils.typing import Array

_MAX_REFINEMENT_COUNT = 4


def solve_normal_equations(design: PartitionedDesign, alpha: float, tol: float) -> Array:
    """Solve ``(A^T U A + alpha I) w = A^T U r`` by Cholesky, with iterative refinement.

    This squares the condition number. Raise LinAlgError if the weights cannot reach `tol`.
    """
    gram, moments = design.normal_equations()
    gram = gram + alpha * np.eye(len(gram))
    norm = np.abs(gram).sum(axis=0).max()
    factor = cho_factor(gram, check_finite=False)
    # This bounds the weights' relative error, and the fraction of it that a refinement leaves.
    error = error_bound = EPS / max(dpocon(factor[0], norm)[0], EPS)
    if error_bound > 0.1 or norm < 1e-100:
        raise np.linalg.LinAlgError("The normal equations are too ill-conditioned.")
    weights = cho_solve(factor, moments)
    if error_bound > tol:
        error = _estimate_rounding_error(gram, moments, factor, weights, design.row_count)
    for _ in range(_MAX_REFINEMENT_COUNT):
        if error <= tol:
            return weights
        correction = cho_solve(factor, design.compute_gradient(weights) - alpha * weights)
        weights += correction
        error = error_bound * compute_relative_norm(correction, weights)
    raise np.linalg.LinAlgError(f"Iterative refinement did not reach tol={tol}.")


def _estimate_rounding_error(
    gram: Array, moments: Array, factor: Any, weights: Array, row_count: int
) -> float:
    """Estimate the weights' relative error by propagating random errors in the sums.

    The errors are independent, and grow as the square root of the number of blocks summed. The
    estimate is a few times the actual error, where the condition bound is about 100 times.
    """
    magnitudes = np.abs(weights).max(axis=0)
    divisors = np.where(magnitudes > 0, magnitudes, 1)
    weights, moments, scale = weights / divisors, moments / divisors, gram.diagonal().max()
    variances = (gram / scale) ** 2 @ weights**2 + (moments / scale) ** 2
    noise = np.random.default_rng(0).normal(size=(len(gram), 1, 8 if len(divisors) < 16 else 2))
    perturbations = (scale * EPS * np.sqrt(variances)[:, :, None] * noise).reshape(len(gram), -1)
    errors = cho_solve(factor, perturbations, check_finite=False).reshape(*weights.shape, -1)
    rms_errors = np.sqrt((errors**2).mean(axis=2))
    return (12 + row_count**0.5 / 200) * compute_relative_norm(rms_errors, weights)


def solve_qr(design: PartitionedDesign, alpha: float) -> Array:
    """Solve by QR, at four times the cost of the normal equations.

    It does not square the condition number, and gives a singular system its minimum-norm solution.
    """
    return solve_triangle(*design.compute_qr_factor(), alpha, design.row_count)

"""Conjugate gradients, for several right-hand sides at once."""

from collections.abc import Callable, Iterator

import numpy as np

from qrbf.utils.typing import Array

Operator = Callable[[Array], Array]

# The reorthogonalisation basis has an eighth as many entries as the matrix, within these bounds.
_BASIS_ENTRY_BOUNDS = 2**22, 2**25


def compute_column_norms(vectors: Array) -> Array:
    """Compute the Euclidean norm of each column."""
    return np.sqrt(_dot_columns(vectors, vectors))


def compute_relative_norm(vectors: Array, reference: Array) -> float:
    """Compute the maximum of ``|vectors| / |reference|`` over the reference's nonzero columns."""
    return float(_divide_safely(*map(compute_column_norms, (vectors, reference))).max())


def iter_conjugate_gradients(
    multiply: Operator, targets: Array, precondition: Operator | None = None
) -> Iterator[tuple[Array, float]]:
    """Yield a solution and its relative residual after each iteration, indefinitely.

    Each solution is the optimal combination of the previous one and the method's own iterate
    (minimal residual smoothing), so the residual never grows, even for a singular system. Without
    a preconditioner, the residuals are reorthogonalised, which saves most iterations on a kernel
    matrix.
    """
    target_norms = compute_column_norms(targets)
    # Unit columns stay within the range of a float32 operator, whatever the targets' scale.
    residual = _divide_safely(targets, target_norms)
    iterate = direction = smoothed = np.zeros_like(residual)
    smoothed_residual, rho = residual, np.zeros_like(target_norms)
    basis = _ResidualBasis(residual) if precondition is None else None
    while True:
        preconditioned = residual if precondition is None else precondition(residual)
        rho, previous_rho = _dot_columns(residual, preconditioned), rho
        direction = preconditioned + _divide_safely(rho, previous_rho) * direction
        product = multiply(direction)
        step = _divide_safely(rho, _dot_columns(direction, product))
        iterate, residual = iterate + step * direction, residual - step * product
        if basis is not None:
            residual = basis.orthogonalize_and_append(residual)
        change = residual - smoothed_residual
        eta = _divide_safely(-_dot_columns(smoothed_residual, change), _dot_columns(change, change))
        smoothed = smoothed + eta * (iterate - smoothed)
        smoothed_residual = smoothed_residual + eta * change
        yield smoothed * target_norms, float(compute_column_norms(smoothed_residual).max())


class _ResidualBasis:
    """An orthonormal basis of each right-hand side's first residuals, up to a fixed capacity.

    Rounding makes conjugate gradients converge to the largest eigenvalues repeatedly. Their
    eigenvectors lie in the span of the first residuals, to which every later residual is
    orthogonal in exact arithmetic.
    """

    def __init__(self, first_residual: Array) -> None:
        size, column_count = first_residual.shape
        capacity = int(np.clip(size**2 // 8, *_BASIS_ENTRY_BOUNDS)) // first_residual.size
        self._vectors, self._vector_count = np.empty((column_count, min(size, capacity), size)), 0
        self.orthogonalize_and_append(first_residual)

    def orthogonalize_and_append(self, vectors: Array) -> Array:
        """Return the components orthogonal to the basis, for columns of norm at most about 1."""
        basis = self._vectors[:, : self._vector_count]
        remainder = vectors - (vectors.T[:, None] @ basis.mT @ basis)[:, 0].T
        norms = compute_column_norms(remainder)
        remainder[:, norms < 1e-18] = 0  # Pure rounding error, which need not be orthogonal.
        if self._vector_count < self._vectors.shape[1]:
            self._vectors[:, self._vector_count] = _divide_safely(remainder, norms).T
            self._vector_count += 1
        return remainder


def _dot_columns(first: Array, second: Array) -> Array:
    return np.einsum("ij,ij->j", first, second)


def _divide_safely(numerator: Array, denominator: Array) -> Array:
    """Divide, with a result of 0 for a column that has converged or broken down."""
    return numerator / np.where(denominator > 1e-290, denominator, np.inf)

"""Recursive least squares, a classical baseline of the paper's section 2.1."""

from dataclasses import replace

import numpy as np
from scipy.linalg.lapack import dtpqrt, dtrtrs

from qrbf.data.training_set import TrainingSet
from qrbf.linalg.design import BLOCK_ROW_COUNT
from qrbf.linalg.least_norm import compute_rank_cutoff, solve_triangle
from qrbf.solvers.base import OnlineSolver
from qrbf.solvers.method_selection import iter_fallback_methods, solve_with_fallback
from qrbf.solvers.problem import Problem
from qrbf.solvers.type_one import SymmetricSystem
from qrbf.utils.typing import Array


class RLS(OnlineSolver):
    """Compute the exact weights in one pass, by recursive least squares in square-root form.

    Each block of rows updates a triangular factor. The textbook recursion on the inverse gives
    the same weights in exact arithmetic, but drifts for small alpha and cannot start from
    ``alpha=0``. For type II the factor is R of a QR factorisation. For type I (kernel RLS) it is
    the Cholesky factor of the rows so far, and grows with each block.

    After each `partial_fit`, a type II network has the exact weights for all the rows so far.

    Attributes
    ----------
    weights_ : ndarray of shape (n_centers, n_outputs)
        The weights of the centres.
    bias_ : ndarray of shape (n_outputs,)
        The weights of the bias unit; zeros if there is none.
    centers_ : ndarray of shape (n_centers, n_features)
        The network's centres.
    sigma_ : float
        The network's length scale.
    kernel_ : RadialKernel
        The network's basis function.
    has_bias_ : bool
        Whether the network has a bias unit.
    rows_seen_ : int
        The number of training rows so far.
    factor_ : ndarray of shape (n_units + n_outputs, n_units + n_outputs) or None
        The state from which `partial_fit` continues; None after a type I fit. Its first n_units
        rows are those of R for ``sqrt(U) [A | 1 | r]`` stacked under ``sqrt(alpha) I``.
    center_weights_ : ndarray of shape (n_centers,) or None
        After a type I fit, the sample weights, from which `partial_fit` builds `factor_`.

    Examples
    --------
    >>> from qrbf import RLS, RBFRegressor
    >>> model = RBFRegressor([[0], [1]], sigma=1.0, alpha=1e-6, solver=RLS())
    >>> model = model.partial_fit([[0], [1]], [1, 3]).partial_fit([[2]], [2])
    >>> model.predict([[0], [1], [2]]).round(2).tolist()
    [1.0, 3.0, 2.0]
    """

    works_from_sums = True
    factor_: Array | None = None
    center_weights_: Array | None = None

    def _solve(self, problem: Problem) -> tuple[Array, Array]:
        self.factor_ = self.center_weights_ = None
        if problem.is_type_one:
            self.center_weights_ = problem.sample_weight
            system = SymmetricSystem(problem)
            weights = system.apply_scale(solve_with_fallback(iter_fallback_methods(system))[1])
        else:
            self.factor_ = _extend_factor(None, problem)
            weights = _solve_factor(self.factor_, problem.unit_count, problem.row_count)
        return problem.split_bias(weights)

    def _update(self, batch: Problem) -> Array:
        if self.center_weights_ is not None:
            self.factor_ = self._convert_to_type_two(batch, self.center_weights_)
            self.center_weights_ = None
        self.factor_ = _extend_factor(self.factor_, batch)
        return _solve_factor(self.factor_, batch.unit_count, self.rows_seen_ + batch.row_count)

    def _convert_to_type_two(self, batch: Problem, center_weights: Array) -> Array:
        """Build the factor of the centres' rows, with targets that give the type I weights."""
        rows = TrainingSet(self.centers_, np.zeros_like(self.weights_), center_weights)
        factor, unit_count = _extend_factor(None, replace(batch, **vars(rows))), batch.unit_count
        factor[:unit_count, unit_count:] = factor[:unit_count, :unit_count] @ self.weights_
        return factor


def _extend_factor(factor: Array | None, problem: Problem) -> Array:
    """Return a new factor that includes the problem's rows. None stands for ``sqrt(alpha) I``."""
    if factor is None or problem.row_count > BLOCK_ROW_COUNT:
        table = np.hstack(problem.design().compute_qr_factor())
    else:  # Merging a small batch's own K x K factor would cost K^3, not K^2 per row.
        table = problem.build_in_memory_design().build_table(slice(None))
    if factor is None:
        diagonal = np.where(np.arange(table.shape[1]) < problem.unit_count, problem.alpha, 0)
        factor = np.diag(np.sqrt(diagonal))
    return dtpqrt(0, min(8 if len(table) < 64 else 32, len(factor)), factor, table)[0]


def _solve_factor(factor: Array, unit_count: int, row_count: int) -> Array:
    """Return the weights, of minimum norm if the factor of `row_count` rows is singular."""
    triangle, projected = factor[:unit_count, :unit_count], factor[:unit_count, unit_count:]
    # An extra right-hand side of pseudorandom signs estimates the inverse's norm at little cost.
    signs = np.where(np.sin(np.arange(unit_count) ** 2.0) < 0, -1.0, 1.0)
    solution, is_singular = dtrtrs(factor[:, :unit_count], np.column_stack([projected, signs]))
    condition = np.abs(solution[:, -1]).max() * np.abs(triangle.diagonal()).max() * unit_count
    if is_singular or not condition * compute_rank_cutoff(max(row_count, unit_count)) < 0.01:
        is_finite = np.isfinite(factor[:unit_count]).all()
        return (
            solve_triangle(triangle, projected, 0, row_count) if is_finite else projected * np.nan
        )
    return solution[:, :-1]

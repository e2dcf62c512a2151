import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import compute_gaussian_matrix, fit_reference_network, make_sine_data

from qrbf import LMS, RLS, ConjugateGradient, Direct
from qrbf.kernels.gaussian import Gaussian
from qrbf.kernels.radial import RadialKernel
from qrbf.solvers.problem import Problem

X, Y = make_sine_data(150, outputs=2)


class InverseQuadratic(RadialKernel):
    def evaluate(self, squared_distances):
        return 1 / (1 + squared_distances)

    def evaluate_derivative(self, squared_distances):
        return -1 / (1 + squared_distances) ** 2


def compute_inverse_quadratic(points, centers, sigma):
    return sigma**2 / (sigma**2 + ((points[:, None] - centers[None]) ** 2).sum(axis=2))


def build_problem(samples, targets, sigma, alpha, centers=None):
    """Build a weighted problem without a bias unit. Type I if `centers` is None."""
    return Problem(
        samples,
        targets,
        np.linspace(0.5, 2, len(samples)),
        samples if centers is None else centers,
        sigma,
        alpha,
        has_bias=False,
        target_scale=targets.std(axis=0),
        is_type_one=centers is None,
        kernel=InverseQuadratic(),
    )


def predict_reference(problem, points):
    centers = None if problem.is_type_one else problem.centers
    settings = problem.sigma, problem.alpha, centers, False, problem.sample_weight
    return fit_reference_network(
        problem.samples, problem.targets, *settings, compute_inverse_quadratic
    )(points)


def test_gaussian_derivative_matches_finite_differences():
    kernel, squared_distances = Gaussian(), np.linspace(0, 20, 41)
    above, below = (kernel.evaluate(squared_distances + step) for step in (1e-5, -1e-5))
    assert_allclose(kernel.evaluate_derivative(squared_distances), (above - below) / 2e-5, 1e-8)


@pytest.mark.parametrize("build_matrix", [RadialKernel.build_matrix, Gaussian.build_matrix])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-11), (np.float32, 1e-4)])
def test_generic_and_optimized_gaussian_matrices_match_reference(build_matrix, dtype, tolerance):
    matrix, expected = (
        build_matrix(Gaussian(), X, X[:40], 1.3, dtype),
        compute_gaussian_matrix(X, X[:40], 1.3),
    )
    assert matrix.dtype is dtype
    assert_allclose(matrix.dense(dtype), expected, atol=tolerance, rtol=0)
    assert_allclose(matrix @ Y[:40], expected @ Y[:40], atol=tolerance, rtol=0)


@pytest.mark.parametrize("centers", [None, X[:12]], ids=["type I", "type II"])
@pytest.mark.parametrize(
    ("solver", "tolerance"),
    [(Direct(), 1e-10), (ConjugateGradient(), 1e-8), (RLS(), 1e-10), (LMS(1, 999), 1e-5)],
    ids=repr,
)
def test_classical_solvers_use_the_problem_kernel(solver, tolerance, centers):
    problem, points = build_problem(X, Y, 1.2, 2.0, centers), X + 0.1
    predictions = solver.fit(problem).predict(points)
    assert_allclose(predictions, predict_reference(problem, points), atol=tolerance, rtol=0)


@pytest.mark.parametrize(("memory", "method"), [(None, "float32 Cholesky"), (8e5, "Nystrom CG")])
def test_fast_type_one_methods_use_the_problem_kernel(memory, method):
    problem = build_problem(*make_sine_data(650, outputs=1), 1.2, 0.1)
    solver = Direct(memory=memory).fit(problem)
    assert solver.method_ == method
    assert_allclose(solver.predict(X + 0.1), predict_reference(problem, X + 0.1), atol=1e-6, rtol=0)


def test_partial_fit_uses_the_problem_kernel():
    problem = build_problem(X, Y, 1.2, 1.0, X[:12])
    solver = RLS().partial_fit(problem).partial_fit(problem)
    # Every row twice is equivalent to half the ridge.
    expected = predict_reference(build_problem(X, Y, 1.2, 0.5, X[:12]), X)
    assert_allclose(solver.predict(X), expected, atol=1e-10, rtol=0)

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import compute_gaussian_matrix, make_sine_data

from qrbf.kernels.gaussian import GaussianKernel
from qrbf.linalg.design import Design


@pytest.mark.parametrize("has_bias", [False, True])
@pytest.mark.parametrize("row_count", [3, 4500])
def test_reductions_equal_those_of_the_whole_matrix(row_count, has_bias):
    X, r = make_sine_data(row_count, outputs=2)
    centers, sample_weight = make_sine_data(9, seed=1)[0], np.linspace(0.5, 2, row_count)
    A = np.column_stack(
        [compute_gaussian_matrix(X, centers, 1.2), np.ones((row_count, int(has_bias)))]
    )
    gram, moments = A.T @ (sample_weight[:, None] * A), A.T @ (sample_weight[:, None] * r)
    design = Design(GaussianKernel(X, centers, 1.2), r, sample_weight, has_bias)

    assert_allclose(np.hstack(design.normal_equations()), np.hstack([gram, moments]), atol=1e-9)
    R, projected = design.compute_qr_factor()
    assert not np.tril(R, -1).any()
    assert_allclose(R.T @ np.hstack([R, projected]), np.hstack([gram, moments]), atol=1e-9)
    w = np.ones_like(moments)
    assert_allclose(design.compute_gradient(w), moments - gram @ w, atol=1e-8)

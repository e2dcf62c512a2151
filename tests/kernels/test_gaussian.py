import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from reference import compute_gaussian_matrix, make_sine_data

from qrbf.kernels.gaussian import GaussianKernel

X = make_sine_data(420)[0]


@pytest.mark.parametrize(
    ("points", "sigma"),
    [
        pytest.param(X, 1.0, id="ordinary"),
        pytest.param(X + 1e8, 1.0, id="far from 0"),
        pytest.param(np.vstack([X, X[:3] + 1e9]), 1.0, id="outliers near each other"),
        pytest.param(np.vstack([X[:200], X[:200] + 1e7]), 1.0, id="two far clusters"),
        pytest.param(np.vstack([X[:200], X[:200] + 1e-6]), 1e-6, id="narrow"),
        pytest.param(X, 1e-100, id="vanishing width"),
        pytest.param(X, 1e100, id="huge width"),
    ],
)
def test_entries_and_products_are_accurate(points, sigma):
    kernel, exact = (
        GaussianKernel(points, points, sigma),
        compute_gaussian_matrix(points, points, sigma),
    )
    assert_allclose(kernel.dense(), exact, atol=2e-12, rtol=0)
    assert_allclose(kernel.dense(np.float32), exact, atol=1e-5, rtol=0)
    assert_allclose(
        kernel.compute_block(slice(5, 9), slice(7, 99)), exact[5:9, 7:99], atol=2e-12, rtol=0
    )
    weights = np.cos(points)
    assert_allclose(kernel @ weights, exact @ weights, atol=1e-10, rtol=0)


@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 30), st.floats(-3, 3))
def test_entries_are_accurate_for_any_shape_and_sigma(
    row_count, column_count, feature_count, log_sigma
):
    points = make_sine_data(max(row_count, column_count), feature_count)[0]
    arguments = points[:row_count], points[:column_count], 10**log_sigma
    assert_allclose(
        GaussianKernel(*arguments).dense(), compute_gaussian_matrix(*arguments), atol=2e-12, rtol=0
    )


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_subnormal_entries_are_flushed_to_zero(dtype):
    line = np.linspace(0, 60, 5000)[:, None]
    entries = GaussianKernel(line, line[:1], 1.0).dense(dtype)
    assert entries[entries != 0].min() > np.finfo(dtype).tiny
    assert entries[-1] == 0

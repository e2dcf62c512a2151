import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from qrbf.linalg.neighbors import find_nearest_neighbors


@pytest.mark.parametrize("feature_count", [1, 3, 20])
@pytest.mark.parametrize("neighbor_count", [1, 7, 300])
def test_neighbors_equal_an_exhaustive_search_far_from_the_origin(feature_count, neighbor_count):
    points = np.random.default_rng(0).normal(size=(1300, feature_count)) + 1e6
    expected = cdist(points[300:], points[:300])
    distances, indices = find_nearest_neighbors(points[300:], points[:300], neighbor_count)
    assert_allclose(distances, np.sort(expected)[:, :neighbor_count], atol=1e-9)
    assert_array_equal(indices[:, 0], expected.argmin(axis=1))


@pytest.mark.parametrize("feature_count", [3, 8])
@pytest.mark.parametrize("point_count", [2, 5, 300])
@pytest.mark.parametrize("outlier", [0, 1e3, 1e25])
@pytest.mark.parametrize("decimals", [0, 9])
def test_nearest_point_is_exact_with_ties_and_an_outlier(
    feature_count, point_count, outlier, decimals
):
    queries = np.random.default_rng(point_count).normal(size=(2000, feature_count)).round(decimals)
    queries[-1] = outlier
    indices = find_nearest_neighbors(queries, queries[:point_count], 1)[1]
    expected = cdist(queries, queries[:point_count], "sqeuclidean")
    assert_array_equal(np.take_along_axis(expected, indices, 1)[:, 0], expected.min(axis=1))

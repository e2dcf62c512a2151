import numpy as np
import pytest
from cluster_reference import compute_lloyd_step
from sklearn.datasets import load_iris

from qrbf import QMeans
from qrbf.model_selection.weighted_points import WeightedPoints

IRIS = load_iris().data


def test_delta_zero_is_lloyds_algorithm():
    model = QMeans(3, 0, random_state=0).fit(IRIS)
    labels, means = compute_lloyd_step(IRIS, model.cluster_centers_)
    np.testing.assert_array_equal(model.labels_, labels)
    np.testing.assert_allclose(model.cluster_centers_, means)


@pytest.mark.parametrize(
    ("delta", "min_excess", "max_excess"), [(0.1, 0, 0.02), (0.5, 0.07, 0.2), (1, 0.3, 0.6)]
)
def test_inertia_rises_with_delta(delta, min_excess, max_excess):
    inertias = [QMeans(3, delta, random_state=seed).fit(IRIS).inertia_ for seed in range(5)]
    assert min_excess < np.mean(inertias) / 78.851 - 1 < max_excess


def test_the_errors_of_one_round_are_bounded_by_delta():
    delta, centers = 2.0, IRIS[[0, 60, 120]]
    result = QMeans(3, delta)._run_round(
        WeightedPoints(IRIS, np.ones(150)), centers, np.random.RandomState(0)
    )
    squared_distances = ((IRIS[:, None] - centers) ** 2).sum(axis=2)
    excess = squared_distances[np.arange(150), result.labels] - squared_distances.min(axis=1)
    assert delta / 2 < excess.max() <= delta
    means = np.array([IRIS[result.labels == label].mean(axis=0) for label in range(3)])
    assert delta / 4 < np.linalg.norm(result.centers - means, axis=1).max() <= delta / 2


def test_a_huge_delta_empties_clusters_and_stays_finite():
    model = QMeans(9, 1e3, random_state=0).fit(IRIS[:10])
    assert np.isfinite(model.cluster_centers_).all()
    assert np.linalg.norm(model.cluster_centers_ - model.origin_, axis=1).max() <= model.radius_

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import make_sine_data
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN, KMeans, MeanShift
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import euclidean_distances
from threadpoolctl import threadpool_limits

from qrbf import RBFRegressor
from qrbf.model_selection import kmeans
from qrbf.model_selection.centers import get_auto_center_count

X, Y = make_sine_data(90)


def fit_model(centers, X=X, y=Y, sample_weight=None):
    return RBFRegressor(centers, 1.0, 0.1, random_state=0).fit(X, y, sample_weight)


def test_more_centers_than_distinct_rows_warns():
    with pytest.warns(ConvergenceWarning, match="only 9 distinct rows"):
        model = fit_model(10, np.tile(X[:9], (10, 1)))
    assert_array_equal(model.centers_, X[:9])


@pytest.mark.parametrize("center_count", [8, 200])
def test_k_means_finds_every_cluster_from_a_subsample(center_count):
    points, labels, means = make_blobs(
        9000,
        5,
        centers=center_count // 2,
        center_box=(-99, 99),
        random_state=0,
        return_centers=True,
    )
    assert cdist(means, fit_model(center_count, points, labels).centers_).min(axis=1).max() < 4


@pytest.mark.parametrize("separation", [0, 1e5])
def test_parallel_k_means_matches_scikit_learn_and_ignores_the_thread_count(separation):
    points, y = make_sine_data(4000)
    points[::2] += separation
    results = []
    for thread_count in (1, 2):
        with threadpool_limits(thread_count):
            results.append(fit_model(100, points, y).centers_)
    assert_array_equal(*results)
    inertia = cdist(points, results[0], "sqeuclidean").min(axis=1).sum()
    assert inertia < 1.03 * KMeans(100, random_state=0).fit(points).inertia_


@pytest.mark.parametrize("shape", ["few directions", "all directions", "far apart"])
def test_projection_onto_principal_components_preserves_inertia(shape, monkeypatch):
    generator = np.random.default_rng(0)
    points = generator.normal(size=(2100, 512))
    if shape == "few directions":
        points /= np.arange(1, 513)
    else:
        points += 0.5 * generator.normal(size=(200, 512))[np.arange(2100) % 200]
        points[::2] += 30 * (shape == "far apart")
    results = []
    for thread_count, min_operations in (1, 0), (2, 0), (2, np.inf):
        monkeypatch.setattr(kmeans, "_MIN_OPERATIONS_TO_PROJECT", min_operations)
        with threadpool_limits(thread_count):
            results.append(fit_model(200, points, points[:, 0]).centers_)
    assert_array_equal(results[0], results[1])
    assert np.array_equal(results[0], results[2]) == (shape == "all directions")
    inertia = [
        (euclidean_distances(points, centers).min(axis=1) ** 2).sum() for centers in results[1:]
    ]
    assert inertia[0] < 1.02 * inertia[1]


def test_k_means_honours_weights():
    weights = np.linspace(0, 1, len(X)) ** 4
    assert_allclose(
        fit_model(1, sample_weight=weights).centers_[0], np.average(X, axis=0, weights=weights)
    )


def test_a_clusterer_is_cloned_seeded_and_weighted():
    clusterer, weights = KMeans(5, n_init=1), np.linspace(0.1, 1, len(X))
    model = fit_model(clusterer, sample_weight=weights)
    assert clusterer.random_state is None
    assert not hasattr(clusterer, "cluster_centers_")
    expected = KMeans(5, n_init=1, random_state=model.clusterer_.random_state)
    assert_allclose(model.centers_, expected.fit(X, sample_weight=weights).cluster_centers_)
    assert_array_equal(model.centers_, fit_model(clusterer, sample_weight=weights).centers_)
    assert fit_model(KMeans(5, random_state=7)).clusterer_.random_state == 7


def test_a_clusterer_needs_cluster_centers_but_no_seed_or_weights():
    assert fit_model(MeanShift(bandwidth=9)).centers_.shape == (1, 3)
    with pytest.raises(ValueError, match="DBSCAN has no cluster_centers_"):
        fit_model(DBSCAN())


def test_auto_uses_k_means_above_the_row_limit(monkeypatch):
    assert_array_equal(fit_model("auto").centers_, X)
    monkeypatch.setattr("qrbf.estimators.problem_builder.MAX_AUTO_TYPE_ONE_ROW_COUNT", 2000)
    assert len(fit_model("auto", *make_sine_data(2001)).centers_) == 2000
    assert get_auto_center_count(10**6) == 1000


def test_batched_seeding_covers_every_distant_cluster():
    generator = np.random.default_rng(0)
    means = 100 * generator.normal(size=(100, 4))
    X = means.repeat(20, axis=0) + 0.01 * generator.normal(size=(2000, 4))
    centers = RBFRegressor(100, 1, 1, random_state=0).fit(X, X[:, 0]).centers_
    assert np.linalg.norm(means[:, None] - centers, axis=2).min(axis=1).max() < 0.1

import numpy as np
import pytest
from cluster_reference import compute_label_probabilities, compute_lloyd_step
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_iris

from qrbf import AdiabaticKMeans

IRIS = load_iris().data


def test_a_short_evolution_clusters_worse_and_a_long_one_reaches_lloyd():
    fits = [AdiabaticKMeans(3, evolution_time=t, random_state=0).fit(IRIS) for t in (10, 200, 1e6)]
    short, medium, long = fits
    assert short.inertia_ > 2 * medium.inertia_ > 2.5 * long.inertia_
    assert short.fidelity_ < 0.2 < medium.fidelity_ < 0.9 < 0.9999 < long.fidelity_
    assert long.inertia_ == pytest.approx(78.85, abs=0.01)
    assert [(fit.evolution_time_, fit.steps_) for fit in fits[:2]] == [(10, 10), (200, 200)]


def test_too_coarse_time_steps_lower_the_fidelity():
    assert (
        AdiabaticKMeans(3, evolution_time=1e6, steps=50, random_state=0).fit(IRIS).fidelity_ < 0.5
    )
    assert AdiabaticKMeans(3, steps=50, random_state=0).fit(IRIS).evolution_time_ == 50


def test_fidelity_is_the_squared_overlap_with_the_perfect_state():
    X, weight = IRIS[::15], np.arange(1.0, 11)
    model = AdiabaticKMeans(3, steps=40, random_state=0).fit(X, sample_weight=weight)
    nearest = ((X[:, None] - model.evolution_.centers) ** 2).sum(axis=2).argmin(axis=1)
    correct_probabilities = compute_label_probabilities(model.evolution_, X)[nearest, np.arange(10)]
    assert model.fidelity_ == pytest.approx(
        np.average(correct_probabilities, weights=weight) ** 2, abs=1e-12
    )


@pytest.mark.parametrize("steps", [150, 2000])
def test_labels_are_drawn_from_the_state(steps):
    X = np.random.default_rng(0).normal(size=(20_000, 2))
    model = AdiabaticKMeans(3, steps=steps, n_init=1, max_iter=1, random_state=0).fit(X)
    probabilities = model.evolution_.compute_probabilities(X)
    for rank in np.argsort(probabilities, axis=0):
        rank_probabilities = probabilities[rank, np.arange(len(X))]
        standard_deviation = np.sqrt((rank_probabilities * (1 - rank_probabilities)).sum())
        assert (model.labels_ == rank).sum() == pytest.approx(
            rank_probabilities.sum(), abs=4 * standard_deviation
        )
    assert probabilities.max(axis=0).mean() < 0.97


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.integers(1, 6), st.booleans())
def test_a_perfect_chi_of_the_last_round_has_the_centres_as_its_means(seed, cluster_count, on_grid):
    generator = np.random.default_rng(seed)
    X = (
        generator.integers(0, 4, (30, 2)).astype(float)
        if on_grid
        else generator.normal(size=(30, 2))
    )
    model = AdiabaticKMeans(cluster_count, n_init=1, random_state=seed).fit(X)
    labels, means = compute_lloyd_step(X, model.evolution_.centers)
    assert model.is_planned_
    assert model.fidelity_ > 0.99
    np.testing.assert_array_equal(model.labels_, labels)
    np.testing.assert_allclose(model.cluster_centers_, means, atol=1e-12)


def test_a_run_that_stops_at_a_tie_is_not_marked_as_planned():
    X = np.array([[0.0], [1], [2]])
    model = AdiabaticKMeans(2, n_init=1, max_iter=1, random_state=0)
    model.fit(X, sample_weight=[100, 1e-3, 100])
    assert not model.is_planned_
    np.testing.assert_allclose(model.evolution_.compute_probabilities(X)[:, 1], 0.5)


def test_tol_bounds_the_mean_center_movement():
    X = np.random.default_rng(0).random((500, 2))
    loose, tight = (AdiabaticKMeans(8, n_init=1, tol=t, random_state=0).fit(X) for t in (0.1, 0))
    movement = np.linalg.norm(loose.cluster_centers_ - loose.evolution_.centers, axis=1).mean()
    assert 0 < movement <= 0.1 * np.sqrt(loose.inertia_ / 500)
    assert loose.n_iter_ < tight.n_iter_
    np.testing.assert_array_equal(tight.cluster_centers_, tight.evolution_.centers)


def test_a_planned_run_does_not_stop_at_a_tie():
    assert AdiabaticKMeans(3, random_state=0).fit(np.arange(9.0)[:, None]).is_planned_

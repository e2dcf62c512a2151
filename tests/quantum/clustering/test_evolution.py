import numpy as np
import pytest
from cluster_reference import compute_label_probabilities, compute_lloyd_step, make_evolution

from qrbf.quantum.clustering.cluster_state import ClusterState

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(6, 3))


@pytest.mark.parametrize(
    ("cluster_count", "time", "steps"), [(1, 3, 2), (2, 1, 1), (3, 40, 40), (5, 90, 7)]
)
def test_steps_equal_matrix_exponentials(cluster_count, time, steps):
    evolution = make_evolution(X, X[:cluster_count] + 0.1, time, steps)
    np.testing.assert_allclose(
        evolution.compute_probabilities(X), compute_label_probabilities(evolution, X), atol=1e-12
    )


@pytest.mark.parametrize(
    ("cluster_count", "time", "steps"),
    [(2, 1025, 1025), (3, 20, 2000), (4, 5000, 5000), (16, 1025, 1025), (16, 8000, 8000)],
)
def test_the_closed_form_of_a_long_evolution_equals_its_steps(cluster_count, time, steps):
    random = np.random.default_rng(cluster_count)
    centers = random.normal(size=(cluster_count, 3))
    # Exact ties of two and of three, near ties at every scale, and ordinary points.
    centers[:3] = np.eye(3)[:cluster_count] / 4
    points = random.normal(size=(40, 3)) * np.r_[0, np.geomspace(1e-4, 1, 29), np.ones(10)][:, None]
    evolution = make_evolution(points, centers, time, steps)
    stepped = np.abs(evolution.compute_amplitudes(points)) ** 2
    error = np.abs(evolution.compute_probabilities(points) - stepped).max()
    assert 0 < error <= 3 * (cluster_count / steps) ** 2 + 2e-6


def test_small_probabilities_are_accurate_to_one_percent():
    ends = np.array([[-1.0], [1]])
    evolution = make_evolution(ends, ends, 20_000, 20_000)
    stepped = np.abs(evolution.compute_amplitudes(ends)) ** 2
    assert stepped.min() < 1e-6
    np.testing.assert_allclose(evolution.compute_probabilities(ends), stepped, rtol=0.01)


def test_chi_converges_as_the_square_of_the_time():
    points, weight = RANDOM.normal(size=(50, 2)), RANDOM.random(50) + 0.1
    labels, means = compute_lloyd_step(points, points[:4], weight)
    states = [
        ClusterState.from_evolution(make_evolution(points, points[:4], t, t), points, weight)
        for t in (10**7, 10**8, 10**30)
    ]
    errors = [np.abs(state.means - means).max() for state in states]
    assert errors[0] / errors[1] == pytest.approx(100, rel=0.05)
    assert errors[2] < 1e-12
    np.testing.assert_allclose(states[2].shares, np.bincount(labels, weight) / weight.sum())
    assert states[0].fidelity < states[1].fidelity < states[2].fidelity == pytest.approx(1)


@pytest.mark.parametrize("cluster_count", [2, 16, 200])
def test_excitation_probability_bound_holds(cluster_count):
    random = np.random.default_rng(cluster_count)
    # In many dimensions the far levels crowd together, which is the bound's worst case.
    centers = random.normal(size=(cluster_count, 60))
    points = centers[random.integers(cluster_count, size=200)] * random.random((200, 1))
    for time in 2 ** np.arange(14, 30, 3):
        evolution = make_evolution(points, centers, float(time), int(time))
        hardness = evolution.compute_inverse_gap_sums(points)
        excitation_probabilities = np.sort(evolution.compute_probabilities(points), axis=0)[
            :-1
        ].sum(axis=0)
        bound = evolution.bound_excitation_probability(hardness)
        assert (excitation_probabilities <= bound).all()
    assert np.median(bound / excitation_probabilities) < 2.1

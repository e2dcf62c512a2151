import numpy as np
import pytest
from cluster_reference import compute_three_amplitudes, compute_triple_average, make_evolution
from reference import compute_gaussian_matrix

from qrbf.quantum.clustering.cluster_state import ClusterState
from qrbf.quantum.hhl.cluster_oracle.encoding import ClusterOracle

X = np.array([[-1.0, 0.3], [-0.7, -0.4], [0.2, 0.1], [1.1, 0.6], [0.9, -0.2]])
WEIGHT = np.array([1, 2, 0.5, 1, 3])
EVOLUTION = make_evolution(X, X[[0, 3]], 60, 60)
STATE = ClusterState.from_evolution(EVOLUTION, X, WEIGHT)
# A sample, the middle of the ball, and a point outside it.
POINTS = np.array([X[1], EVOLUTION.origin, [1.8, 1.0]])
AMPLITUDES = [
    [compute_three_amplitudes(EVOLUTION, X, WEIGHT, x, j) for j in range(2)] for x in POINTS
]


def compute_exact_averages(sigma, bits, function=np.positive):
    norms = np.linalg.norm(POINTS - EVOLUTION.origin, axis=1) / sigma
    radius = EVOLUTION.radius / sigma
    return np.array(
        [
            [compute_triple_average(three, norm, radius, bits, function) for three in row]
            for row, norm in zip(AMPLITUDES, norms, strict=True)
        ]
    )


@pytest.mark.parametrize("bits", [1, 2, 3, 5])
@pytest.mark.parametrize("function", [np.positive, lambda entry: np.sin(0.7 * entry)])
def test_small_registers_use_the_exact_triple_sum(bits, function):
    averages = ClusterOracle(STATE, 0.8, bits).build_averages(POINTS, None, function).dense()
    np.testing.assert_allclose(averages, compute_exact_averages(0.8, bits, function), atol=1e-12)


@pytest.mark.parametrize(
    ("sigma", "bits"), [(0.3, 6), (0.3, 8), (1, 6), (1, 7), (1, 9), (4, 6), (4, 8)]
)
def test_approximation_error_is_under_a_twentieth_of_the_oracle_bias(sigma, bits):
    exact = compute_exact_averages(sigma, bits)
    bias = np.abs(exact - compute_gaussian_matrix(POINTS, STATE.means, sigma)).max()
    error = np.abs(ClusterOracle(STATE, sigma, bits).build_gram(POINTS).dense() - exact).max()
    assert error < bias / 20


@pytest.mark.parametrize("bits", [10, 20, 30, 44])
def test_entries_converge_on_the_gaussian_at_chis_means(bits):
    entries = ClusterOracle(STATE, 0.8, bits).build_gram(POINTS).dense()
    error = np.abs(entries - compute_gaussian_matrix(POINTS, STATE.means, 0.8)).max()
    assert 0.1 < error * 2**bits < 100


@pytest.mark.parametrize("bits", [3, 12])
def test_empty_cluster_and_distant_query_give_zero_entries(bits):
    empty = ClusterState(EVOLUTION, np.array([1.0, 0]), np.zeros((2, 2)), 1.0)
    entries = ClusterOracle(empty, 1, bits).build_gram(np.array([X[0], [1e200, 0]])).dense()
    assert entries[0, 0] > 0.1
    np.testing.assert_allclose(entries.ravel()[1:], 0, atol=1e-12)

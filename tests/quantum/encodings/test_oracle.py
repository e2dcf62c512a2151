import numpy as np
import pytest
from quantum_reference import compute_oracle_outcomes
from reference import compute_gaussian_matrix

from qrbf.quantum.encodings.base import compute_hidden_layer
from qrbf.quantum.encodings.frame import Frame
from qrbf.quantum.encodings.oracle.encoding import DistanceOracle

FRAME = Frame(np.zeros(2), None, 1.0)
POINTS = np.vstack([np.random.default_rng(0).uniform(-0.7, 0.7, (5, 2)), [[0, 0], [1, 0], [-1, 0]]])


@pytest.mark.parametrize("function", [np.positive, lambda a: np.sin(9 * a)])
@pytest.mark.parametrize("radius", [1.0, 4.0, 60.0])
@pytest.mark.parametrize("bits", [1, 2, 3, 6, 9, 13])
def test_averages_equal_sum_over_all_outcomes(bits, radius, function):
    points = np.vstack([POINTS, radius * POINTS])
    probabilities, entry = compute_oracle_outcomes(points, points, radius, bits)
    actual = DistanceOracle(FRAME, radius, bits).build_averages(points, points, function).dense()
    np.testing.assert_allclose(actual, probabilities @ function(entry), atol=1e-12)


@pytest.mark.parametrize("rows", [3, 60])
def test_high_dimensional_distances_avoid_cancellation(rows):
    planar = np.random.default_rng(2).uniform(-2, 2, (rows, 2))
    planar = np.vstack([planar, planar[:3] + 1e-7])
    rotated = planar @ np.linalg.qr(np.random.default_rng(2).normal(size=(40, 2)))[0].T
    embedded = DistanceOracle(Frame(np.zeros(40), None, 1.0), 3.0, 26).build_gram(rotated).dense()
    np.testing.assert_allclose(
        embedded, DistanceOracle(FRAME, 3.0, 26).build_gram(planar).dense(), 0, 1e-13
    )


def test_the_bias_halves_with_each_bit():
    points = np.random.default_rng(1).uniform(-1, 1, (40, 2))
    for bits in (6, 12, 24):
        entries = DistanceOracle(FRAME, 1.5, bits).build_gram(points).dense()
        assert (
            0.5 < np.abs(entries - compute_gaussian_matrix(points, points, 1)).max() * 2**bits < 6
        )


def test_radius_doubles_to_enclose_query():
    oracle, queries = DistanceOracle(FRAME, 1.0, 5), np.array([[0.5, 0], [0, 1.5], [7, 0]])
    np.testing.assert_array_equal(oracle.compute_radii(queries), [1, 2, 8])
    hidden = compute_hidden_layer(oracle, queries, POINTS, False)
    for row, query, radius in zip(hidden, queries, [1, 2, 8], strict=True):
        probabilities, entry = compute_oracle_outcomes(query[None], POINTS, radius, 5)
        np.testing.assert_allclose(row, (probabilities @ entry)[0], atol=1e-13)


def test_distant_query_has_zero_hidden_layer():
    queries = np.array([[1e4, 0], [3e9, 1], [1e300, 0]])
    assert (
        np.abs(compute_hidden_layer(DistanceOracle(FRAME, 1.0, 20), queries, POINTS, False)).max()
        < 1e-7
    )

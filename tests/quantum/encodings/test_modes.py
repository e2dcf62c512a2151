import numpy as np
import pytest
from quantum_reference import compute_fock_states, compute_truncated_states
from reference import compute_gaussian_matrix

from qrbf.quantum.encodings.base import compute_hidden_layer
from qrbf.quantum.encodings.coherent.encoding import CoherentEncoding
from qrbf.quantum.encodings.coherent.modes import FockMode, RangeMode
from qrbf.quantum.encodings.frame import Frame

VALUES = np.array([-2.0, -0.3, 0.0, 1.1, 2.0])


def test_fock_states_are_equation_2_2():
    np.testing.assert_allclose(
        FockMode(4).compute_states(VALUES), compute_fock_states(VALUES, 16), atol=1e-15
    )


def test_a_fock_state_whose_amplitudes_all_underflow_is_still_a_unit_vector():
    np.testing.assert_allclose(
        FockMode(1).compute_unit_states(np.array([-50.0])), [np.array([1, -50]) / np.hypot(1, 50)]
    )


@pytest.mark.parametrize("qubits", [0, 1, 2, 3])
def test_the_range_basis_is_the_top_singular_vectors_of_fock_states(qubits):
    values = np.append(VALUES, [4.0, -6.0])
    actual = RangeMode.from_half_width(2.0).truncate_to(qubits).compute_states(values)
    expected = compute_truncated_states(values, qubits, "range", 2.0)
    np.testing.assert_allclose(actual @ actual.T, expected @ expected.T, atol=1e-12)


@pytest.mark.parametrize(("width", "qubits"), [(0.5, 2), (1, 3), (2, 4), (3, 5), (5, 6), (10, 8)])
def test_qubit_counts_for_loss_below_1e_3(width, qubits):
    assert np.argmax(FockMode(10).compute_losses(width) < 1e-3) == qubits
    assert np.argmax(RangeMode.from_half_width(width).compute_losses(width) < 1e-3) <= qubits - (
        width >= 3
    )


def test_wide_range_overlaps_are_gaussian():
    mode, inside = RangeMode.from_half_width(40.0), np.linspace(-40, 40, 50)
    values = np.append(np.random.default_rng(0).uniform(-60, 60, 3000), [-1e9, 1e9])
    expected = np.exp(-((values[:, None] - inside) ** 2) / 2)
    np.testing.assert_allclose(
        mode.compute_states(values) @ mode.compute_states(inside).T, expected, 0, 1e-11
    )


@pytest.mark.parametrize("mode", [FockMode(7), RangeMode.from_half_width(3.0).truncate_to(7)])
def test_untruncated_overlaps_match_equation_2_4(mode):
    X = np.random.default_rng(0).uniform(-1, 1, (9, 3))
    queries = np.vstack([X, 3 * X, 1e3 * X, 1e300 * X])
    axes = np.linalg.qr(X[:3])[0]
    encoding = CoherentEncoding(Frame(np.zeros(3), axes, 0.6), (mode,) * 3)
    with np.errstate(over="ignore"):
        expected = compute_gaussian_matrix(queries, X, 0.6)
    np.testing.assert_allclose(
        compute_hidden_layer(encoding, queries, X, False), expected, atol=1e-12
    )

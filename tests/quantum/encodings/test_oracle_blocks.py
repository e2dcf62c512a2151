"""Amplitude estimation, and the distance oracle that is built on it."""

import numpy as np
import pytest
from small_circuits import SIGMA, fit_random_model, simulate_block

from qrbf import HHL, RBFRegressor
from qrbf.circuits import prediction_circuit
from qrbf.circuits.amplitude_estimation import amplitude_estimation, build_amplification
from qrbf.circuits.loading import load
from qrbf.quantum.encodings.amplitude_estimation import compute_outcome_probabilities
from qrbf.quantum.encodings.base import compute_hidden_layer
from qrbf.quantum.encodings.oracle.circuit import build_pair_state

VECTOR = np.array([0.3, -0.5, 0.1, 0.4, -0.2, 0.6, 0, 0.3])
PREPARE = load("state", 1, 8, lambda: VECTOR)


def fit_oracle_plan(layout, features, bits=2):
    solver = HHL(clock_bits=2, steps=1, oracle_bits=bits)
    model, query = fit_random_model(solver, 1, 3, features, layout)
    return model.solver_.plan_, query


@pytest.mark.parametrize("bits", [1, 3])
@pytest.mark.parametrize("good", [1, 5, 6])
def test_amplitude_estimation(bits, good):
    state = simulate_block(amplitude_estimation(PREPARE, {"target": good}, bits), "reading")
    expected = compute_outcome_probabilities(np.arcsin(VECTOR[good]), np.arange(2.0**bits), bits)
    np.testing.assert_allclose((abs(state) ** 2).sum(axis=1), expected, atol=1e-9)


@pytest.mark.parametrize("rounds", range(4))
def test_amplification(rounds):
    state = simulate_block(build_amplification(PREPARE, {"target": 2}, rounds), "target")
    assert abs(state[2, 0]) == pytest.approx(abs(np.sin((2 * rounds + 1) * np.arcsin(0.1))))


@pytest.mark.parametrize("features", [1, 2, 3])
def test_pair_state_holds_the_distance(features):
    plan, _ = fit_oracle_plan("centres and bias", features)
    problem, radius = plan.problem, plan.encoding.radius
    block = build_pair_state(plan.encoding, problem, None, radius)
    for row, center in np.ndindex(3, 3):
        good = simulate_block(block, "sign", "rest", row=row, center=center)[1, 0]
        other = problem.samples[row] if center == 2 else problem.centers[center]
        distance = np.linalg.norm(problem.samples[row] - other) / SIGMA
        assert np.linalg.norm(good) == pytest.approx(distance / (2 * radius), abs=1e-9)


def test_entry_oracle_rotates_by_the_average():
    plan, _ = fit_oracle_plan("centres and bias", 2, bits=3)
    problem, oracle = plan.problem, plan.encoding
    block = oracle.build_entry_estimate(problem, None).build_rotation(
        "y", lambda entry: 1.4 * entry, []
    )
    sines = oracle.build_averages(
        problem.samples, problem.centers, lambda entry: np.sin(0.7 * entry)
    )
    expected = np.column_stack([sines.dense(), np.full(3, np.sin(0.7))])
    for row, center in np.ndindex(3, 3):
        state = simulate_block(block, "row", "center", "target", row=row, center=center)
        assert state[row, center, 1, 0] == pytest.approx(expected[row, center], abs=1e-9)


@pytest.mark.parametrize("query_scale", [0, 1, 40])
def test_prediction_state_of_equation_2_13(query_scale):
    plan, query = fit_oracle_plan("centres and bias", 3, bits=3)
    (expected,) = compute_hidden_layer(
        plan.encoding, query_scale * query[None], plan.problem.centers, True
    )
    state = simulate_block(plan.build_hidden_state(query_scale * query), "center")
    np.testing.assert_allclose(state[:3, 0], expected / np.sqrt(3), atol=1e-9)
    assert expected[2] == 1


def test_qubits_grow_as_the_logarithm_of_the_features():
    def count_qubits(features, **settings):
        X = np.random.default_rng(0).normal(size=(4, features))
        solver = HHL(clock_bits=3, steps=2, **settings)
        model = RBFRegressor("samples", features**0.5, 1, solver=solver).fit(X, X[:, 0])
        return prediction_circuit(model, X[0]).num_qubits

    assert count_qubits(1024, oracle_bits=4) - count_qubits(4, oracle_bits=4) == 8
    assert count_qubits(1024, fock_qubits=2) - count_qubits(4, fock_qubits=2) == 2040

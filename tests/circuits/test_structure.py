"""Gate counts, lazy construction, size limits, and interoperability with Qiskit."""

import copy
import io
import pickle
import re
from ast import literal_eval

import numpy as np
import pytest
from qiskit import ClassicalRegister, QuantumCircuit, qpy, transpile
from qiskit.quantum_info import Operator, Statevector
from qiskit_aer import AerSimulator
from small_circuits import fit_random_model, simulate_prediction, transpile_to_basis

from qrbf import HHL, QSVT, RBFRegressor, estimate_resources
from qrbf.circuits import (
    expectation,
    final_state,
    flatten,
    prediction_circuit,
    swap_test_circuit,
    weight_circuit,
)
from qrbf.circuits.blocks import DATA, Block, fold
from qrbf.circuits.gates import CX, RESET, H
from qrbf.circuits.instructions import convert_to_block, to_circuit
from qrbf.circuits.multiplexer import Multiplexer
from qrbf.circuits.simulation import convert_for_aer, require_simulable
from qrbf.errors import TooLargeError
from qrbf.quantum.encodings.coherent import circuit as coherent

SMALL = [
    (QSVT(degree=9, fock_qubits=2), "samples"),
    (QSVT(degree=7, fock_qubits=2), "centres and bias"),
    (HHL(clock_bits=2, steps=2, fock_qubits=2), "samples"),
    (HHL(clock_bits=2, steps=1, oracle_bits=2), "samples"),
    (HHL(clock_bits=2, steps=1, oracle_bits=1), "centres and bias"),
]
HUGE = [QSVT(degree=10**9 + 1), HHL(), HHL(clock_bits=48, steps=10**12, oracle_bits=40)]


def transpile_for_statevector(circuit):
    return transpile(circuit, AerSimulator(n_qubits=circuit.num_qubits))


@pytest.mark.parametrize(("solver", "layout"), SMALL)
@pytest.mark.parametrize(("seed", "rows"), [(0, 2), (1, 5)])
def test_counts_are_those_of_the_transpiled_circuit(solver, layout, seed, rows):
    model, query = fit_random_model(solver, seed, rows, 2, layout)
    for circuit in prediction_circuit(model, query), weight_circuit(model):
        counts, actual = (
            convert_to_block(circuit).block.counts,
            transpile_to_basis(circuit).count_ops(),
        )
        assert actual["cx"] <= counts.cx <= 1.1 * actual["cx"]
        assert counts.resets == actual.get("reset", 0)
        flat = flatten(circuit).count_ops()
        assert counts.cx == flat["cx"] + flat.get("cz", 0) + 3 * flat.get("rccx", 0) + 6 * flat.get(
            "ccx", 0
        )
        assert counts.toffolis == flat.get("rccx", 0) + flat.get("ccx", 0)
        assert counts.rotations == sum(flat.get(name, 0) for name in ("ry", "rz", "p"))


@pytest.mark.parametrize("basis", ["waves", "range"])
@pytest.mark.parametrize("layout", ["samples", "centres and bias"])
def test_many_modes_are_counted_by_one_of_each_size(monkeypatch, basis, layout):
    solver = QSVT(degree=5, fock_qubits=[2, 1, 0, 2, 1], basis=basis)
    model, query = fit_random_model(solver, 0, 5, 5, layout)
    ungrouped_counts = estimate_resources(model, qram=True).qram
    monkeypatch.setattr(coherent, "_MAX_INSPECTED_MODES", 0)
    circuit = prediction_circuit(model, query)
    assert simulate_prediction(circuit) == pytest.approx(model.predict([query])[0, 0], abs=1e-9)
    flat = flatten(circuit).count_ops()
    rotations = sum(flat.get(name, 0) for name in ("ry", "rz", "p"))
    assert convert_to_block(circuit).block.counts.rotations == rotations
    assert estimate_resources(model, qram=True).qram == ungrouped_counts


@pytest.mark.parametrize("solver", HUGE)
def test_huge_circuits_are_built_and_drawn_but_not_flattened(solver):
    model, query = fit_random_model(solver, rows=20, features=2)
    circuit = prediction_circuit(model, query)
    assert convert_to_block(circuit).block.counts.gates > 1e10
    assert "targets" in str(circuit.draw("text"))
    for flattening in flatten, transpile_to_basis, expectation, transpile_for_statevector:
        with pytest.raises(TooLargeError, match="A fit with"):
            flattening(circuit)


@pytest.mark.parametrize("solver", HUGE[:2])
def test_settings_suggested_by_too_large_error_are_simulable(solver):
    model, query = fit_random_model(solver, rows=5)
    with pytest.raises(TooLargeError) as error_info:
        expectation(prediction_circuit(model, query))
    named = re.findall(r"(\w+)=\(?(\d+)", str(error_info.value))
    coarse, _ = fit_random_model(
        type(solver)(**{name: int(value) for name, value in named}), rows=5
    )
    require_simulable(prediction_circuit(coarse, query), "statevector")


@pytest.mark.parametrize("features", [3, 13])
def test_suggested_fock_qubits_meet_the_limit_when_given_explicitly(features):
    # Planned qubits hold plane waves and skip a constant feature. Given ones do neither.
    X = np.random.default_rng(0).uniform(-3, 3, (9, features)) * (np.arange(features) < 2)

    def build_root(**settings):
        network = RBFRegressor(sigma=1, alpha=0.1, solver=QSVT(axes="features", **settings))
        return convert_to_block(prediction_circuit(network.fit(X, X[:, 0]), X[0]))

    planned = build_root(degree=5001)
    limit = build_root(degree=1001).block.counts.gates
    advice = planned.advise(lambda block: block.counts.gates <= limit)
    qubits, degree = map(literal_eval, re.findall(r"qubits=(.*), degree=(\d+)", advice)[0])
    assert build_root(fock_qubits=qubits, degree=degree).block.counts.gates <= limit


def test_no_row_is_read_before_flattening():
    model, query = fit_random_model(QSVT(degree=99, fock_qubits=2))
    plan, rows = model.solver_.plan_, 5_000_000
    block = plan.extrapolate_plan(rows).build_prediction(query)
    assert block.counts.data_calls == 50 + 2
    assert block.counts.cx > 50 * 2 * rows


def test_a_fold_can_price_a_kind_of_block():
    model, query = fit_random_model(HHL(clock_bits=5, steps=7, fock_qubits=1), rows=4)
    block = model.solver_.plan_.build_prediction(query)
    calls = fold(block, lambda part: 1 if part.kind == DATA else None, 0)
    assert calls == block.counts.data_calls == 2 * 31 * 7 + 2


@pytest.mark.parametrize("layout", ["samples", "centres and bias"])
def test_the_counted_gates_give_the_prediction_without_aers_shortcuts(layout):
    model, query = fit_random_model(
        QSVT(degree=5, fock_qubits=[3, 1], basis="waves"), 1, 5, 2, layout
    )
    circuit = prediction_circuit(model, query)
    zero, one = Statevector(flatten(circuit).remove_final_measurements(False)).probabilities([0])
    value = circuit.metadata["scale"] * (zero - one) + circuit.metadata["offset"]
    assert value == pytest.approx(model.predict([query])[0, 0], abs=1e-9)


def test_circuit_survives_copy_pickle_qpy_and_inverse():
    model, query = fit_random_model(QSVT(degree=5, fock_qubits=1), 1)
    circuit = prediction_circuit(model, query)
    expected = expectation(circuit)
    file = io.BytesIO()
    qpy.dump(flatten(circuit), file)
    file.seek(0)
    for same in (
        circuit,
        copy.deepcopy(circuit),
        pickle.loads(pickle.dumps(circuit)),
        *qpy.load(file),
    ):
        zero, one = Statevector(same.remove_final_measurements(False)).probabilities([0])
        assert zero - one == pytest.approx(expected, abs=1e-9)
    unitary = circuit.remove_final_measurements(False)
    np.testing.assert_allclose(Operator(unitary.inverse()), Operator(unitary).adjoint(), atol=1e-9)


@pytest.mark.parametrize(
    "solver", [QSVT(degree=5, fock_qubits=2), HHL(clock_bits=1, steps=20, fock_qubits=1)]
)
def test_shots_on_aer_after_a_plain_transpile(solver):
    circuit, aer = prediction_circuit(*fit_random_model(solver, 2, rows=2)), AerSimulator()
    counts = aer.run(transpile(circuit, aer), shots=4000, seed_simulator=0).result().get_counts()
    assert (counts["0"] - counts["1"]) / 4000 == pytest.approx(expectation(circuit), abs=0.05)
    assert abs(expectation(circuit)) > 0.1


def test_convert_for_aer_removes_idle_qubits_inside_a_multiplexer():
    block = Block("gap", target=1, idle=1, address=2).add_each(H, [2, 3])
    angles = np.array([0.3, 0.5, 0.7, 2.1])
    circuit = to_circuit(block.add(Multiplexer("y", 4, lambda: angles), 0, 2, 3))
    circuit.add_register(ClassicalRegister(1))
    circuit.measure(0, 0)
    assert convert_for_aer(circuit).num_qubits == 3
    assert expectation(circuit) == pytest.approx(np.cos(angles).mean(), abs=1e-12)


def test_simulation_rejects_unsupported_circuits():
    model, query = fit_random_model(HHL(clock_bits=2, steps=1, fock_qubits=3), features=3)
    with pytest.raises(TooLargeError, match="13 qubits"):
        final_state(weight_circuit(model))
    with pytest.raises(ValueError, match="measures one bit"):
        expectation(swap_test_circuit(model, query))
    other = QuantumCircuit(2, 1)
    other.h(0)
    other.cx(0, 1)
    other.reset(1)
    other.measure(0, 0)
    with pytest.raises(ValueError, match="density_matrix"):
        expectation(other)
    assert expectation(other, "density_matrix") == pytest.approx(0)


def test_blocks_refuse_bad_wiring_and_impossible_inverses():
    with pytest.raises(ValueError, match="cannot go on the qubits"):
        Block("pair", qubits=2).add(CX, 1, 1)
    with pytest.raises(ValueError, match="no inverse"):
        _ = Block("lossy").add(RESET).inverse

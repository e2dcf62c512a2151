from types import SimpleNamespace

import pytest
from qiskit.primitives import BackendSamplerV2
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import CouplingMap
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, depolarizing_error
from qiskit_aer.primitives import SamplerV2 as AerSampler

from qrbf import measure
from qrbf.circuits import prediction_circuit
from qrbf.readout.backends import BackendAdapter

SAMPLERS = {
    "backend options": lambda noise: AerSampler(
        options={"backend_options": {"noise_model": noise}}
    ),
    "run options": lambda noise: AerSampler(options={"run_options": {"noise_model": noise}}),
    "coupling map": lambda noise: BackendSamplerV2(
        backend=AerSimulator(noise_model=noise, coupling_map=CouplingMap.from_full(5))
    ),
    "device with other gates": lambda noise: BackendSamplerV2(
        backend=GenericBackendV2(5, seed=0), options={"run_options": {"noise_model": noise}}
    ),
}


def build_noise_model(gate_name, qubit_count, probability=0.02):
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(probability, qubit_count), gate_name)
    return noise


def measure_signal_fraction(model, points, sampler):
    (value,) = measure(model, points[:1], 20_000, sampler=sampler, random_state=0).values
    return (value - 2) / (model.predict(points)[0] - 2)


@pytest.mark.parametrize(
    ("gate_name", "sampler_name"),
    [("ecr", "backend options"), *(("cz", name) for name in SAMPLERS)],
)
def test_an_error_on_another_entangler_acts_as_on_cx(qsvt, points, gate_name, sampler_name):
    expected, actual = (
        measure_signal_fraction(qsvt, points, SAMPLERS[sampler_name](build_noise_model(name, 2)))
        for name in ("cx", gate_name)
    )
    assert expected < 0.7
    assert actual == pytest.approx(expected, abs=0.1)


def transpile_for_noise(model, points, noise):
    adapter = BackendAdapter(SAMPLERS["backend options"](noise))
    return adapter.transpile(prediction_circuit(model, points[0]))


@pytest.mark.parametrize(
    ("gate_name", "qubit_count", "bypassing_gate"),
    [
        *((name, 2, "cx") for name in ("cz", "ecr", "rzz", "rxx")),
        *((name, 1, "sx") for name in ("u", "u3", "rx", "ry", "h")),
        ("p", 1, "rz"),
    ],
)
def test_no_default_gate_replaces_a_noisy_one(qsvt, points, gate_name, qubit_count, bypassing_gate):
    counts = transpile_for_noise(
        qsvt, points, build_noise_model(gate_name, qubit_count)
    ).count_ops()
    assert gate_name in counts
    assert bypassing_gate not in counts


@pytest.mark.parametrize(("gate_name", "qubit_count"), [("swap", 2), ("x", 1), ("ccx", 3)])
def test_a_noisy_gate_that_is_not_universal_keeps_the_defaults(
    qsvt, points, gate_name, qubit_count
):
    counts = transpile_for_noise(
        qsvt, points, build_noise_model(gate_name, qubit_count)
    ).count_ops()
    assert {"cx", "sx", "rz"} <= counts.keys()


def test_a_noisy_gate_that_qiskit_cannot_target_is_refused(qsvt, points):
    with pytest.raises(ValueError, match=r"'cy'.*cx, cz or ecr"):
        transpile_for_noise(qsvt, points, build_noise_model("cy", 2))


def test_a_noise_model_in_the_runtimes_simulator_options_is_found(qsvt, points):
    simulator_options = SimpleNamespace(noise_model=build_noise_model("cz", 2))
    sampler = SimpleNamespace(
        backend=AerSimulator(), options=SimpleNamespace(simulator=simulator_options)
    )
    circuit = BackendAdapter(sampler).transpile(prediction_circuit(qsvt, points[0]))
    assert {step.name for step in circuit.data if len(step.qubits) > 1} == {"cz"}


def test_each_pair_gets_its_own_noisy_gate_and_direction(qsvt, points):
    noise, expected = (
        NoiseModel(),
        {("ecr", (2, 1)), ("cz", (2, 3)), ("ecr", (3, 4)), ("cz", (5, 4))},
    )
    for gate_name, pair in sorted(expected):
        noise.add_quantum_error(depolarizing_error(0.01, 2), gate_name, pair)
    circuit = transpile_for_noise(qsvt, points, noise)
    actual = {
        (step.name, tuple(circuit.find_bit(qubit).index for qubit in step.qubits))
        for step in circuit.data
        if len(step.qubits) == 2
    }
    assert actual == expected

"""Each kind of circuit, from a fitted model down to its gates; and counts at planned sizes.

No other package builds these circuits. Nearly all their gates are in tables of angles, so the peer
builds only those, with Qiskit's own multiplexer: each table once, and then copies of it.
"""

from collections import Counter
from functools import cache, partial

import numpy as np

import qrbf
from benchmarks.classical import make_network
from benchmarks.harness import OURS, Job
from benchmarks.sweep import describe_case, make_clusters, make_diamonds, make_images, make_plane
from qrbf import HHL, QSVT, AdiabaticKMeans, QMeans


def fit_model(data, solver, centers):
    return make_network(data, centers).set_params(solver=solver).fit(data.X, data.y)


def prepare_model_circuits(builder, solver, centers="samples"):
    """``prepare(data)`` fits, and gives the function that makes the circuits."""

    def prepare_circuits(data):
        from qrbf import circuits

        model, query = fit_model(data, solver, centers), data.queries[:1]
        arguments = [model] if builder == "weight_circuit" else [model, query]
        return lambda: [getattr(circuits, builder)(*arguments)]

    return prepare_circuits


def prepare_clusterer_circuits(data):
    from qrbf.circuits import chi_circuit, distance_circuit, multiplication_circuit

    adiabatic = AdiabaticKMeans(4, steps=1, random_state=0).fit(data.X)
    q_means = QMeans(4, random_state=0).fit(data.X)
    return lambda: [
        chi_circuit(adiabatic, data.X, means=True),
        distance_circuit(q_means, data.X[0], 0, bits=8),
        multiplication_circuit(data.X.T, data.y, bits=5),
    ]


def prepare_flatten(prepare_circuits, data):
    from qrbf.circuits import flatten

    build_circuits = prepare_circuits(data)
    return lambda: [len(flatten(circuit)) for circuit in build_circuits()]


def prepare_qiskit_tables(prepare_circuits, data):
    from qiskit import QuantumCircuit
    from qiskit.circuit.library import UCRYGate

    from qrbf.circuits.instructions import convert_to_block
    from qrbf.circuits.multiplexer import Multiplexer

    @cache
    def count_tables(block):
        tables = Counter([block] if isinstance(block, Multiplexer) else [])
        for part, _, times in block.iter_steps():
            tables.update({table: uses * times for table, uses in count_tables(part).items()})
        return tables

    table_counts = [
        count_tables(convert_to_block(circuit).block) for circuit in prepare_circuits(data)()
    ]

    def build_circuits(tables):
        circuit = QuantumCircuit(max(table.width for table in tables))
        for table, uses in tables.items():
            angles = np.random.default_rng(0).random(2 ** (table.width - 1))
            (wrapped,) = UCRYGate(angles.tolist()).definition.data
            gates = wrapped.operation.definition
            for _ in range(uses):
                circuit.compose(gates, range(table.width), inplace=True, copy=False)
        return len(circuit)

    return lambda: [build_circuits(tables) for tables in table_counts]


def describe_gate_count(prepare_circuits, data):
    from qrbf.circuits.instructions import convert_to_block

    circuits = prepare_circuits(data)()
    return {OURS: f"{sum(convert_to_block(c).block.counts.gates for c in circuits):,} gates"}


def make_gates_job(work, prepare_circuits, *settings):
    peers = {
        "Qiskit's UCRYGate, the tables alone": partial(prepare_qiskit_tables, prepare_circuits)
    }
    ours, sizes = (
        partial(prepare_flatten, prepare_circuits),
        partial(describe_gate_count, prepare_circuits),
    )
    return Job(*describe_case(f"gates of {work}", *settings), ours, peers, sizes=sizes)


def prepare_estimate(data):
    return partial(qrbf.estimate_resources, fit_model(data, QSVT(), 32))


JOBS = [
    *(
        make_gates_job(
            f"{builder}, {name}", prepare_model_circuits(builder, solver, centers), *settings
        )
        for builder, name, solver, centers, *settings in [
            ("prediction_circuit", "QSVT", QSVT(), "samples", make_images, 100, 1, 10),
            ("weight_circuit", "type II QSVT", QSVT(degree=15), 10, make_clusters, 500, 0.5, 1),
            (
                "swap_test_circuit",
                "Theorem 1",
                HHL(clock_bits=3, steps=2),
                "samples",
                *(make_diamonds, 250, 1, 1),
            ),
            (
                "prediction_circuit",
                "Theorem 3",
                HHL("oracle", clock_bits=3, steps=1, oracle_bits=3),
                "samples",
                *(make_plane, 100, 0.2, 1e-6),
            ),
            (
                "prediction_circuit",
                "Theorem 2",
                HHL(clock_bits=2, steps=1, oracle_bits=3),
                10,
                *(make_clusters, 100, 0.5, 1),
            ),
        ]
    ),
    make_gates_job(
        "chi, a distance and a product", prepare_clusterer_circuits, make_plane, 100, 1, 1
    ),
    Job(
        *describe_case("estimate_resources, K = 32", make_plane, 1_000_000, 0.2, 10),
        prepare_estimate,
        {},
    ),
]

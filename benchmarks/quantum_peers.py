"""Quantum linear solvers from Qiskit and PennyLane on rows of iris, and the emulators beside them.

The peers solve ``(A + alpha I) w = r`` from the M x M matrix, computed classically, and their
weights are read straight off the statevector. Each gets the exact spectrum, and its cheapest
setting that is accurate enough, free. qrbf starts from the rows, and its planning is timed,
except where its settings are given.
Accuracy is the largest deviation from the exact network at the samples.
"""

from functools import partial
from itertools import count
from types import SimpleNamespace

import numpy as np
from numpy.polynomial import chebyshev
from sklearn.datasets import load_iris
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import scale

from benchmarks.harness import Job
from qrbf import HHL, QSVT, RBFRegressor

EPSILON = 0.02
TEXTBOOK, DENSE_HHL = "Qiskit HHL, textbook", "Qiskit HHL, dense unitaries"
DENSE_QSVT, FABLE = "PennyLane QSVT, dense BlockEncode", "PennyLane QSVT, FABLE"


def make_iris(size):
    """Versicolor against the rest. Past the 150 rows, they come again with noise of 0.1."""
    X, labels = load_iris(return_X_y=True)
    generator = np.random.default_rng(0)
    rows = np.resize(generator.permutation(len(X)), size)
    noise = 0.1 * generator.standard_normal((size, X.shape[1]))
    X = scale(X)[rows] + noise * (np.arange(size) >= len(X))[:, None]
    y, kernel = np.where(labels[rows] == 1, 1.0, -1.0), rbf_kernel(X, gamma=0.25)
    system = kernel + np.eye(size)
    problem = {"kernel": kernel, "system": system, "exact": kernel @ np.linalg.solve(system, y)}
    problem["values"], problem["vectors"] = np.linalg.eigh(system)
    return SimpleNamespace(X=X, y=y, sigma=2**0.5, alpha=1.0, epsilon=EPSILON, **problem)


def compute_deviation(data, predictions):
    return np.abs(predictions() - data.exact).max() / data.y.std()


def fit_model(data, solver):
    make_network = RBFRegressor("samples", data.sigma, data.alpha, False, solver(epsilon=EPSILON))
    return make_network.fit(data.X, data.y)


def prepare_emulation(solver, data):
    return lambda: partial(fit_model(data, solver).predict, data.X)


def prepare_planned_emulation(solver, data):
    """As the peers do, it gets its settings free."""
    planned = fit_model(data, solver).solver_
    names = set(planned.get_params()) - {"epsilon"}
    return prepare_emulation(
        partial(solver, **{name: getattr(planned, f"{name}_") for name in names}), data
    )


def is_accurate(data, inverse):
    """Whether a solver that puts ``inverse(eigenvalue)`` for ``1 / eigenvalue`` keeps epsilon."""
    weights = data.vectors @ (inverse(data.values) * (data.vectors.T @ data.y))
    return np.abs(data.kernel @ weights - data.exact).max() <= data.epsilon * data.y.std()


def plan_clock(data):
    """The fewest bits that are accurate, and the eigenvalue that one clock outcome stands for."""
    largest = data.values[-1]
    for bits in count(2):
        length = 2**bits
        resolution = largest / (length - 1)

        def inverse(values, length=length, resolution=resolution):
            waves = np.exp(2j * np.pi * np.outer(values / resolution, np.arange(length)) / length)
            return np.abs(np.fft.fft(waves) / length) ** 2 @ compute_rotations(length) / resolution

        if is_accurate(data, inverse):
            return bits, resolution


def compute_rotations(length):
    return np.append(0, 1 / np.arange(1, length))


def build_textbook_estimation(system, time, bits):
    from qiskit.circuit.library import HamiltonianGate, phase_estimation

    return phase_estimation(bits, HamiltonianGate(system, -time))


def build_dense_estimation(system, time, bits):
    """The same with each controlled power as one matrix, which Aer applies whole."""
    from qiskit import QuantumCircuit
    from qiskit.circuit.library import QFTGate, UnitaryGate
    from scipy.linalg import block_diag

    values, vectors = np.linalg.eigh(system)
    index = range(bits, bits + len(system).bit_length() - 1)
    circuit = QuantumCircuit(bits + len(index))
    circuit.h(range(bits))
    for bit in range(bits):
        power = vectors * np.exp(1j * time * 2**bit * values) @ vectors.T
        gate = UnitaryGate(block_diag(np.eye(len(system)), power), check_input=False)
        circuit.append(gate, [*index, bits - 1 - bit])
    circuit.append(QFTGate(bits).inverse(), range(bits)[::-1])
    return circuit


def build_hhl_circuit(data, estimation, bits, resolution):
    """The clock, its top bit first; the index; and the flag."""
    from qiskit import QuantumCircuit
    from qiskit.circuit.library import UCRYGate

    estimate = estimation(data.system, 2 * np.pi / (resolution * 2**bits), bits)
    flag = estimate.num_qubits
    circuit = QuantumCircuit(flag + 1)
    circuit.prepare_state(data.y, range(bits, flag), normalize=True)
    circuit.compose(estimate, range(flag), inplace=True)
    circuit.append(
        UCRYGate(list(2 * np.arccos(compute_rotations(2**bits)))), [flag, *range(bits)[::-1]]
    )
    return circuit.compose(estimate.inverse(), range(flag))


def make_hhl_contestant(estimation):
    def prepare_run(data):
        from qiskit import transpile
        from qiskit_aer import AerSimulator

        (bits, resolution), simulator = plan_clock(data), AerSimulator(method="statevector")

        def solve_system():
            circuit = build_hhl_circuit(data, estimation, bits, resolution)
            circuit = transpile(circuit, simulator, optimization_level=0)
            circuit.save_statevector()
            state = np.asarray(simulator.run(circuit).result().get_statevector())
            weights = state[:: 2**bits][: len(data.y)].real * np.linalg.norm(data.y) / resolution
            return lambda: data.kernel @ weights

        return solve_system

    return prepare_run


def plan_reciprocal(data, norm):
    """The Chebyshev series of the lowest odd polynomial near ``1 / x`` that is accurate."""
    minimum = data.values[0] / norm
    for order in count(1):

        def evaluate_reciprocal(x, order=order):
            def evaluate_ripple(x):
                moved = (1 + minimum**2 - 2 * x**2) / (1 - minimum**2)
                return np.cos(order * np.arccos(moved + 0j)).real

            return (1 - evaluate_ripple(x) / evaluate_ripple(0)) / x

        if is_accurate(data, lambda values: evaluate_reciprocal(values / norm) / norm):
            series = chebyshev.chebinterpolate(evaluate_reciprocal, 2 * order - 1)
            series[::2] = 0
            return series


def build_dense_encoding(system):
    """The operator, and what it divides the matrix by."""
    import pennylane as qml

    norm = np.linalg.norm(system @ system, np.inf) ** 0.5
    return qml.BlockEncode(system / norm, range(len(system).bit_length())), norm


def build_fable_encoding(system):
    import pennylane as qml

    wires = range(2 * len(system).bit_length() - 1)
    return qml.FABLE(system / system.max(), wires), system.max() * len(system)


def make_qsvt_contestant(encoding):
    def prepare_run(data):
        import nlft_qsp
        import pennylane as qml

        size, series = len(data.y), plan_reciprocal(data, encoding(data.system)[1])
        normalization = (
            np.abs(chebyshev.chebval(np.linspace(0, 1, 20 * len(series)), series)).max() / 0.9
        )

        def solve_system():
            operator, norm = encoding(data.system)
            wires, polynomial = (
                operator.wires,
                nlft_qsp.ChebyshevTExpansion(list(series / normalization)),
            )
            phases = np.real(nlft_qsp.ChebyshevQSPPhaseFactors.solve(polynomial).phi)
            angles = qml.transform_angles(phases, "QSP", "QSVT")
            projectors = [qml.PCPhase(angle, size, wires) for angle in angles]

            @qml.qnode(qml.device("lightning.qubit", wires=wires))
            def run_circuit():
                qml.StatePrep(data.y, wires[-(size.bit_length() - 1) :], normalize=True)
                qml.QSVT(operator, projectors)
                return qml.state()

            weights = run_circuit()[:size].real * np.linalg.norm(data.y) * normalization / norm
            return lambda: data.kernel @ weights

        return solve_system

    return prepare_run


def format_size(qubits, cx):
    return f"{qubits} qubits, {cx:,} CX"


def count_transpiled_cx(circuit):
    from qiskit import transpile

    return (
        transpile(circuit, basis_gates=["u", "cx"], optimization_level=1).count_ops().get("cx", 0)
    )


def describe_hhl_size(data):
    """Every controlled power costs the same, so one is transpiled and stands for all."""
    circuit = build_hhl_circuit(data, build_dense_estimation, *plan_clock(data))
    power, rest = circuit.copy_empty_like(), circuit.copy_empty_like()
    powers = circuit.get_instructions("unitary")
    power.append(powers[0])
    for step in circuit.data:
        if step.name != "unitary":
            rest.append(step)
    return format_size(
        circuit.num_qubits, count_transpiled_cx(rest) + len(powers) * count_transpiled_cx(power)
    )


def describe_fable_size(data):
    """The CX of the block encodings alone: the projectors' phases are left out."""
    operator, norm = build_fable_encoding(data.system)
    cx = sum(gate.name == "CNOT" for gate in operator.decomposition())
    return format_size(len(operator.wires), cx * (len(plan_reciprocal(data, norm)) - 1))


# Each peer, and the most rows at which it is timed. Past that it takes minutes.
PEERS = {
    DENSE_HHL: (make_hhl_contestant(build_dense_estimation), 256),
    DENSE_QSVT: (make_qsvt_contestant(build_dense_encoding), 256),
    TEXTBOOK: (make_hhl_contestant(build_textbook_estimation), 64),
    FABLE: (make_qsvt_contestant(build_fable_encoding), 16),
}


def make_job(name, size, ours, names=PEERS, **settings):
    timed = {peer: PEERS[peer][0] for peer in names if size <= PEERS[peer][1]}
    data = partial(make_iris, size)
    return Job(
        f"{name}, M = {size}",
        data,
        ours,
        timed,
        "deviation",
        compute_deviation,
        EPSILON,
        **settings,
    )


JOBS = [
    make_job(f"emulated {name}", 128, partial(prepare_emulation, solver), [DENSE_HHL, DENSE_QSVT])
    for name, solver in {
        "QSVT": QSVT,
        "Theorem 1": HHL,
        "Theorem 3": partial(HHL, "oracle"),
    }.items()
] + [
    make_job(
        f"emulated {name}, settings given",
        128,
        partial(prepare_planned_emulation, solver),
        [DENSE_HHL, DENSE_QSVT],
    )
    for name, solver in {"QSVT": QSVT, "Theorem 1": HHL}.items()
]

"""The paper's readout (section 2.2): a swap test between the weights and the hidden layer."""

from typing import Any

from qiskit import ClassicalRegister, QuantumCircuit

from qrbf.circuits.blocks import Block
from qrbf.circuits.gates import CSWAP, H
from qrbf.circuits.instructions import to_circuit
from qrbf.circuits.plan import CircuitPlan, make_size_advisor
from qrbf.circuits.weights import build_weight_block, get_weight_qubits
from qrbf.estimators.quantum_model import unwrap_quantum_model
from qrbf.utils.typing import Array


def swap_test_circuit(model: Any, x: Any, output: int = 0) -> QuantumCircuit:
    """Build the swap test of section 2.2, which gives a prediction's magnitude but not its sign.

    Parameters
    ----------
    model : fitted RBFRegressor, RBFClassifier, Pipeline, search or TableModel
        Its solver must be `QSVT` or `HHL`.
    x : array-like of shape (n_features,)
        One row, as the model's ``predict`` takes it.
    output : int, default=0
        The index of the target, or of the class.

    Returns
    -------
    QuantumCircuit
        A shot scores 0 unless its register ``flags`` is all 0; then it scores +1 if the bit
        ``result`` is 0, and -1 if it is 1. The prediction is ``metadata["offset"]`` plus or minus
        ``metadata["scale"] * sqrt(mean score)``.

    Examples
    --------
    >>> from qrbf import QSVT, RBFRegressor
    >>> from qrbf.circuits import swap_test_circuit
    >>> model = RBFRegressor("samples", 1, 1, solver=QSVT()).fit([[0], [1]], [1, -1])
    >>> [register.name for register in swap_test_circuit(model, [0]).cregs]
    ['result', 'flags']
    """
    fitted = unwrap_quantum_model(model)
    plan, point, output = fitted.plan, fitted.prepare_point(x), fitted.check_output_index(output)
    plan.problem.require_rows()
    block, flags = build_swap_test_prediction(plan, point, output)
    advise = make_size_advisor(
        plan, lambda plan: build_swap_test_prediction(plan, point, output)[0]
    )
    circuit = to_circuit(block, advise)
    circuit.add_register(ClassicalRegister(1, "result"), ClassicalRegister(len(flags), "flags"))
    circuit.measure([0, *flags], circuit.clbits)
    circuit.metadata = {
        "scale": float(plan.compute_swap_test_scales(point[None], output)[0]),
        "offset": float(fitted.network.offset_[output]),
    }
    return circuit


def build_swap_test_prediction(
    plan: CircuitPlan, point: Array, output: int
) -> tuple[Block, list[int]]:
    """Return the block of `swap_test_circuit`, whose result is qubit 0, and its flag qubits."""
    weights, hidden = build_weight_block(plan, output), plan.build_hidden_state(point)
    block = Block("swap test prediction", swap=1, weights=weights.width, hidden=hidden.width)
    weight_qubits, flags = (
        [block["weights"][q] for q in qubits] for qubits in get_weight_qubits(plan, weights)
    )
    block.add(weights, block["weights"]).add(hidden, block["hidden"])
    block.add(
        build_swap_test(len(weight_qubits)), 0, weight_qubits, block["hidden"][: len(weight_qubits)]
    )
    return block, flags + block["hidden"][len(weight_qubits) :]


def build_swap_test(bits: int) -> Block:
    """Write the eigenvalue of the swap of `index` and `copy` to `mix`: 0 for +1, and 1 for -1."""
    block = Block("swap test", mix=1, index=bits, copy=bits).add(H, 0)
    for pair in zip(block["index"], block["copy"], strict=True):
        block.add(CSWAP, 0, pair)
    return block.add(H, 0)

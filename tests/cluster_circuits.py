"""Running the blocks of section 3 on Aer, and outcome their registers."""

import numpy as np

from qrbf.circuits import final_state
from qrbf.circuits.blocks import Block
from qrbf.circuits.gates import H
from qrbf.circuits.instructions import to_circuit


def simulate_by_register(circuit, *names):
    """Return the final state, with one axis per named register and a last axis for the rest."""
    state = final_state(circuit).reshape([2] * circuit.num_qubits).T
    registers = {register.name: register for register in circuit.qregs}
    groups = [[circuit.find_bit(q).index for q in registers.get(name, [])][::-1] for name in names]
    named = [qubit for group in groups for qubit in group]
    others = [qubit for qubit in range(circuit.num_qubits) if qubit not in named]
    return state.transpose(named + others).reshape(*(2 ** len(group) for group in groups), -1)


def simulate_all_inputs(block, inputs, *names):
    """Simulate `block` for all values of the registers `inputs`, whose axes come first."""
    wrapper = Block("test", **{name: len(qubits) for name, qubits in block.registers.items()})
    input_qubits = [qubit for name in inputs for qubit in block[name]]
    wrapper.add_each(H, input_qubits).add(block)
    return simulate_by_register(to_circuit(wrapper), *inputs, *names) * np.sqrt(
        2 ** len(input_qubits)
    )

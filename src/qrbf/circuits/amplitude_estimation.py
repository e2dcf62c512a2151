"""Amplitude amplification and estimation (Appendix A), around any unitary preparation."""

from collections.abc import Collection, Mapping

from qrbf.circuits.blocks import Block
from qrbf.circuits.clock import build_controlled_powers
from qrbf.circuits.gates import H, Z, build_fourier_transform
from qrbf.circuits.reflection import build_sign_flip

# The good states: a value for each of some registers, or a block that flips their sign where
# its qubit `control` is 1.
GoodStates = Mapping[str, int] | Block


def build_grover_step(
    prepare: Block, good: GoodStates, inputs: Collection[str] = (), *, controlled: bool = True
) -> Block:
    """Build the Grover operator G: eigenvalues ``exp(+-2 i theta)`` at amplitude ``sin(theta)``.

    `prepare` only reads the registers `inputs`, and the others start at 0. It must restore
    `ancilla` to 0, and have no register `control` or `reading`. If not `controlled`, the result is
    -G.
    """
    block = Block("Grover step", control=int(controlled))
    for register, qubits in prepare.registers.items():
        block.allocate_register(register, len(qubits))
    initial_state = {name: 0 for name in prepare.registers if name not in {*inputs, "ancilla"}}

    def add_sign_flip(states: GoodStates) -> None:
        if isinstance(states, Block):
            block.add(states)
            return
        bits = dict.fromkeys(block["control"], 1)
        for register, value in states.items():
            bits |= {qubit: value >> position & 1 for position, qubit in enumerate(block[register])}
        block.add(build_sign_flip(tuple(bits.values())), qubits=list(bits))

    add_sign_flip(good)
    block.add(prepare.inverse)
    add_sign_flip(initial_state)
    return block.add(prepare).add_each(Z, block["control"])


def build_amplification(prepare: Block, good: Mapping[str, int], rounds: int) -> Block:
    """Build `prepare` and `rounds` Grover steps: amplitude ``+-sin((2 rounds + 1) theta)``."""
    block = Block("amplified").add(prepare)
    return block.add(build_grover_step(prepare, good, controlled=False), times=rounds)


def amplitude_estimation(
    prepare: Block, good: GoodStates, bits: int, inputs: Collection[str] = ()
) -> Block:
    """Build amplitude estimation (Appendix A) of a state preparation.

    Parameters
    ----------
    prepare : Block
        A unitary state preparation. It must restore a register ``ancilla`` to 0, and have no
        register ``control`` or ``reading``.
    good : mapping of str to int, or Block
        The good states: a value for each of some registers, or a block that flips their sign where
        its qubit ``control`` is 1.
    bits : int
        The qubit count of the outcome register.
    inputs : collection of str, default=()
        The registers that `prepare` only reads. The others start at 0.

    Returns
    -------
    Block
        It writes an outcome y to the register ``reading``, where ``sin(pi y / 2**bits)`` estimates
        the good amplitude. `compute_outcome_probabilities` gives the distribution of y.

    Examples
    --------
    >>> import numpy as np
    >>> from qrbf.circuits.amplitude_estimation import amplitude_estimation
    >>> from qrbf.circuits.loading import load
    >>> prepare = load("vector", 1, 2, lambda: np.array([0.6, 0.8]))
    >>> amplitude_estimation(prepare, good={"target": 0}, bits=4)["reading"]
    [0, 1, 2, 3]
    """
    block = Block("estimate amplitude", reading=bits).add(prepare).add_each(H, range(bits))
    step = build_grover_step(prepare, good, inputs)
    block.add(build_controlled_powers("Grover powers", step, "reading", bits))
    return block.add(build_fourier_transform(bits).inverse)


def build_estimated_rotation(name: str, estimate: Block, rotation: Block) -> Block:
    """Build estimate, rotate, uncompute, which replaces (A.2).

    Projected on a workspace of 0, it applies `rotation` averaged over the estimate's outcomes.
    """
    return Block(name).add(estimate).add(rotation).add(estimate.inverse)

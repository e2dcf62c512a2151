"""Hamiltonian simulation by small swaps with fresh copies, which are then discarded.

Each step acts where `control` is 1, and where `test`, if there is one, holds `when`.
"""

from collections.abc import Sequence

import numpy as np

from qrbf.circuits.blocks import Block
from qrbf.circuits.gates import CSWAP, CX, RCCX, RESET, H
from qrbf.circuits.multiplexer import build_function_rotation
from qrbf.circuits.swap_test import build_swap_test
from qrbf.quantum.encodings.oracle.circuit import INPUTS, EntryEstimate


def build_partial_swap(state: Block, delta: float, when: Sequence[int]) -> Block:
    """Build ``exp(i delta SWAP)`` of `index` with that of a fresh `state` (section 2.1)."""
    bits = len(state["index"])
    # Cheaper than a swap test: in the Bell basis, a pair of qubits swaps with the sign -1 on 11.
    parity = Block("swap eigenvalue", mix=1, index=bits, copy=bits)
    for index_qubit, copy_qubit in zip(parity["index"], parity["copy"], strict=True):
        parity.add(CX, index_qubit, copy_qubit).add(H, index_qubit).add(
            RCCX, index_qubit, copy_qubit, 0
        )
    rotation = Block("rotation", mix=1, control=1, test=len(when))
    rotation.add(
        build_function_rotation("z", 0, lambda: np.array(-2 * delta), [1, *when]),
        range(rotation.width),
    )
    return _build_swap_step("partial swap", state, parity, rotation, ["modes"])


def build_modified_swap(
    state: Block, estimate: EntryEstimate, delta: float, when: Sequence[int], *, dilated: bool
) -> Block:
    """Build ``exp(i delta S_H)`` (section 3.2): a swap weighted by H's entry at its two indices.

    If `dilated`, an index's top bit marks a hidden unit. Only pairs of a sample and a unit are
    rotated, and the sample's index is first moved to `index`.
    """
    bits = len(state["index"])
    rotation = Block("rotate the pair", mix=1, control=1, test=len(when), index=bits, copy=bits)
    index, copy, controls = (
        rotation["index"],
        rotation["copy"],
        rotation["control"] + rotation["test"],
    )
    sort = Block("sort the pair", index=bits, copy=bits)
    if dilated:
        for position in range(bits - 1):
            sort.add(CSWAP, bits - 1, position, bits + position)
        sort.add(CX, bits - 1, 2 * bits - 1)
        controls, when = [*controls, copy[-1]], [*when, 1]
    oracle = estimate.build_rotation("z", lambda entry: -2 * delta * entry, [1, *when])
    row, center = index[: len(oracle["row"])], copy[: len(oracle["center"])]
    rotation.add(sort).add(oracle, target=0, controls=controls, row=row, center=center)
    workspace = [name for name in estimate.block.registers if name not in INPUTS]
    rotation.add(sort.inverse)
    return _build_swap_step(
        "modified swap", state, build_swap_test(bits), rotation, ["mix", *workspace]
    )


def _build_swap_step(
    name: str, state: Block, sign: Block, rotation: Block, discarded_registers: list[str]
) -> Block:
    block = Block(name, copy=len(state["index"]))
    block.add(state, index=block["copy"]).add(sign).add(rotation).add(sign.inverse)
    return block.add_each(
        RESET, [q for register in ["copy", *discarded_registers] for q in block[register]]
    )

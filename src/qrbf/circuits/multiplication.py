"""Remark 2: multiplying a state by a matrix, through phase estimation.

The phases are those of a quantum walk built from the column loader, so the block is unitary and
needs no Hamiltonian simulation. The walk rotates by ``arccos(s)`` for each eigenvalue s of the
Hermitian dilation.
"""

import numpy as np

from qrbf.circuits.amplitude_estimation import build_estimated_rotation
from qrbf.circuits.blocks import Block
from qrbf.circuits.clock import build_controlled_powers
from qrbf.circuits.gates import CX, H, Z, build_fourier_transform
from qrbf.circuits.loading import build_amplitude_encoding, build_controlled_load, count_index_bits
from qrbf.circuits.multiplexer import build_function_rotation
from qrbf.circuits.reflection import build_sign_flip
from qrbf.linalg.rotation_tree import compute_matrix_scale, count_bits
from qrbf.utils.typing import Array


def build_multiplication(matrix: Array, bits: int) -> Block:
    """Multiply the state of `index` by an (N, M) matrix over its `compute_matrix_scale`.

    The product is on `feature` where `sign` is 1 and all else is 0.
    """
    estimate = Block("estimate the eigenvalue", reading=bits).add_each(H, range(bits))
    estimate.add(build_controlled_powers("walk", _build_walk_step(matrix), "reading", bits))
    estimate.add(build_fourier_transform(bits).inverse)
    # ry(2 a) leaves the amplitude cos(a), which is the estimated eigenvalue.
    table = build_function_rotation("y", bits, lambda: 4 * np.pi * np.arange(2**bits) / 2**bits, [])
    rotate = Block("rotate by the eigenvalue", flag=1, reading=bits).add(table, range(bits + 1))
    return build_estimated_rotation("multiply", estimate, rotate)


def _build_walk_step(matrix: Array) -> Block:
    """Build the dilation's block encoding, then the reflection about its block, under `control`.

    The dilation is indexed by column where `sign` is 0, and by feature where it is 1.
    """
    columns = matrix.shape[1]
    radius = compute_matrix_scale(matrix) / columns**0.5
    loader = build_amplitude_encoding("columns", matrix.T.shape, lambda: matrix.T / radius, 0)
    uniform = build_controlled_load(
        "superposition", max(columns, 2), lambda: np.arange(max(columns, 2)) < columns, 1, 2
    )
    preparation = Block("columns or superposition", sign=1, index=count_index_bits(columns))
    preparation.add(loader, address=preparation["index"][: count_bits(columns)]).add(
        uniform, preparation["index"], 0
    )
    block = Block("walk step", control=1).add(preparation)
    block.add(CX, 0, block["sign"]).add(preparation.inverse)
    for sign, zero_register in enumerate(("feature", "index")):
        zeros = block[zero_register] + block["rest"]
        block.add(build_sign_flip((1, sign, *[0] * len(zeros))), qubits=[0, *block["sign"], *zeros])
    return block.add(Z, 0)

"""A real vector as a binary tree of Y rotations, most significant bit first."""

import numpy as np

from qrbf.utils.typing import Array

# The largest register of an amplitude or phase estimation that float64 angles can resolve.
MAX_ESTIMATION_BITS = 44


def count_bits(length: int) -> int:
    """Return the number of qubits that index `length` values."""
    return (length - 1).bit_length()


def compute_tree_angles(vectors: Array) -> list[Array]:
    """Compute each bit's angles, shaped (vectors, values of the higher bits), lowest bit first.

    The angles depend only on a vector's direction. A zero vector gives the first basis state.
    """
    length = vectors.shape[1]
    level = np.pad(vectors + 0.0, ((0, 0), (0, 2 ** count_bits(length) - length)))
    angles = []
    while level.shape[1] > 1:
        # The lowest bit sets the signs; the others split the norm.
        angles.append(2 * np.arctan2(level[:, 1::2], level[:, ::2]))
        level = np.hypot(level[:, 1::2], level[:, ::2])
    return angles


def complete_norms(vectors: Array) -> Array:
    """Return the unit vector ``(norm, sqrt(1 - norm^2))`` for each vector of norm at most 1.

    A vector of length 1 keeps its sign.
    """
    norms = vectors[:, 0] if vectors.shape[1] == 1 else np.linalg.norm(vectors, axis=1)
    return np.column_stack([norms, np.sqrt(np.maximum(1 - norms**2, 0))])


def compute_tree_matrices(vectors: Array) -> Array:
    """Compute each vector's tree as an orthogonal matrix, whose first column is its direction."""
    size = 2 ** count_bits(vectors.shape[1])
    matrices = np.tile(np.eye(size), (len(vectors), 1, 1))
    for angles in reversed(compute_tree_angles(vectors)):
        low, high = np.moveaxis(matrices.reshape(*angles.shape, 2, -1), 2, 0)
        cos, sin = np.cos(angles / 2)[..., None], np.sin(angles / 2)[..., None]
        rotated = np.stack([cos * low - sin * high, sin * low + cos * high], axis=2)
        matrices = rotated.reshape(-1, size, size)
    return matrices


def compute_matrix_scale(matrix: Array) -> float:
    """Return a matrix's normalisation on loading: sqrt(M) times a bound on its column norms."""
    return 1.001 * float(np.linalg.norm(matrix, axis=0).max()) * matrix.shape[1] ** 0.5 or 1.0

"""Block Lanczos: a large symmetric matrix projected onto the Krylov space of a few vectors."""

import numpy as np

from qrbf.kernels.symmetric import SymmetricMatrix
from qrbf.utils.progress import report_stage
from qrbf.utils.typing import Array


class Lanczos:
    """The block Krylov space of `vectors`, extended on demand up to `max_size` dimensions.

    A function of the projected matrix approximates that function of `matrix` applied to `vectors`,
    once a polynomial of the space's degree approximates the function.

    Attributes
    ----------
    size : int
        The current dimension.
    """

    def __init__(self, matrix: SymmetricMatrix, vectors: Array, max_size: int) -> None:
        self._matrix, self._max_size, self._last_block_start, self.size = matrix, max_size, 0, 0
        self._basis = np.empty((max_size + vectors.shape[1], len(vectors)))
        self._projected = np.zeros((len(self._basis), len(self._basis)))
        self._next_block = _orthonormalize_columns(vectors, 0)
        if not self._next_block.size:
            self._next_block = np.full((len(vectors), 1), len(vectors) ** -0.5)
        self._start_coordinates = self._next_block.T @ vectors

    @property
    def is_invariant(self) -> bool:
        """Whether the space is an invariant subspace, in which every matrix function is exact."""
        return not self._next_block.size

    def extend_basis(self, fraction: float) -> bool:
        """Extend the space by `fraction` of its size, and by at least two blocks.

        Return False, with no change, if that would exceed `max_size`.
        """
        target_size = max(self.size * (1 + fraction), self.size + 2 * self._next_block.shape[1])
        if target_size > self._max_size:
            return False
        while self.size < target_size and not self.is_invariant:
            new_rows = slice(self.size, self.size + self._next_block.shape[1])
            self._basis[new_rows], self.size = self._next_block.T, new_rows.stop
            residual = self._matrix @ self._next_block
            # In exact arithmetic only the last two blocks overlap the product. The second pass,
            # a full reorthogonalisation, stops rounding errors from growing.
            for rows in slice(self._last_block_start, self.size), slice(self.size):
                overlaps = self._basis[rows] @ residual
                self._projected[rows, new_rows] += overlaps
                residual -= (overlaps.T @ self._basis[rows]).T
            self._last_block_start, self._residual = new_rows.start, residual
            self._next_block = _orthonormalize_columns(residual, 1e-13 * abs(self._projected[0, 0]))
        return True

    def extend_until_solved(self, shift: float, tolerances: Array) -> bool:
        """Extend the space until it solves ``(matrix + shift) x = vectors``, and return success.

        `tolerances` bounds the absolute residual of each row.
        """
        with report_stage("Emulating by Lanczos") as advance:
            while self.extend_basis(0.04):
                if self.is_invariant:
                    return True
                shifted = self._build_projection(self.size) + max(shift, 1e-300) * np.eye(self.size)
                padding = (0, self.size - len(self._start_coordinates)), (0, 0)
                solution = np.linalg.solve(shifted, np.pad(self._start_coordinates, padding))
                last_block = solution[-self._residual.shape[1] :]
                if (np.abs(self._residual @ last_block) <= tolerances).all():
                    return True
                advance()
        return False

    def compute_ritz_pairs(self, *, earlier: bool = False) -> tuple[Array, Array, Array]:
        """Compute the Ritz values, the Ritz vectors' coordinates in the basis, and the basis.

        If `earlier`, leave out the last tenth of the dimensions, and at least the last block.
        """
        omitted_count = max(self.size // 10, self._residual.shape[1]) if earlier else 0
        size = max(self.size - omitted_count, len(self._start_coordinates))
        values, coordinates = np.linalg.eigh(self._build_projection(size))
        return values, coordinates, self._basis[:size].T

    def _build_projection(self, size: int) -> Array:
        """Build the symmetric projection of the matrix onto the first `size` basis vectors."""
        upper = self._projected[:size, :size]
        return np.triu(upper) + np.triu(upper, 1).T


def _orthonormalize_columns(vectors: Array, tolerance: float) -> Array:
    """Return an orthonormal basis of the columns, without singular values under `tolerance`."""
    basis, singular_values, _ = np.linalg.svd(vectors, full_matrices=False)
    return basis[:, singular_values > max(tolerance, 1e-9 * singular_values[0])]

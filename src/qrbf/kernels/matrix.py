"""Lazy kernel matrices: dense conversion and products, built on the computation of one block."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from qrbf.kernels.exponential import IS_EXP_SCALAR
from qrbf.utils.memory import require_memory
from qrbf.utils.parallel import map_blocks, split_range
from qrbf.utils.typing import Array

# A vectorised exp is one pass, which is fastest on a block that fits the L2 cache. The lookup
# table takes many passes, which need larger blocks to amortise their call overhead.
BLOCK_ENTRIES = 160_000 if IS_EXP_SCALAR else 2**16

BlockWriter = Callable[[slice, Array], None]


class KernelMatrix(ABC):
    """A matrix of points by centres whose entries are computed on demand.

    Attributes
    ----------
    shape : tuple of int
        ``(n_points, n_centers)``.
    dtype : type
        The precision of its products.
    """

    shape: tuple[int, int]
    dtype: type = np.float64

    @abstractmethod
    def compute_block(self, rows: slice, columns: slice) -> Array:
        """Compute a block of the matrix.

        Parameters
        ----------
        rows, columns : slice
            The block's position.

        Returns
        -------
        ndarray
            The entries, in a new array.
        """

    def make_block_writer(self, rows: slice) -> BlockWriter:
        """Make a function that writes blocks of the given rows into existing arrays.

        Parameters
        ----------
        rows : slice
            The rows of every block.

        Returns
        -------
        callable
            ``write_block(columns, out)``, where `out` is float64 or float32, in C or Fortran order.
        """

        def write_block(columns: slice, out: Array) -> None:
            out[...] = self.compute_block(rows, columns)

        return write_block

    def fill_transposed(self, rows: slice, out: Array) -> None:
        """Write the first ``len(out)`` columns of the given rows into the rows of `out`.

        Parameters
        ----------
        rows : slice
            The rows to compute.
        out : ndarray of shape (n_columns, n_rows)
            The destination.
        """
        write_block = self.make_block_writer(rows)
        for columns in split_range(len(out), max(BLOCK_ENTRIES // out.shape[1] // 32 * 32, 64)):
            write_block(columns, out[columns].T)

    def dense(self, dtype: type = np.float64) -> Array:
        """Compute the whole matrix, or raise `TooLargeError` if it exceeds the free memory.

        Parameters
        ----------
        dtype : type, default=numpy.float64
            The precision of the result: float64 or float32.

        Returns
        -------
        ndarray of shape (n_points, n_centers)
            The entries.
        """
        point_count, center_count = self.shape
        byte_count = point_count * center_count * np.dtype(dtype).itemsize
        require_memory(byte_count, f"A kernel matrix of {point_count:,} by {center_count:,}")
        matrix: Array = np.empty(self.shape, dtype)

        def write_rows(rows: slice) -> None:
            self.make_block_writer(rows)(slice(0, center_count), matrix[rows])

        map_blocks(write_rows, split_range(point_count, max(2 * BLOCK_ENTRIES // center_count, 64)))
        return matrix

    def __matmul__(self, weights: Array) -> Array:
        """Multiply by an (n_centers, n_outputs) array, one cache-sized block at a time."""
        product = np.zeros((self.shape[0], weights.shape[1]))
        weights, width = weights.astype(self.dtype, copy=False), min(self.shape[1], 384)
        height = min(BLOCK_ENTRIES * 3 // 2 // width, 2008)

        def multiply_rows(rows: slice) -> None:
            write_block, total = self.make_block_writer(rows), product[rows]
            buffer: Array = np.empty((width, len(total)), self.dtype)
            for columns in split_range(self.shape[1], width):
                block = buffer[: columns.stop - columns.start].T
                write_block(columns, block)
                total += block @ weights[columns]

        map_blocks(multiply_rows, split_range(self.shape[0], height))
        return product


class StripKernelMatrix(KernelMatrix):
    """A kernel matrix that preprocesses a range of rows once for all blocks of those rows."""

    @abstractmethod
    def make_block_writer(self, rows: slice) -> BlockWriter:
        """Preprocess `rows`, and return the function of `KernelMatrix.make_block_writer`."""

    def compute_block(self, rows: slice, columns: slice) -> Array:
        out = np.empty((len(range(self.shape[0])[rows]), len(range(self.shape[1])[columns])))
        self.make_block_writer(rows)(columns, out)
        return out

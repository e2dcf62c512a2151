"""Type II's least-squares problem, equation (1.1), reduced blockwise to a size independent of M.

Both reductions apply to the augmented design matrix, or table, ``sqrt(U) [A | 1 | r]``: the hidden
layer, the bias unit if there is one, and the targets. The reductions of disjoint sets of rows
combine into that of their union: Gram matrices by addition, and QR factors by `_merge_factors`.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from qrbf.data.partitions import PartitionedData
from qrbf.data.training_set import TrainingSet
from qrbf.kernels.matrix import KernelMatrix
from qrbf.utils.memory import require_memory
from qrbf.utils.parallel import fold_blocks, limit_blas_threads, split_range
from qrbf.utils.progress import report_stage
from qrbf.utils.typing import Array

# Not a power of two, which would map every column to the same cache sets.
BLOCK_ROW_COUNT = 2008


@dataclass(frozen=True, eq=False)
class Design:
    """A hidden layer (M, K), with targets (M, outputs) and sample weights (M,) in memory."""

    kernel: KernelMatrix
    targets: Array
    sample_weight: Array
    has_bias: bool

    @property
    def unit_count(self) -> int:
        """The number of weights per output. The bias is the last."""
        return self.kernel.shape[1] + self.has_bias

    def build_table(self, rows: slice) -> Array:
        """Build the given rows of ``sqrt(U) [A | 1 | r]``, in Fortran order."""
        targets, sample_weight = self.targets[rows], self.sample_weight[rows]
        columns = np.empty((self.unit_count + targets.shape[1], len(targets)))
        self.kernel.fill_transposed(rows, columns[: self.kernel.shape[1]])
        columns[self.kernel.shape[1] : self.unit_count] = 1
        columns[self.unit_count :] = targets.T
        if (sample_weight != 1).any():
            columns *= np.sqrt(sample_weight)
        return columns.T

    def normal_equations(self) -> tuple[Array, Array]:
        """Compute ``A^T U A`` (units, units) and ``A^T U r`` (units, outputs), without alpha."""
        gram = self._reduce_blocks(lambda table: table.T @ table, np.add, self.unit_count)
        return _split_columns(gram, self.unit_count)

    def compute_qr_factor(self) -> tuple[Array, Array]:
        """Compute R (units, units) and ``Q^T sqrt(U) r`` (units, outputs): ``sqrt(U) A = Q R``."""
        factor = self._reduce_blocks(_compute_factor, _merge_factors, 8 * self.unit_count)
        return _split_columns(factor, self.unit_count)

    def compute_gradient(self, weights: Array) -> Array:
        """Compute ``A^T U (r - A w)`` from the rows, without the normal equations' rounding."""

        def compute_block_gradient(table: Array) -> Array:
            hidden = table[:, : self.unit_count]
            return np.dot(hidden.T, table[:, self.unit_count :] - hidden @ weights)

        return self._reduce_blocks(compute_block_gradient, np.add, 0)

    def _reduce_blocks(
        self, function: Callable[[Array], Array], combine: Callable[..., Array], min_height: int
    ) -> Array:
        """Apply `function` to each block of rows of the table, and `combine` the results."""
        blocks = split_range(len(self.targets), max(BLOCK_ROW_COUNT, min_height + 8))
        width = self.unit_count + self.targets.shape[1]
        with (
            limit_blas_threads() as thread_count,
            report_stage("Passing over the rows", len(blocks)) as advance,
        ):
            byte_count = 8 * width * (blocks[0].stop + 3 * width) * min(thread_count, len(blocks))
            require_memory(byte_count, f"A network of {self.kernel.shape[1]:,} centres")

            def process_block(rows: slice) -> Array:
                result = function(self.build_table(rows))
                advance()
                return result

            return fold_blocks(process_block, blocks, combine)


@dataclass(frozen=True, eq=False)
class PartitionedDesign:
    """The reductions of `Design` over partitioned rows. `iter_designs` covers one batch's rows."""

    partitions: PartitionedData[TrainingSet]
    iter_designs: Callable[[TrainingSet], Iterable[Design]]
    unit_count: int
    row_count: int

    def normal_equations(self) -> tuple[Array, Array]:
        gram = self._reduce_designs(lambda design: np.hstack(design.normal_equations()), np.add)
        return _split_columns(gram, self.unit_count)

    def compute_qr_factor(self) -> tuple[Array, Array]:
        factor = self._reduce_designs(
            lambda design: np.hstack(design.compute_qr_factor()), _merge_factors
        )
        return _split_columns(factor, self.unit_count)

    def compute_gradient(self, weights: Array) -> Array:
        return self._reduce_designs(lambda design: design.compute_gradient(weights), np.add)

    def _reduce_designs(
        self, function: Callable[[Design], Array], combine: Callable[..., Array]
    ) -> Array:
        iter_designs = self.iter_designs  # A closure sent to workers must not capture the data.
        return self.partitions.fold(
            lambda batch: reduce(combine, map(function, iter_designs(batch))), combine
        )


def _split_columns(reduction: Array, unit_count: int) -> tuple[Array, Array]:
    """Split the hidden units' rows of a reduction into the units' and the targets' columns."""
    return reduction[:unit_count, :unit_count], reduction[:unit_count, unit_count:]


def _compute_factor(table: Array) -> Array:
    """Compute the square R of ``table = Q R``. Unlike SciPy's QR, NumPy's releases the GIL."""
    triangle = np.linalg.qr(table, mode="r")
    return np.pad(triangle, ((0, table.shape[1] - len(triangle)), (0, 0)))


def _merge_factors(first: Array, second: Array) -> Array:
    """Compute the triangular factor of two sets of rows from the factor of each."""
    return _compute_factor(np.vstack([first, second]))

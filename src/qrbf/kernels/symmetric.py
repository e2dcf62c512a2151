"""A symmetric kernel matrix for repeated products, cached within a memory budget."""

import math
from copy import copy
from functools import partial

import numpy as np

from qrbf.kernels.matrix import BLOCK_ENTRIES, KernelMatrix
from qrbf.utils.memory import require_memory
from qrbf.utils.parallel import fold_blocks, map_blocks, split_range
from qrbf.utils.typing import Array


class SymmetricMatrix:
    """``diag(scale) @ kernel @ diag(scale)``, represented by its upper triangle.

    Up to `budget` bytes of the triangle are stored, and each product recomputes the rest. `wide`
    panels take longer to fill and to factorise, but BLAS multiplies them faster.

    Attributes
    ----------
    spans : list of slice
        The columns of each panel.
    panels : list of array
        ``kernel[: span.stop, span]``, unscaled, for the leading spans that fit the budget.
    """

    def __init__(
        self,
        kernel: KernelMatrix,
        scale: Array | None = None,
        dtype: type = np.float64,
        budget: float = math.inf,
        *,
        wide: bool = False,
    ) -> None:
        self._kernel, self.size = kernel, kernel.shape[0]
        self.dtype: np.dtype = np.dtype(dtype)
        self.scale = None if scale is None else scale[:, None]
        width = 128 if self.size <= 3000 and budget else 256 if self.size <= 10_000 else 512
        if wide and self.size > 1500 and self.dtype.itemsize * self.size**2 <= budget:
            width = 1024 if self.size > 3000 else 256
        self.spans = split_range(self.size, width)
        offsets = np.cumsum([0, *(span.stop * (span.stop - span.start) for span in self.spans)])
        stored_count = int(np.count_nonzero(offsets[1:] * self.dtype.itemsize <= budget))
        byte_count = offsets[stored_count] * self.dtype.itemsize
        require_memory(byte_count, f"A type I network of {self.size:,} rows")
        # A single allocation gets huge pages, which makes the first access much faster.
        buffer: Array = np.empty(offsets[stored_count], dtype)
        self.panels = [
            buffer[offsets[index] : offsets[index + 1]].reshape(self.spans[index].stop, -1)
            for index in range(stored_count)
        ]
        map_blocks(
            lambda index: kernel.fill_transposed(self.spans[index], self.panels[index]),
            range(stored_count)[::-1],  # Largest first, to balance the threads' load.
        )

    @property
    def is_fully_stored(self) -> bool:
        """Whether the whole triangle is stored."""
        return len(self.panels) == len(self.spans)

    def convert_to_float32(self) -> "SymmetricMatrix":
        """Return a copy in float32."""
        require_memory(2 * self.size**2, f"A type I network of {self.size:,} rows")
        result = copy(self)
        result.dtype = np.dtype(np.float32)
        # Adding and subtracting a small number flushes subnormal entries to 0.
        result.panels = map_blocks(lambda panel: panel.astype("f") + 1e-10 - 1e-10, self.panels)
        return result

    def __matmul__(self, vectors: Array) -> Array:
        """Multiply by an (M, columns) array."""
        scaled = vectors if self.scale is None else self.scale * vectors
        multiply = partial(self._multiply_panel, np.ascontiguousarray(scaled, self.dtype))
        indices = range(len(self.spans))[::-1]
        product = fold_blocks(multiply, indices, np.add).astype(np.float64, copy=False)
        return product if self.scale is None else self.scale * product

    def _multiply_panel(self, vectors: Array, index: int) -> Array:
        """Return the contribution of panel `index` and of its transpose to the product."""
        span, column_count, product = self.spans[index], vectors.shape[1], np.zeros_like(vectors)
        width, is_stored = span.stop - span.start, index < len(self.panels)
        if is_stored:
            # BLAS does up to about a million multiplications without first copying its operands.
            height = (min(2**19, 900_000 // column_count) if column_count <= 24 else 2**19) // width
        else:
            height = min(max(BLOCK_ENTRIES * 3 // 2 // width, width), span.stop)
            write_block = self._kernel.make_block_writer(span)
            buffer = np.empty((height, width), self.dtype)
        for rows in [*split_range(span.start, height), span]:
            block = self.panels[index][rows] if is_stored else buffer[: rows.stop - rows.start]
            if not is_stored:
                write_block(rows, block.T)
            # Each block is used for both triangles while it is in the cache. Unlike @, np.dot
            # releases the GIL even where its result is small.
            product[rows] += np.dot(block, vectors[span])
            if rows is not span:
                product[span] += np.dot(block.T, vectors[rows])
        return product

"""Nearest-neighbour search."""

from functools import partial

import numpy as np
from scipy.spatial import KDTree

from qrbf.utils.parallel import map_blocks, split_range
from qrbf.utils.typing import Array, IndexArray

# With more features, or against float32, a k-d tree prunes too little to beat a matrix product.
_MAX_TREE_FEATURES = 6
_BLOCK_BYTES, _TREE_BLOCK_ROW_COUNT = 2**21, 2048
# Coordinates are clipped to this, so that squared distances do not overflow.
_MAX_OFFSET = 1e150


def find_nearest_neighbors(
    queries: Array, points: Array, count: int, dtype: type = np.float64
) -> tuple[Array, IndexArray]:
    """Return the distances and indices of each query's `count` nearest points, nearest first.

    Both have shape (queries, count). Distances under about 1e-8 times the data's diameter may be
    out of order, or 3e-4 times with a `dtype` of float32. The result does not depend on the
    number of threads.
    """
    origin = np.median(points[:: len(points) // 32 + 1], axis=0)
    points = (points - origin).clip(-_MAX_OFFSET, _MAX_OFFSET)
    if points.shape[1] <= _MAX_TREE_FEATURES and dtype == np.float64:
        search = partial(KDTree(points, balanced_tree=False).query, k=range(1, count + 1))
        block_size = _TREE_BLOCK_ROW_COUNT
    else:
        factors: Array = np.vstack([-2 * points.T, np.einsum("ij,ij->i", points, points)]).astype(
            dtype
        )
        search = partial(_search_exhaustively, factors, count)
        block_size = max(32, _BLOCK_BYTES // factors.itemsize // max(points.shape))

    def search_block(rows: slice) -> tuple[Array, IndexArray]:
        return search((queries[rows] - origin).clip(-_MAX_OFFSET, _MAX_OFFSET))

    blocks = map_blocks(search_block, split_range(len(queries), block_size))
    distances, indices = map(np.vstack, zip(*blocks, strict=True))
    return distances, indices


def _search_exhaustively(factors: Array, count: int, queries: Array) -> tuple[Array, IndexArray]:
    """Rank all points by ``|p|^2 - 2 q.p``. The columns of `factors` are ``(-2 p, |p|^2)``."""
    scores = np.hstack([queries, np.ones((len(queries), 1))], dtype=factors.dtype) @ factors
    if count == 1:  # Several times faster than a partition.
        indices = scores.argmin(axis=1, keepdims=True)
    else:
        indices = np.argpartition(scores, count - 1, axis=1)[:, :count]
        indices = np.take_along_axis(indices, np.take_along_axis(scores, indices, 1).argsort(), 1)
    query_norms = np.einsum("ij,ij->i", queries, queries)[:, None]
    return np.sqrt(np.maximum(np.take_along_axis(scores, indices, 1) + query_norms, 0)), indices

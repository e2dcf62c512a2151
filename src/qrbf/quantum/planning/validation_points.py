"""The points at which a plan is checked: samples, and points midway between neighbours."""

import numpy as np
from scipy.spatial.distance import cdist

from qrbf.data.partitions import PartitionedData
from qrbf.data.training_set import TrainingSet
from qrbf.linalg.neighbors import find_nearest_neighbors
from qrbf.utils.typing import Array, IndexArray

_NEIGHBOUR_COUNT, _MAX_SMALL_POOL = 2, 32


def append_midpoints(anchors: Array, pool: Array) -> Array:
    """Return `anchors`, and midpoints to their two nearest `pool` points and to the next anchor.

    "Next" is in order of the first feature, which on a line is the neighbour across any gap.
    """
    # Sorting makes ties between neighbours independent of the input order.
    is_own_pool, anchors = pool is anchors, sort_rows(anchors)
    pool = anchors if is_own_pool else pool
    nearest = find_nearest_neighbors(anchors, pool, min(_NEIGHBOUR_COUNT + 1, len(pool)))[1][:, 1:]
    first, second = np.repeat(np.arange(len(anchors)), nearest.shape[1]), nearest.ravel()
    if is_own_pool:
        pairs = np.unique(np.minimum(first, second) * len(pool) + np.maximum(first, second))
        first, second = np.divmod(pairs, len(pool))
    starts, ends = np.vstack([anchors[first], anchors[:-1]]), np.vstack([pool[second], anchors[1:]])
    # On a small symmetric data set such as XOR, a very coarse plan can be exact at all midpoints.
    fractions = (0.5, 0.2, 0.8) if len(pool) <= _MAX_SMALL_POOL else (0.5,)
    return np.vstack([anchors, *(starts + fraction * (ends - starts) for fraction in fractions)])


def sort_rows(points: Array) -> Array:
    """Return `points` in lexicographic order."""
    return points[np.lexsort(points.T[::-1])]


def compute_nearest_midpoints(points: Array) -> Array:
    """Return the midpoint between each point and its nearest neighbour."""
    return (points + points[find_nearest_neighbors(points, points, 2)[1][:, 1]]) / 2


def select_validation_rows(samples: Array, count: int) -> IndexArray:
    """Select up to `count` row indices, alternating between random and outermost samples.

    The truncation error is largest at the outermost samples.
    """
    norms = cdist(samples, [samples[:: len(samples) // 1024 + 1].mean(axis=0)], "sqeuclidean")[:, 0]
    count = min(count, len(samples))
    ranked = np.argpartition(-norms, count // 2)
    outer, inner = ranked[: count // 2], np.sort(ranked[count // 2 :])
    rows = np.empty(count, np.intp)
    rows[1::2] = outer[np.argsort(-norms[outer])]
    rows[::2] = np.random.default_rng(0).choice(inner, count - len(outer), replace=False)
    return rows


def find_outermost_samples(parts: PartitionedData[TrainingSet], origin: Array, count: int) -> Array:
    """Return the first sample at each of the `count` largest distances from `origin`."""

    def select_outermost(samples: Array) -> Array:
        norms = cdist(samples, [origin], "sqeuclidean")[:, 0]
        levels = np.sort(norms)
        min_norm = levels[np.append(levels[1:] > levels[:-1], True)][-count:][0]
        far = np.flatnonzero(norms >= min_norm)
        return samples[far[np.unique(norms[far], return_index=True)[1]]]

    return parts.fold(
        lambda rows: select_outermost(rows.samples),
        lambda *selections: select_outermost(np.vstack(selections)),
    )

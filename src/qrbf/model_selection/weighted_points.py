"""Weighted points and the steps of k-means on them: labels, means and inertia."""

from functools import cached_property

import numpy as np
from scipy.sparse import csc_array

from qrbf.linalg.neighbors import find_nearest_neighbors
from qrbf.utils.parallel import split_range
from qrbf.utils.typing import Array, IndexArray

_CACHED_ENTRIES = 2**15


class WeightedPoints:
    """Distinct points with positive weights.

    Sums are taken relative to `origin`, by default the weighted mean, to limit rounding errors.
    """

    def __init__(self, points: Array, weights: Array, origin: Array | None = None) -> None:
        self.points, self.weights = points, weights
        if origin is None:
            origin = points[0] + weights @ (points - points[0]) / weights.sum()
        self.origin, self.centered = origin, points - origin
        self.squared_norms = np.einsum("ij,ij->i", self.centered, self.centered)

    @cached_property
    def total_inertia(self) -> float:
        """The weighted sum of the squared distances from `origin`."""
        return float(self.weights @ self.squared_norms)

    @cached_property
    def radius(self) -> float:
        """The radius of a ball about `origin` that holds all points, with a rounding margin."""
        return 1.001 * float(self.squared_norms.max()) ** 0.5 or 1.0

    def compute_squared_distances(self, centers: Array, labels: IndexArray) -> Array:
        """Return each point's squared distance from the centre that its label indexes."""
        offsets = centers.take(labels, axis=0)
        offsets -= self.points
        return np.einsum("ij,ij->i", offsets, offsets)

    def compute_inertia(self, centers: Array, labels: IndexArray | None = None) -> float:
        """Compute equation (3.1). The default `labels` are those of the nearest centres."""
        labels = find_nearest_centers(self.points, centers) if labels is None else labels
        return float(self.weights @ self.compute_squared_distances(centers, labels))

    def compute_means(self, labels: IndexArray, cluster_count: int) -> Array:
        """Compute the clusters' means. Empty clusters get the points farthest from their means."""
        cluster_weights = np.bincount(labels, self.weights, cluster_count)
        membership = csc_array(
            (self.weights, labels, np.arange(len(labels) + 1)), (cluster_count, len(labels))
        )
        means = (
            self.origin
            + membership
            @ self.centered
            / np.where(cluster_weights > 0, cluster_weights, 1)[:, None]
        )
        if len(empty := np.flatnonzero(cluster_weights == 0)):
            farthest = np.argsort(-self.compute_squared_distances(means, labels))
            means[empty] = self.points[farthest[: len(empty)]]
        return means


def find_nearest_centers(points: Array, centers: Array) -> IndexArray:
    """Return the index of each point's nearest centre: equation (3.2)."""
    return find_nearest_neighbors(points, centers, 1)[1][:, 0]


def split_rows_by_cache(points: np.ndarray, centers: Array) -> list[slice]:
    """Split `points` into slices whose distances to all `centers` fit in the CPU cache."""
    return split_range(len(points), max(_CACHED_ENTRIES // len(centers), 32))

"""k-means centres of a type II network, computed on a subsample.

Up to 64 centres come from scikit-learn's `KMeans`, which is deterministic only on one thread.
For more centres it would take as long as the fit, mostly in k-means++, so batched seeding and
Lloyd's iterations run here, in blocks on all threads.
"""

import warnings
from contextlib import AbstractContextManager
from functools import cache

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController

from qrbf.data.training_set import TrainingSet, sample_rows
from qrbf.linalg.neighbors import find_nearest_neighbors
from qrbf.model_selection.weighted_points import WeightedPoints
from qrbf.utils.parallel import map_blocks, split_range
from qrbf.utils.typing import Array, IndexArray

# The subsample has this many rows for each centre, and at least the minimum.
ROWS_PER_CENTER, _MIN_ROW_COUNT = 16, 4096
# Above this, the subsample is doubled: the noise in a small cluster's mean adds up over features.
_MAX_SMALL_FEATURE_COUNT = 100
# The last iterations barely improve a network, so their number follows from an operation budget.
_OPERATION_BUDGET, _MIN_ITERATION_COUNT, _MAX_ITERATION_COUNT = 10**8, 4, 300
_MAX_SKLEARN_CENTER_COUNT = 64
_COMPONENT_COUNT, _MIN_OPERATIONS_TO_PROJECT = 64, 2 * 10**8
_CANDIDATES_PER_SEED = 4
_MIN_SQUARED_DISTANCE = 1e-200


@cache
def _get_openmp_controller() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


def limit_openmp_threads() -> AbstractContextManager[object]:
    """Limit OpenMP to one thread, on which scikit-learn's clusterers are deterministic."""
    return _get_openmp_controller().limit(limits=1)


def compute_kmeans_centers(
    rows: TrainingSet, center_count: int, random_state: np.random.RandomState
) -> Array:
    """Minimise equation (3.1) on a subsample. With at most `center_count` rows, return those."""
    if center_count >= rows.row_count:
        if center_count > rows.row_count:
            message = (
                f"X has only {rows.row_count:,} distinct rows, so they are the centres. "
                f"Set centers below {center_count:,}."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return rows.samples.copy()
    seed = random_state.randint(2**31 - 1)
    generator = np.random.default_rng(seed)
    data = _draw_points(rows, center_count, generator)
    affordable_count = _OPERATION_BUDGET // (data.points.size * center_count)
    max_iter = int(np.clip(affordable_count, _MIN_ITERATION_COUNT, _MAX_ITERATION_COUNT))
    if center_count <= _MAX_SKLEARN_CENTER_COUNT:
        from sklearn.cluster import KMeans  # Slow to import.

        model = KMeans(center_count, n_init=1, max_iter=max_iter, random_state=seed)
        with limit_openmp_threads():
            model.fit(data.centered, sample_weight=data.weights)
        return model.cluster_centers_ + data.origin
    if (projected := _project_points(data, center_count)) is not None:
        centers, labels = _run_lloyd(projected, center_count, max_iter, generator)
        # The discarded directions matter only if their inertia far exceeds that within clusters.
        discarded_inertia = data.total_inertia - projected.total_inertia
        if discarded_inertia < 3 * projected.compute_inertia(centers, labels):
            return data.compute_means(labels, center_count)
    return _run_lloyd(data, center_count, max_iter, generator)[0]


def _draw_points(
    rows: TrainingSet, center_count: int, generator: np.random.Generator
) -> WeightedPoints:
    factor = 2 if rows.feature_count > _MAX_SMALL_FEATURE_COUNT else 1
    row_count = max(_MIN_ROW_COUNT, factor * ROWS_PER_CENTER * center_count)
    subsample, weights = sample_rows(rows, row_count, generator)
    # Unlike the mean, a median origin keeps distances accurate in the presence of outliers.
    origin = np.median(subsample.samples[:: len(weights) // 64 + 1], axis=0)
    return WeightedPoints(subsample.samples, weights, origin)


def _project_points(data: WeightedPoints, center_count: int) -> WeightedPoints | None:
    """Project high-dimensional points onto principal components, found by subspace iteration.

    Return None for a small problem, or if the components hold under two thirds of the inertia.
    """
    row_count, feature_count = data.points.shape
    is_small = data.points.size * center_count < _MIN_OPERATIONS_TO_PROJECT
    if is_small or feature_count < 4 * _COMPONENT_COUNT:
        return None
    subset = data.centered[:: row_count // (16 * _COMPONENT_COUNT) + 1]
    subset = (subset / (abs(subset).max() or 1)).astype(np.float32)
    shape = len(subset), _COMPONENT_COUNT
    scores: Array = np.random.default_rng(0).standard_normal(shape, np.float32)
    for _ in range(2):
        basis = np.linalg.qr((subset.T @ scores).astype(float))[0]
        scores = subset @ basis.astype(np.float32)
    if 3 * np.vdot(scores, scores) < 2 * np.vdot(subset, subset):
        return None
    blocks = map_blocks(lambda rows: data.centered[rows] @ basis, split_range(row_count, 504))
    return WeightedPoints(np.vstack(blocks), data.weights, np.zeros(_COMPONENT_COUNT))


def _run_lloyd(
    data: WeightedPoints, center_count: int, max_iter: int, generator: np.random.Generator
) -> tuple[Array, IndexArray]:
    """Run Lloyd's algorithm; return the centres, and the labels whose means they are."""
    # Float32 halves the time, and suffices while its rounding is far below the centres' spacing.
    subset = data.points[:: len(data.points) // center_count]
    spacing = float(np.median(find_nearest_neighbors(subset[:256], subset, 2)[0][:, 1]))
    dtype = np.float32 if 1e-15 < data.radius < min(300 * spacing, 1e15) else np.float64
    centers, previous_labels = _seed_centers(data, center_count, generator, dtype), None
    for _ in range(max_iter):
        labels = find_nearest_neighbors(data.points, centers, 1, dtype)[1][:, 0]
        if previous_labels is not None and (labels == previous_labels).all():
            break
        centers, previous_labels = data.compute_means(labels, center_count), labels
    return centers, labels


def _seed_centers(
    data: WeightedPoints, center_count: int, generator: np.random.Generator, dtype: type
) -> Array:
    """Run k-means++ in batches, so that one pass over the points serves many seeds.

    A point's priority is its weight times its squared distance from the seeds so far, over an
    exponential variate. Taking the largest priority samples in proportion to that product.
    """
    weights, is_seed = data.weights, np.zeros(len(data.points), bool)
    squared_distances = np.full(len(weights), 4 * data.squared_norms.max())  # An upper bound.
    for batch in np.array_split(np.arange(center_count), max(16, center_count // 64)):
        sampling_keys = weights / weights.max() / generator.exponential(size=len(weights))
        priorities = sampling_keys * np.maximum(squared_distances, _MIN_SQUARED_DISTANCE)
        priorities[is_seed] = -1
        candidate_count = min(_CANDIDATES_PER_SEED * len(batch), int((~is_seed).sum()))
        rows = np.argpartition(priorities, -candidate_count)[-candidate_count:]
        candidates = data.centered[rows], priorities[rows], sampling_keys[rows]
        seeds = rows[_select_seeds(*candidates, len(batch))]
        is_seed[seeds] = True
        distances = find_nearest_neighbors(data.points, data.points[seeds], 1, dtype)[0][:, 0]
        squared_distances = np.minimum(squared_distances, distances**2)
    return data.points[is_seed]


def _select_seeds(
    candidates: Array, priorities: Array, sampling_keys: Array, seed_count: int
) -> list[int]:
    """Select candidates sequentially, each lowering the priorities of its neighbours.

    If they were selected at once, several could share one distant cluster and leave another empty.
    """
    gram = candidates @ candidates.T
    squared_distances = gram.diagonal()[:, None] + gram.diagonal() - 2 * gram
    max_priorities = sampling_keys * np.maximum(squared_distances, _MIN_SQUARED_DISTANCE)
    np.fill_diagonal(max_priorities, -1)
    indices: list[int] = []
    for _ in range(seed_count):
        indices.append(int(priorities.argmax()))
        priorities = np.minimum(priorities, max_priorities[indices[-1]])
    return indices

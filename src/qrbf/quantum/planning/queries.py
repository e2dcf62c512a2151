"""Synthetic queries: validation points that stand in for rows that the fit has not seen.

The encoded system is solved on the samples, which cancels much of the encoding's error there. It
does not cancel between clusters or outside the samples' range, so those regions need points too.
"""

import numpy as np

from qrbf.linalg.neighbors import find_nearest_neighbors
from qrbf.quantum.planning.validation_points import sort_rows
from qrbf.utils.typing import Array

_TYPICAL_COUNT, _NEIGHBOUR_COUNT = 512, 6
# A query's cost is linear in its features, so tail queries times features is bounded.
_TAIL_COUNT_RANGE, _MAX_TAIL_ENTRIES = (128, 1024), 2**16
# Tail queries extend to about the largest of this many rows from Student's t with 3 degrees of
# freedom, whose maximum grows as the cube root of the row count.
_TAIL_ROW_COUNT, _MIN_TAIL_SCALE = 1e5, 1.5
# They extend at most this many sigma past the samples, where a hidden unit is down to 1 %.
KERNEL_RADIUS = 3.0


def draw_typical_queries(samples: Array) -> Array:
    """Draw points with about the distribution of `samples`, independently of their order.

    Half are samples displaced by a difference of two neighbours. Half have the samples' mean and
    covariance, widened by about three standard errors of their standard deviation.
    """
    samples, generator, count = sort_rows(samples), np.random.default_rng(0), _TYPICAL_COUNT // 2
    row_count, feature_count = samples.shape
    starts = samples[np.resize(generator.permutation(row_count), count)]
    _, neighbours = find_nearest_neighbors(starts, samples, min(_NEIGHBOUR_COUNT + 1, row_count))
    ranks = generator.integers(neighbours.shape[1], size=(2, count))
    first, second = samples[neighbours[np.arange(count), ranks]]
    displaced = starts + generator.random((count, 1)) / feature_count**0.5 * (first - second)
    mean = samples.mean(axis=0)
    mixtures = _draw_mixtures(samples - mean, count, generator)
    return np.vstack([displaced, mean + (1 + 2 / row_count**0.5) * mixtures])


def draw_tail_queries(samples: Array, row_count: int, sigma: float) -> Array:
    """Draw points where an outlier could lie, independently of the order of `samples`.

    `samples` must include the outermost of all `row_count` rows. A third of the points each are
    scaled rows, rows with one outlying feature, and points around the outermost rows.
    """
    samples, generator = sort_rows(samples), np.random.default_rng(1)
    count = int(np.clip(_MAX_TAIL_ENTRIES // samples.shape[1], *_TAIL_COUNT_RANGE)) // 3
    max_scale = max((_TAIL_ROW_COUNT / row_count) ** (1 / 3), _MIN_TAIL_SCALE)
    mean = samples.mean(axis=0)
    centered = samples - mean
    radius, extents = np.linalg.norm(centered, axis=1).max(), np.abs(centered).max(axis=0)

    def compute_margin(extent: Array) -> Array:
        return np.minimum((max_scale - 1) * extent, KERNEL_RADIUS * sigma)

    groups = (
        _draw_scaled_rows(centered, radius + compute_margin(radius), count, generator),
        _draw_outlying_features(centered, extents + compute_margin(extents), count, generator),
        _draw_around_outermost(centered, float(compute_margin(radius)), count, generator),
    )
    return mean + np.vstack(groups)


def compute_tail_factor(row_count: int) -> float:
    """Return the multiple of ``epsilon`` by which a tail query may deviate.

    The share of new rows that lie beyond the samples falls as ``1 / row_count``.
    """
    return float(np.interp(np.log(row_count), np.log([40, 2000]), [1, 1.6]))


def _draw_mixtures(centered: Array, count: int, generator: np.random.Generator) -> Array:
    """Draw ``cos(t) a + sin(t) b`` for random rows a and b, which preserves the covariance."""
    first, second = centered[generator.integers(len(centered), size=(2, count))]
    angles = generator.uniform(0, np.pi / 2, (count, 1))
    return np.cos(angles) * first + np.sin(angles) * second


def _draw_scaled_rows(
    centered: Array, max_norm: float, count: int, generator: np.random.Generator
) -> Array:
    """Draw mixtures of rows, each scaled to a norm between its own and `max_norm`."""
    mixtures = _draw_mixtures(centered, count, generator)
    fractions = generator.random((count, 1)) ** 1.5
    return (1 - fractions) * mixtures + fractions * max_norm * _normalize_rows(mixtures)


def _draw_outlying_features(
    centered: Array, limits: Array, count: int, generator: np.random.Generator
) -> Array:
    """Draw rows with one feature replaced by a uniform value in ``[-limit, limit]``."""
    points = centered[generator.integers(len(centered), size=count)]
    features = np.resize(generator.permutation(len(limits)), count)
    points[np.arange(count), features] = limits[features] * generator.uniform(-1, 1, count)
    return points


def _draw_around_outermost(
    centered: Array, max_distance: float, count: int, generator: np.random.Generator
) -> Array:
    """Draw points within `max_distance` of rows whose rank by norm is log-uniform."""
    # Rounded, so that rounding errors do not order the rows of a symmetric table.
    norms = np.linalg.norm(centered, axis=1)
    order = np.argsort(-(norms / (norms.max() or 1)).round(6), kind="stable")
    starts = centered[order[(len(centered) ** generator.random(count)).astype(int) - 1]]
    directions = _normalize_rows(generator.normal(size=starts.shape) * centered.std(axis=0))
    return starts + max_distance * generator.random((count, 1)) * directions


def _normalize_rows(points: Array) -> Array:
    return points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-300)

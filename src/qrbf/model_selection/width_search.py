"""A one-dimensional search for the kernel width, on a grid of half octaves."""

import math
from collections.abc import Callable, Iterable

import numpy as np
from scipy.spatial.distance import pdist, squareform

from qrbf.data.training_set import TrainingSet, sample_rows
from qrbf.utils.parallel import map_blocks
from qrbf.utils.typing import Array

# From sigma to the cross-validation error at each alpha.
ErrorFunction = Callable[[float], Array]

# A step is half an octave; step 0 is the median distance between rows.
_MAX_STEP, _MIN_STEP = 8, -40
_DISTANCE_ROW_COUNT = 200


class WidthSearch:
    """The cross-validation errors of the widths that have been evaluated."""

    def __init__(self, compute_errors: ErrorFunction, median_distance: float) -> None:
        self._compute_errors, self._median_distance = compute_errors, median_distance
        self._errors: dict[int, Array] = {}

    def estimate_minimum(self, steps: Iterable[int]) -> tuple[float, float]:
        """Evaluate `steps`, an octave apart; return a fitted parabola's vertex and curvature."""
        best = self._evaluate_steps(steps)
        left, right = self._get_log_ratio(best, best - 2), self._get_log_ratio(best, best + 2)
        if not 1e-6 < left + right < math.inf:
            return best - 1, 0.0
        return best + (left - right) / (left + right), (left + right) / 4

    def search_locally(self, steps: list[int], curvature: float) -> dict[float, Array]:
        """Descend from `steps` and the evaluated widths, and return the errors by width.

        The search ends where both neighbours have larger errors. If one neighbour's log error is
        larger by less than `curvature`, the other's must be larger too, and is not evaluated.
        """
        while True:
            best = self._evaluate_steps(steps)
            sides = [
                side
                for side in (1, -1)
                if self._is_new(best + side)
                and not self._get_log_ratio(best, best - side) < curvature
            ]
            if not sides:
                return {self._get_width(step): errors for step, errors in self._errors.items()}
            steps = [best + sides[0], best + (sides[1] if len(sides) > 1 else 2 * sides[0])]

    def _get_width(self, step: int) -> float:
        return self._median_distance * 2 ** (step / 2)

    def _is_new(self, step: int) -> bool:
        return step not in self._errors and _MIN_STEP <= step <= _MAX_STEP

    def _evaluate_steps(self, steps: Iterable[int]) -> int:
        """Evaluate the new ones of `steps`, and return the best step so far."""
        new_steps = [step for step in steps if self._is_new(step)]
        results = map_blocks(lambda step: self._compute_errors(self._get_width(step)), new_steps)
        self._errors.update(zip(new_steps, results, strict=True))
        threshold = min(errors.min() for errors in self._errors.values()) * (1 + 1e-9)
        return next(step for step, errors in self._errors.items() if errors.min() <= threshold)

    def _get_log_ratio(self, start: int, end: int) -> float:
        """Return log(error at `end` / error at `start`); infinity if `end` is not evaluated."""
        if end not in self._errors:
            return math.inf
        before, after = (max(float(self._errors[step].min()), 1e-300) for step in (start, end))
        return math.log(after) - math.log(before)


def compute_scan_steps(rows: TrainingSet) -> tuple[float, list[int]]:
    """Return the median distance between rows, and octaves from above it to neighbours' spacing."""
    subsample = sample_rows(rows, _DISTANCE_ROW_COUNT, np.random.default_rng(0))[0].samples
    if (subsample == subsample[0]).all():
        return 1.0, [0]
    distances = pdist(subsample)
    median_distance = float(np.median(distances[distances > 0])) if distances.any() else 0.0
    if not 0 < median_distance < np.inf:
        cause = "overflow" if median_distance else "underflow"
        raise ValueError(f"The distances between the rows of X {cause}. Scale the features.")
    spacing = _compute_spacing(distances)
    min_step = int(np.clip(2 * np.log2(spacing / median_distance), -20, -2)) - 3
    return median_distance, [0, 2, 4, *range(-2, min_step, -2)]


def compute_spacing(points: Array) -> float:
    """Return the median distance from a point to the nearest different point; inf if none."""
    return _compute_spacing(pdist(points))


def _compute_spacing(distances: Array) -> float:
    matrix = squareform(distances)
    return float(np.median(np.where(matrix > 0, matrix, np.inf).min(axis=1)))

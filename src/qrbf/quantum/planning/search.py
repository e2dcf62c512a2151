"""The search for the minimum feasible value of one integer setting."""

import math
from collections.abc import Callable
from itertools import count

_MAX_MODEL_STEPS = 4


def find_min_feasible(
    error: Callable[[int], float],
    guess: Callable[[int, float], float],
    start: float,
    bounds: tuple[int, int],
    slack: float = 0,
) -> int:
    """Find a value whose `error` is at most 1, while that of the value below is above 1.

    Returns the upper bound where no value passes.

    Parameters
    ----------
    guess : callable
        Maps a value and its error to the value at which a model of the error crosses 1. An error
        may cost a whole fit, so the search follows the model first, and bisects only afterwards.
    slack : float
        Stop once a value has passed, and the bracket's width is at most this fraction of it.
    """
    max_failed, min_passed, value = bounds[0] - 1, bounds[1] + 1, start
    for attempt in count(1):
        candidate = min(max(math.ceil(value), max_failed + 1), min_passed - 1)
        ratio = error(candidate)
        if ratio <= 1:
            min_passed = candidate
        else:
            max_failed = candidate
        has_passed = min_passed <= bounds[1]
        if min_passed - max_failed <= max(1, has_passed * slack * min_passed):
            break
        if attempt <= _MAX_MODEL_STEPS:
            value = guess(candidate, max(ratio, 1e-30) if ratio < 1e30 else 1e30)
            # Steps much shorter than `slack` would narrow the bracket more than required.
            stride = int(slack * candidate / 2)
            value = min(value, candidate - stride) if ratio <= 1 else max(value, candidate + stride)
        else:
            step = 2 ** (attempt - _MAX_MODEL_STEPS) * (1 + candidate // 64)
            stride = min(step, (min_passed - max_failed) // 2)
            value = candidate - stride if ratio <= 1 else candidate + stride
    return min(min_passed, bounds[1])


def make_halving_estimator(rate: float) -> Callable[[int, float], float]:
    """Return a `guess` for an error proportional to ``2 ** (-rate * value)``."""
    return lambda value, error: value + math.log2(error) / rate

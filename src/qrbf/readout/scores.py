"""Statistics of shots that score +1 or -1, or 0 if postselection rejects them."""

import numpy as np

from qrbf.readout.runs import STANDARD_ERRORS
from qrbf.utils.typing import Array, IndexArray

# Above this, a binomial equals a normal distribution to rounding, and soon overflows in NumPy.
_MAX_BINOMIAL_SHOTS = 2**50


def draw_scores(
    means: Array, acceptance_rates: Array, shots: int, generator: np.random.Generator
) -> tuple[Array, Array]:
    """Draw mean scores with standard errors, given the true means and acceptance rates."""
    if shots > _MAX_BINOMIAL_SHOTS:
        standard_deviation = np.sqrt(np.maximum(acceptance_rates - means**2, 0) / float(shots))
        means = np.clip(generator.normal(means, standard_deviation), -1, 1)
        return means, _compute_score_errors(means, acceptance_rates, float(shots))
    accepted_counts = generator.binomial(shots, acceptance_rates)
    minus_counts = generator.binomial(
        accepted_counts, np.clip(1 - means / np.maximum(acceptance_rates, 1e-300), 0, 2) / 2
    )
    return estimate_score(
        np.stack([accepted_counts - minus_counts, minus_counts, shots - accepted_counts], axis=-1)
    )


def estimate_score(counts: IndexArray) -> tuple[Array, Array]:
    """Return the mean score and its standard error. The last axis counts +1, -1 and 0."""
    plus_counts, minus_counts, shots = counts[..., 0], counts[..., 1], counts.sum(axis=-1)
    means = (plus_counts - minus_counts) / shots
    return means, _compute_score_errors(means, (plus_counts + minus_counts) / shots, shots)


def _compute_score_errors(means: Array, acceptance_rates: Array, shots: float | Array) -> Array:
    """Return standard errors such that two of them on each side cover Wilson's interval.

    They converge to ``sqrt(variance / shots)``, which would be 0 when a few shots all agree.
    """
    shrinkage = STANDARD_ERRORS**2 / shots
    half_width = np.sqrt(shrinkage * (np.maximum(acceptance_rates - means**2, 0) + shrinkage))
    return (half_width + shrinkage * np.abs(means)) / (1 + shrinkage) / STANDARD_ERRORS

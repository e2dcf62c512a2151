"""Averages over the outcomes of amplitude estimation, at a cost that grows only with its bits."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from qrbf.quantum.encodings.amplitude_estimation import compute_outcome_probabilities
from qrbf.utils.typing import Array

EXACT_BITS = 5
# Outcomes within this distance of the peak are summed singly; the rest in bins with this ratio.
_UNBINNED_RADIUS, _BIN_RATIO = 8, 1.25


@dataclass(frozen=True, eq=False)
class OutcomeRule:
    """Estimated angles and their probabilities, both of shape (outcomes, true angles).

    It averages functions of the amplitude ``abs(sin(angle))``, which is equal at y and T - y.
    """

    angles: Array
    probabilities: Array

    @classmethod
    def from_angles(cls, angles: Array, bits: int) -> Self:
        """Build the rule: all outcomes up to `EXACT_BITS` bits, else bins ordered from the peak."""
        length = 2**bits
        if bits <= EXACT_BITS:
            outcomes = np.arange(length // 2 + 1.0)[:, None]
            probabilities = compute_outcome_probabilities(angles, outcomes, bits)
            probabilities[1:-1] *= 2
            return cls(outcomes * (np.pi / length), probabilities)
        offsets, widths = _compute_bins(bits)
        peaks = angles * (length / np.pi)
        nearest_outcomes = np.rint(peaks)
        fraction = np.where(peaks == nearest_outcomes, 1e-30, peaks - nearest_outcomes)
        probabilities = widths / np.sin((offsets - fraction) * (np.pi / length)) ** 2
        return cls(
            (nearest_outcomes + offsets) * (np.pi / length),
            probabilities / probabilities.sum(axis=0),
        )

    def truncate_outcomes(self, outcome_count: int) -> Self:
        """Return the rule conditioned on its `outcome_count` most probable outcomes."""
        probabilities = self.probabilities[:outcome_count]
        return type(self)(self.angles[:outcome_count], probabilities / probabilities.sum(axis=0))


@cache
def _compute_bins(bits: int) -> tuple[Array, Array]:
    """Return columns of the cyclic offsets 0, 1, -1, 2, ..., and of each bin's outcome count."""
    first, last = _UNBINNED_RADIUS + 0.5, 2.0**bits / 2
    edges = np.geomspace(first, last, 2 + int(np.log(last / first) / np.log(_BIN_RATIO)))
    # At the geometric mean, a bin's width times 1 / offset^2 is that function's integral.
    offsets = np.r_[1 : _UNBINNED_RADIUS + 1, np.sqrt(edges[1:] * edges[:-1])]
    widths = np.r_[np.ones(_UNBINNED_RADIUS), np.diff(edges)]
    both = np.r_[0, np.outer(offsets, [1, -1]).ravel()], np.r_[1, np.repeat(widths, 2)]
    return both[0][:, None], both[1][:, None]

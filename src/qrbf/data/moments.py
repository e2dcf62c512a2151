"""Weighted means and variances that can be merged across batches."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from qrbf.utils.typing import Array


@dataclass(frozen=True, eq=False)
class Moments:
    """A total weight, and each column's mean and variance. A constant's variance is exactly 0."""

    weight: float
    mean: Array
    variance: Array

    @classmethod
    def from_columns(cls, columns: Array, weight: Array) -> Self:
        """Compute the moments of `columns`, of shape (rows, columns), with positive weights."""
        origin, total_weight = columns[weight.argmax()], float(weight.sum())
        fraction, shifted = weight / total_weight, columns - origin
        mean = np.einsum("i,ij->j", fraction, shifted)
        shifted -= mean
        return cls(total_weight, origin + mean, np.einsum("i,ij,ij->j", fraction, shifted, shifted))

    def __add__(self, other: Self) -> "Moments":
        total_weight, mean_difference = self.weight + other.weight, other.mean - self.mean
        own_fraction, fraction = self.weight / total_weight, other.weight / total_weight
        variance = (
            own_fraction * self.variance
            + fraction * other.variance
            + own_fraction * fraction * mean_difference**2
        )
        return Moments(total_weight, self.mean + fraction * mean_difference, variance)

    @property
    def scale(self) -> Array:
        """The standard deviation or, for a constant column, its absolute value."""
        return np.where(self.variance > 0, np.sqrt(self.variance), np.abs(self.mean))

"""The coordinates in which an encoding loads points."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qrbf.utils.typing import Array

# Coordinates are clipped to this, so that their squares do not overflow.
_MAX_COORDINATE = 1e100


@dataclass(frozen=True, eq=False)
class Frame:
    """Coordinates in units of sigma. The kernel is invariant under shifts and rotations.

    Attributes
    ----------
    origin : (N,) array
    axes : (N, N) orthogonal array, or None for the feature axes
    """

    origin: Array
    axes: Array | None
    sigma: float

    def compute_coordinates(
        self, points: Array, axis_indices: Sequence[int] | None = None
    ) -> Array:
        """Return the coordinates (points, axes), on all axes or on `axis_indices`."""
        selection = slice(None) if axis_indices is None else axis_indices
        shifted = np.clip((points - self.origin) / self.sigma, -_MAX_COORDINATE, _MAX_COORDINATE)
        return shifted[:, selection] if self.axes is None else shifted @ self.axes[:, selection]

"""The coherent state of one coordinate, equation (2.2), truncated to ``2**qubits`` levels.

Coordinates are in units of sigma, relative to the midpoint of their axis's range.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy.special import gammainc, gammaln, xlogy

from qrbf.utils.parallel import split_range
from qrbf.utils.typing import Array

MAX_QUBITS = 10
MAX_HALF_WIDTH = 256.0
# With this grid spacing and margin around the range, packets' overlaps are accurate to 1e-13.
_SPACING, _MARGIN = 0.375, 5.5
_BATCH_SIZE, _MAX_EXPONENT = 1400, 600


@dataclass(frozen=True, eq=False)
class FockMode:
    """The paper's truncation: the lowest ``2**qubits`` Fock levels."""

    name: ClassVar[str] = "fock"
    qubits: int

    def truncate_to(self, qubits: int) -> Self:
        return replace(self, qubits=qubits)

    def compute_states(self, values: Array) -> Array:
        """Return the truncated states (values, levels), whose norms are at most 1."""
        signs, logarithms = self._compute_log_amplitudes(values)
        return signs * np.exp(logarithms)

    def compute_unit_states(self, values: Array) -> Array:
        """Return the renormalised states, even where all of a state's amplitudes underflow."""
        signs, logarithms = self._compute_log_amplitudes(values)
        return _normalize_rows(signs * np.exp(logarithms - logarithms.max(axis=1, keepdims=True)))

    def compute_losses(self, half_width: float) -> Array:
        """Return the maximum squared norm lost within the range, for 0 to `qubits` qubits."""
        return gammainc(2.0 ** np.arange(self.qubits + 1), half_width**2)

    def _compute_log_amplitudes(self, values: Array) -> tuple[Array, Array]:
        x, n = values[:, None], np.arange(2**self.qubits)
        signs = np.where((x < 0) & (n % 2 == 1), -1.0, 1.0)
        return signs, xlogy(n, np.abs(x)) - x**2 / 2 - gammaln(n + 1) / 2


@dataclass(frozen=True, eq=False)
class RangeMode:
    """Truncation to the leading singular vectors of the coherent states on a uniform grid.

    Attributes
    ----------
    basis : (positions, levels) array
        The vectors in the position basis, where a coherent state is a Gaussian wave packet.
        A range of width R needs about R positions, but R^2 Fock levels.
    """

    name: ClassVar[str] = "range"
    qubits: int
    basis: Array

    @classmethod
    def from_half_width(cls, half_width: float) -> Self:
        """Return the untruncated mode for ``[-half_width, half_width]``."""
        basis = np.linalg.svd(compute_grid_packets(half_width)[1], full_matrices=False)[0]
        return cls((basis.shape[1] - 1).bit_length(), basis)

    def truncate_to(self, qubits: int) -> Self:
        return replace(self, qubits=qubits, basis=self.basis[:, : 2**qubits].copy())

    def compute_states(self, values: Array) -> Array:
        """Return the truncated states (values, levels), whose norms are at most 1."""
        (position_count, levels), states = self.basis.shape, np.zeros((len(values), 2**self.qubits))
        for batch in split_range(len(values), _BATCH_SIZE):
            states[batch, :levels] = _compute_packets(position_count, values[batch]).T @ self.basis
        return states

    def compute_unit_states(self, values: Array) -> Array:
        """Return the renormalised states (values, levels)."""
        return _normalize_rows(self.compute_states(values))

    def compute_losses(self, half_width: float) -> Array:
        """Return the maximum squared norm lost within the range, for 0 to `qubits` qubits."""
        squares = self.compute_states(np.linspace(0, half_width, 8)) ** 2
        tails = np.cumsum(squares[:, ::-1], axis=1)[:, ::-1].max(axis=0)
        return np.append(tails[2 ** np.arange(self.qubits)], 0)


def compute_grid_packets(half_width: float) -> tuple[Array, Array]:
    """Return a uniform grid over the range, and its wave packets (positions, grid)."""
    position_count = 5 * int(np.ceil((2 * (half_width + _MARGIN) / _SPACING + 1) / 5))
    grid = np.linspace(-half_width, half_width, 16 + int(8 * half_width))
    return grid, _compute_packets(position_count, grid)


def _compute_packets(position_count: int, values: Array) -> Array:
    """Return the wave packets ``exp(-(position - value)^2)``, as (positions, values)."""
    positions = _SPACING * (np.arange(position_count)[:, None] - (position_count - 1) / 2)
    # The clip keeps the exponential clear of subnormal numbers, which are slow.
    exponents = -np.square(positions - values).clip(max=_MAX_EXPONENT)
    return (2 * _SPACING**2 / np.pi) ** 0.25 * np.exp(exponents, out=exponents)


def _normalize_rows(states: Array) -> Array:
    states /= np.sqrt(np.einsum("ij,ij->i", states, states))[:, None]
    return states

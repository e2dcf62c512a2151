"""Phase estimation, the inverting rotation and their uncomputation (section 2.1), as one filter.

Each time step of the evolution multiplies an eigenvector by ``exp(rate)``. The imaginary part of
the rate is the phase that the clock estimates. The real part is the damping caused by a finite
number of swaps.
"""

from dataclasses import dataclass

import numpy as np

from qrbf.quantum.hhl.quadrature import build_summation_rules
from qrbf.utils.parallel import split_range
from qrbf.utils.typing import Array, ComplexArray

MAX_BITS = 48


@dataclass(frozen=True)
class Clock:
    """A register of T = ``2**bits`` outcomes that starts in a sine window.

    The window's amplitudes are ``sqrt(2 / T) sin(pi (x + 1/2) / T)``. Its outcomes have far
    shorter tails than those of a uniform start.

    Attributes
    ----------
    time : float
        One time step is ``exp(i H time)``, with H the matrix over its divisor.
    mu : float
        The ridge: the filter is ``1 / (lambda + mu)``, or ``s / (s^2 + mu)`` if `signed`.
    floor : float
        A lower bound on the eigenvalues' magnitudes. Smaller estimates are clipped to it.
    signed : bool
        Read the clock in two's complement, for the dilation of section 3.2.
    """

    bits: int
    time: float
    mu: float
    floor: float
    signed: bool

    @property
    def length(self) -> int:
        return 2**self.bits

    @property
    def resolution(self) -> float:
        """The eigenvalue spacing between adjacent outcomes."""
        return 2 * np.pi / (self.time * self.length)

    @property
    def gain(self) -> float:
        """1 / C: the filter's maximum, which corresponds to a rotation amplitude of 1."""
        if self.signed:
            return float(self._evaluate_filter(np.array(max(self._cutoff, self.mu**0.5))))
        return 1 / (self._cutoff + self.mu)

    def estimate_eigenvalues(self, outcomes: Array) -> Array:
        """Return the eigenvalue estimate for each outcome."""
        if self.signed:
            # The middle outcome is neither positive nor negative; as 0 it keeps the filter odd.
            half = self.length / 2
            return self.resolution * (outcomes - half - half * np.sign(outcomes - half))
        # Eigenvalues near 0 wrap around to the highest outcomes, so those count as 0.
        return self.resolution * outcomes * (outcomes < self.length * 7 / 8)

    def compute_rotation(self, outcomes: Array) -> Array:
        """Return the amplitude g in [-1, 1] that the rotation leaves on a flag of 0."""
        return np.clip(
            self._evaluate_filter(self.estimate_eigenvalues(outcomes)) / self.gain, -1, 1
        )

    def compute_response(self, rates: ComplexArray) -> Array:
        """Return the filter that the circuit applies to eigenvectors with these `rates`."""
        singular_points = np.column_stack(
            [self._locate_peaks(rates), np.tile(self._list_kinks(), (len(rates), 1))]
        )
        rule, outcomes, weights = build_summation_rules(singular_points, self.bits)
        probabilities = np.abs(self._transform_window(rates[rule, None], outcomes)) ** 2
        sums = np.einsum("ij,ij,ij->i", probabilities, self.compute_rotation(outcomes), weights)
        return self.gain * self._window_norm**2 * np.bincount(rule, sums, len(rates))

    def compute_pair_response(self, rates: ComplexArray) -> ComplexArray:
        """Return the filter between each pair of eigenvectors, which need not be orthogonal."""
        _, outcomes, weights = build_summation_rules(
            np.r_[self._locate_peaks(rates), self._list_kinks()][None], self.bits
        )
        outcomes, weights = outcomes.ravel(), weights.ravel()
        pairs = np.zeros((len(rates), len(rates)), complex)
        for chunk in split_range(len(outcomes), 1024):
            amplitudes = self.compute_amplitudes(rates, outcomes[chunk])
            pairs += (
                amplitudes.conj()
                * (weights[chunk] * self.compute_rotation(outcomes[chunk]))
                @ amplitudes.T
            )
        pairs *= self.gain
        return pairs

    def compute_amplitudes(self, rates: ComplexArray, outcomes: Array) -> ComplexArray:
        """Return the clock's state after phase estimation, with shape (rates, outcomes)."""
        return self._window_norm * self._transform_window(rates[:, None], outcomes)

    @property
    def _cutoff(self) -> float:
        return self.floor if self.mu else max(self.floor, self.resolution)

    def _list_kinks(self) -> Array:
        position = min(self._cutoff / self.resolution, self.length / 2)
        return np.array([0, position, -position, self.length / 2] if self.signed else [0, position])

    def _evaluate_filter(self, estimates: Array) -> Array:
        magnitude = np.maximum(np.abs(estimates), self._cutoff)
        if self.signed:
            return np.sign(estimates) * magnitude / (magnitude**2 + self.mu)
        # With no ridge, an estimate of 0 is left out, as in a pseudo-inverse.
        return 1 / (magnitude + self.mu) if self.mu else np.sign(estimates) / magnitude

    def _locate_peaks(self, rates: ComplexArray) -> Array:
        return rates.imag * (self.length / (2 * np.pi))

    @property
    def _window_norm(self) -> float:
        return float(np.sqrt(2) * np.sin(np.pi / (2 * self.length)) / self.length)

    def _transform_window(self, rates: ComplexArray, outcomes: Array) -> ComplexArray:
        """Return the sum over x of the window times ``exp((rate - 2 pi i outcome / T) x)``.

        Two geometric series give a ratio of four terms ``1 - exp(...)``. Where a denominator term
        vanishes, so does a numerator term; separating the peak's fractional part keeps both
        accurate.
        """
        length, peaks = self.length, self._locate_peaks(rates)
        integer_part = np.floor(peaks)
        fraction = peaks - integer_part - 0.5
        fraction = np.where(fraction == 0, 1e-30, fraction)
        offset = integer_part - outcomes
        offset -= length * np.rint((offset + 0.25) / length)
        step, damping = np.pi / length, rates.real
        upper, lower = (offset + 1 + fraction) * step, (offset + fraction) * step
        ratio = _compute_gap(damping, lower + (step + np.pi) / 2)
        ratio *= _compute_gap(damping * length, np.pi * fraction)
        ratio /= _compute_gap(damping, upper) * _compute_gap(damping, lower)
        return ratio


def _compute_gap(damping: Array, half_angle: Array) -> ComplexArray:
    """Return ``1 - exp(damping + 2 i half_angle)``, without cancellation near 0."""
    return -np.expm1(damping + 2j * half_angle)

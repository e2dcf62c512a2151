"""The end of a long adiabatic evolution, at a cost that does not grow with its steps.

A Laplace transform solves ``i psi' = (diag(e) - (eta K / t) |u><u|) psi``. With
``x_j = t (e_j - min e)``, the solution that starts from u is

    psi_c = const * integral of exp(i v) prod_j (x_j + v)^(-i eta) / (x_c + v) dv

along a path through the saddle on the positive axis. The probabilities differ from those of n steps
by at most about ``3 (K / n)^2 + 2e-6``.
"""

import numpy as np

from qrbf.utils.typing import Array

# eta. The probability of leaving the lowest level on the way is exp(-2 pi eta) = 2e-14.
ADIABATICITY = 5.0
# A level at x has the probability LEAKAGE_COEFFICIENT / x^2, once x is large.
LEAKAGE_COEFFICIENT = ADIABATICITY**2
_ASYMPTOTIC_THRESHOLD = 1e-3 / ADIABATICITY
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(8)


def compute_long_evolution_probabilities(
    energies: Array, time: float, last_duration: float
) -> Array:
    """Return each level's probability, (K, points), after steps that grow to `last_duration`."""
    # With finite steps, a level's effective energy is the tangent of its phase.
    tangents = np.tan((energies - energies.min(axis=0)) * (last_duration / 2))
    levels = tangents * (2 * time / last_duration)
    is_ground = levels == 0
    inverse = 1 / np.where(is_ground, np.inf, np.maximum(levels, 1e-30))
    probabilities = LEAKAGE_COEFFICIENT * inverse**2 + is_ground
    needs_integral = (inverse.sum(axis=0) > _ASYMPTOTIC_THRESHOLD) | (is_ground.sum(axis=0) > 1)
    if needs_integral.any():
        probabilities[:, needs_integral] = _integrate_through_saddle(levels[:, needs_integral])
    probabilities *= 1 + tangents**2
    return probabilities / probabilities.sum(axis=0)


def _integrate_through_saddle(levels: Array) -> Array:
    """Return the unnormalized ``abs(psi)**2``, by Gauss quadrature on the steepest-descent path."""
    saddle = np.full(levels.shape[1], ADIABATICITY)
    for _ in range(4):  # Newton's method on 1 / sum(eta / (x + v)) = 1, which is nearly linear.
        terms = ADIABATICITY / (levels + saddle)
        total = terms.sum(axis=0)
        saddle += ADIABATICITY * total * (total - 1) / (terms**2).sum(axis=0)
    inverse = 1 / (levels + saddle)
    width = 1 / (saddle * np.sqrt(ADIABATICITY * (inverse**2).sum(axis=0)))
    state = np.zeros(levels.shape, complex)
    for node, weight in zip(_NODES, _WEIGHTS, strict=True):
        q = node * width * 1j**0.5
        v = saddle * np.exp(q - q**2 / 6 + q**3 / 36)
        ratios = 1 + (v - saddle) * inverse
        squares = ratios.real**2 + ratios.imag**2
        logarithm = np.log(squares).sum(axis=0) / 2 + 1j * np.angle(ratios).sum(axis=0)
        exponent = node**2 / 2 + 1j * (v - saddle - ADIABATICITY * logarithm)
        state += weight * np.exp(exponent) * v * (1 - q / 3 + q**2 / 12) * ratios.conj() / squares
    return (state.real**2 + state.imag**2) * inverse**2

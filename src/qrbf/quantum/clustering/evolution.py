"""The adiabatic evolution of Lloyd et al., and the state chi (3.3) that it makes.

Each sample has a label register of K levels, which evolves by itself under ``H1 + (g / t) H0``.
Here ``H0 = I - |u><u|`` has the uniform state lowest, and H1 holds the squared distances to the
centres. That is the path ``(1 - s) H0 + s H1`` at ``s = t / (t + g)``: it slows down towards its
end, so a gap needs a time of 1 / gap, where a linear schedule needs its square.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from qrbf.errors import TooLargeError
from qrbf.quantum.clustering.long_evolution import (
    ADIABATICITY,
    LEAKAGE_COEFFICIENT,
    compute_long_evolution_probabilities,
)
from qrbf.utils.typing import Array, ComplexArray

MAX_TIME = 1e60
# The closed form applies beyond this many steps in total and per level.
_CLOSED_FORM_STEPS, _CLOSED_FORM_STEPS_PER_LEVEL = 1024, 64
_MAX_EXPLICIT_STEPS = 10**5


@dataclass(frozen=True, eq=False)
class Evolution:
    """One round's Hamiltonian and schedule.

    Step k is ``exp(-i d H1)`` and then ``exp(i a |u><u|)``, with d from
    `compute_duration` and a from `compute_driver_angle`.

    Attributes
    ----------
    centers : (K, N) array
        The centres from which the round starts. They are classical.
    origin, radius
        A ball that holds the samples and centres. H1 is ``|x - c|^2 / (2 radius)^2``, at most 1.
    """

    centers: Array
    origin: Array
    radius: float
    time: float
    steps: int

    def compute_duration(self, step: int) -> float:
        """Return the duration of `step`, from 1 to `steps`; short while the driver is strong."""
        return self.time * (2 * step - 1) / (self.steps + 0.5) ** 2

    def compute_driver_angle(self, step: int) -> float:
        """Return ``g / t`` integrated over `step`, kept below pi; ``g = ADIABATICITY K``."""
        return 2 * float(np.arctan(ADIABATICITY * len(self.centers) / step))

    def compute_energies(self, points: Array) -> Array:
        """Return the diagonal of H1, with shape (K, points)."""
        return cdist(self.centers, points, "sqeuclidean") / (2 * self.radius) ** 2

    def compute_amplitudes(self, points: Array) -> ComplexArray:
        """Return each label register's final state, (K, points), by applying every step."""
        energies = self.compute_energies(points)
        state = np.full(energies.shape, len(energies) ** -0.5, complex)
        phases = np.exp(-1j * self.compute_duration(1) * energies)
        growth = phases * phases
        for step in range(1, self.steps + 1):
            state *= phases
            state += np.expm1(1j * self.compute_driver_angle(step)) / len(state) * state.sum(axis=0)
            phases *= growth
        return state

    def compute_probabilities(self, points: Array) -> Array:
        """Return ``p(j | t)``, the probability of each label, with shape (K, points)."""
        if self._is_long:
            last_duration = 2 * self.time / (self.steps + 0.5)
            return compute_long_evolution_probabilities(
                self.compute_energies(points), self.time, last_duration
            )
        if self.steps > max(_MAX_EXPLICIT_STEPS, _CLOSED_FORM_STEPS_PER_LEVEL * len(self.centers)):
            raise TooLargeError(
                f"steps={self.steps:,} is below the evolution time, which is emulated only up to "
                f"{_MAX_EXPLICIT_STEPS:,}. Leave steps at None, or raise it to {self.time:,.0f}."
            )
        state = self.compute_amplitudes(points)
        return state.real**2 + state.imag**2

    def compute_inverse_gap_sums(self, points: Array) -> Array:
        """Return the sum of 1 / gap^2 over the excited levels; infinite at a tie."""
        energies = self.compute_energies(points)
        ground = is_lowest(energies)
        energies -= energies.min(axis=0)
        energies[ground] = np.inf
        inverse = np.reciprocal(energies, out=energies)
        return np.where(ground.sum(axis=0) > 1, np.inf, np.einsum("ij,ij->j", inverse, inverse))

    def bound_excitation_probability(self, hardness: Array) -> Array:
        """Bound the probability of ending in an excited level; infinite where no bound holds."""
        if not (self._is_long and self.time):
            return np.full(len(hardness), np.inf)
        bound = hardness * (2 * LEAKAGE_COEFFICIENT / self.time**2)
        bound[bound >= 0.02 / len(self.centers)] = np.inf
        return bound

    @property
    def _is_long(self) -> bool:
        threshold = max(_CLOSED_FORM_STEPS, _CLOSED_FORM_STEPS_PER_LEVEL * len(self.centers))
        return self.steps > threshold and self.steps >= self.time


def is_lowest(energies: Array) -> NDArray[np.bool_]:
    """Return which levels are the minimum of their column, up to rounding."""
    return energies <= energies.min(axis=0) * (1 + 1e-14) + 1 / MAX_TIME

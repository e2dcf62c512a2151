"""Theorems 1, 2 and 3: one HHL algorithm, with two ways to evolve by the matrix.

The Hamiltonian is ``sqrt(U) A sqrt(U) / D`` with D = M for type I. For type II it is the dilation
of ``sqrt(U) A / D``, with the samples' indices first, then the centres', then the bias unit's,
and D = M + K, or M + K + 1 with a bias unit.
"""

import numpy as np

from qrbf.quantum.encodings.oracle.encoding import EntryFunction, EntryOracle
from qrbf.quantum.encodings.spectrum import Spectrum
from qrbf.quantum.hhl.clock import Clock
from qrbf.quantum.hhl.swap import compute_modified_swap_filter, compute_partial_swap_rates
from qrbf.solvers.problem import Problem
from qrbf.utils.typing import Array


def get_index_weights(problem: Problem) -> Array:
    """Return the weight of each index of the Hamiltonian. They sum to D."""
    if problem.is_type_one:
        return problem.sample_weight
    return np.append(problem.sample_weight, np.ones(len(problem.centers) + problem.has_bias))


def compute_hamiltonian_divisor(problem: Problem) -> float:
    """Return D, the sum of `get_index_weights`."""
    return problem.total_weight + (0 if problem.is_type_one else problem.unit_count)


def compute_hamiltonian_values(problem: Problem, values: Array) -> Array:
    """Convert the system's eigenvalues to the Hamiltonian's; for type II, the positive ones."""
    return (values if problem.is_type_one else np.sqrt(values)) / compute_hamiltonian_divisor(
        problem
    )


def compute_spectral_response(
    problem: Problem, spectrum: Spectrum, clock: Clock, steps: int | None
) -> Array:
    """Return the approximation of ``1 / (eigenvalue + alpha)`` with `steps` partial swaps.

    `steps` counts swaps per time step. None is the limit of many swaps, which is the same for the
    partial and the modified swap.
    """
    divisor = compute_hamiltonian_divisor(problem)
    eigenvalues = compute_hamiltonian_values(problem, spectrum.values)
    response = (
        clock.compute_response(compute_partial_swap_rates(eigenvalues, clock.time, steps)) / divisor
    )
    return response if problem.is_type_one else response / np.maximum(eigenvalues * divisor, 1e-150)


def compute_oracle_weights(
    problem: Problem, oracle: EntryOracle, clock: Clock, steps: int
) -> Array:
    """Return the exact weights with `steps` modified swaps per time step, in O(D^3) time."""
    delta, index_weights, row_count = (
        clock.time / steps,
        get_index_weights(problem),
        len(problem.samples),
    )
    cosines = _compute_entry_averages(
        problem, oracle, lambda entry: -2 * np.sin(delta * entry / 2) ** 2
    )
    sines = _compute_entry_averages(problem, oracle, lambda entry: np.sin(delta * entry))
    inverse = compute_modified_swap_filter(
        cosines, sines, index_weights / index_weights.sum(), clock, steps
    )
    root = np.sqrt(index_weights)[:, None]
    solution = (
        root * (inverse[:, :row_count] @ (root[:row_count] * problem.targets)) / index_weights.sum()
    )
    return solution if problem.is_type_one else solution[row_count:]


def bound_swap_damping(clock: Clock, steps: int) -> float:
    """Bound the mean fraction of an amplitude that is lost with `steps` swaps per time step.

    Each swap loses at most ``delta^2 / 2``. There are T / 2 time steps on average in each
    direction.
    """
    return clock.time**2 * clock.length / (2 * steps)


def _compute_entry_averages(
    problem: Problem, oracle: EntryOracle, function: EntryFunction
) -> Array:
    """Return the oracle's average of `function` for each entry of A, or of its dilation."""
    block = oracle.build_averages(problem.samples, problem.centers, function).dense()
    if problem.is_type_one:
        return block
    if problem.has_bias:
        block = np.column_stack([block, function(np.ones(len(block)))])
    row_count, unit_count = block.shape
    return np.block(
        [[np.zeros((row_count, row_count)), block], [block.T, np.zeros((unit_count, unit_count))]]
    )

"""The effect of finitely many modified swaps on the weights, to first order in ``1 / steps``.

A time step of `steps` swaps is ``exp(i t H - gamma (L - H^2))``, with ``gamma = t^2 / (2 steps)``.
L is diagonal, and holds the mean square of each row of H. It does not commute with H, so the exact
filter takes a complex eigendecomposition for each `steps`. The first order needs only H's own.
"""

import numpy as np

from qrbf.kernels.symmetric import SymmetricMatrix
from qrbf.quantum.encodings.base import compute_hidden_layer
from qrbf.quantum.encodings.oracle.encoding import EntryOracle
from qrbf.quantum.encodings.spectrum import Spectrum
from qrbf.quantum.hhl.clock import Clock
from qrbf.quantum.hhl.emulator import compute_hamiltonian_values, get_index_weights
from qrbf.solvers.problem import Problem
from qrbf.utils.parallel import map_blocks, split_range
from qrbf.utils.typing import Array, IndexArray

# Eigenvalues further apart than this many outcomes barely mix; mixing falls as 1 / gap^3.
_MIXING_RADIUS = 16
_BLOCK_ROWS = 64


def compute_row_mean_squares(problem: Problem, oracle: EntryOracle) -> Array:
    """Return the diagonal of L, whose entries are at most 1."""
    index_weights, weight = get_index_weights(problem), problem.sample_weight
    squares = oracle.build_averages(problem.samples, problem.centers, np.square)
    if problem.is_type_one:
        return (SymmetricMatrix(squares, budget=0) @ weight[:, None])[:, 0] / index_weights.sum()
    block = np.pad(squares.dense(), ((0, 0), (0, int(problem.has_bias))), constant_values=1)
    return np.append(block.sum(axis=1), weight @ block) / index_weights.sum()


def compute_swap_loss(
    problem: Problem, oracle: EntryOracle, spectrum: Spectrum, clock: Clock, squares: Array
) -> Array:
    """Return the loss: the weights are those of the limit of many swaps, minus ``loss / steps``.

    Parameters
    ----------
    spectrum : Spectrum
        The whole spectrum, which type I has only up to `EXACT_ROWS` rows.
    squares : array
        `compute_row_mean_squares`.
    """
    index_weights = get_index_weights(problem)
    root: Array = np.sqrt(index_weights)[:, None]
    if problem.is_type_one:
        values = compute_hamiltonian_values(problem, spectrum.values)
        vectors: Array = spectrum.vectors / root
        loadings = spectrum.loadings
    else:
        values, vectors, loadings = _decompose_dilation(problem, oracle)
    damping = vectors.T @ (squares[:, None] * vectors) - np.diag(values**2)

    def compute_block_loss(rows: IndexArray) -> Array:
        columns, mixing = _compute_mixing(clock, values * clock.time, rows)
        return vectors[:, rows] @ ((mixing * damping[np.ix_(rows, columns)]) @ loadings[columns])

    order = np.argsort(values)
    total = sum(
        map_blocks(
            compute_block_loss, [order[part] for part in split_range(len(order), _BLOCK_ROWS)]
        )
    )
    weights = clock.time**2 / 2 * root * total / index_weights.sum()
    return weights if problem.is_type_one else weights[len(problem.samples) :]


def _decompose_dilation(problem: Problem, oracle: EntryOracle) -> tuple[Array, Array, Array]:
    """Return the dilation's eigenpairs that overlap the targets, and the targets' loadings.

    From the null space, only each output's residual is included.
    """
    root = np.sqrt(problem.sample_weight)[:, None]
    hidden = compute_hidden_layer(oracle, problem.samples, problem.centers, problem.has_bias)
    left, singular_values, right = np.linalg.svd(root * hidden, full_matrices=False)
    projected = left.T @ (root * problem.targets)
    residuals, lengths = np.linalg.qr(root * problem.targets - left @ projected)
    left, right, projected = left / 2**0.5, right.T / 2**0.5, projected / 2**0.5
    zeros = np.zeros((len(right), len(lengths)))
    values = (
        np.r_[singular_values, -singular_values, np.zeros(len(lengths))]
        / get_index_weights(problem).sum()
    )
    vectors = np.block([[left, left, residuals], [right, -right, zeros]])
    return values, vectors, np.vstack([projected, projected, lengths])


def _compute_mixing(clock: Clock, phases: Array, rows: IndexArray) -> tuple[IndexArray, Array]:
    """Return the eigenvectors near `rows`, and the filter's loss per unit of damping between them.

    It is the divided difference of `Clock.compute_pair_response`, in a form without cancellation.
    """
    peaks = np.floor(phases * (clock.length / (2 * np.pi))) % clock.length
    outcomes = np.unique(
        (peaks[rows, None] + np.arange(-_MIXING_RADIUS, _MIXING_RADIUS + 1)) % clock.length
    )
    columns = np.flatnonzero(np.isin(peaks, outcomes))
    row_amplitudes, column_amplitudes = (
        clock.compute_amplitudes(1j * phases[part], outcomes) for part in (rows, columns)
    )
    pairs = (
        clock.gain
        * (row_amplitudes.conj() * clock.compute_rotation(outcomes))
        @ column_amplitudes.T
    )
    phase_differences = (phases[rows, None] - phases[columns]) * ((clock.length - 1) / 2)
    return columns, (clock.length - 1) * np.sinc(phase_differences / np.pi) * (
        pairs * np.exp(1j * phase_differences)
    ).real

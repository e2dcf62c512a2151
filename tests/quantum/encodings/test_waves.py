import numpy as np
import pytest

from qrbf.quantum.encodings.coherent.waves import WaveMode


def compute_gaussian(left, right):
    return np.exp(-(np.subtract.outer(left, right) ** 2) / 2)


@pytest.mark.parametrize(
    ("half_width", "qubits", "error"),
    [(0, 0, 1e-12), (0.2, 1, 1e-3), (1, 2, 1e-2), (2, 3, 5e-3), (2, 5, 1e-11), (20, 6, 1e-4)],
)
def test_overlaps_are_gaussian_near_and_far(half_width, qubits, error):
    mode = WaveMode.from_half_width(half_width).truncate_to(qubits)
    inside = np.linspace(-half_width, half_width, 41)
    samples = mode.compute_unit_states(inside)
    np.testing.assert_allclose(np.linalg.norm(samples, axis=1), 1)
    assert np.abs(samples @ samples.T - compute_gaussian(inside, inside)).max() < error
    # The samples' overlaps recur outside the range; a query's must not.
    queries = np.linspace(-3 * half_width - 30, 3 * half_width + 30, 301)
    assert (
        np.abs(mode.compute_states(queries) @ samples.T - compute_gaussian(queries, inside)).max()
        < error**0.5
    )
    assert np.linalg.norm(mode.compute_states(queries), axis=1).max() < 1.1


def test_losses_decrease_to_zero():
    losses = WaveMode.from_half_width(3.0).compute_losses(3.0)
    assert (np.diff(losses) < 0).all()
    assert losses[-1] == 0

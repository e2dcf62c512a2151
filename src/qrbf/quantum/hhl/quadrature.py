"""Sums over all outcomes of a clock, at a cost linear in its number of bits."""

from functools import cache

import numpy as np
from scipy.linalg import eigh_tridiagonal

from qrbf.utils.typing import Array, IndexArray

_NODE_COUNT = 8
# The summand may be discontinuous between eighths of the clock's range.
_SECTOR_COUNT = 8


def build_summation_rules(singular_points: Array, bits: int) -> tuple[IndexArray, Array, Array]:
    """Build quadrature rules for ``sum(h(k) for k in range(2**bits))``, accurate to 1e-12.

    The range is halved until each panel is further from every singular point than it is long; a
    Gauss rule then sums the panel. Panels of eight outcomes are summed term by term.

    Parameters
    ----------
    singular_points : (rules, points) array
        For each rule, the positions on the clock's circle near which h has a pole or a kink.

    Returns
    -------
    rule : (panels,) array
        Which rule each panel belongs to.
    nodes, weights : (panels, nodes) arrays
    """
    length = 2**bits
    panel_size = min(length, max(_NODE_COUNT, length // _SECTOR_COUNT))
    rule = np.repeat(np.arange(len(singular_points)), length // panel_size)
    start = np.tile(np.arange(0.0, length, panel_size), len(singular_points))
    positions = np.ascontiguousarray(singular_points.T)
    panels = []
    while True:
        nodes, weights = _compute_gauss_rule(panel_size)
        distance = positions[:, rule] - (start + (panel_size - 1) / 2)
        distance -= length * np.rint(distance / length)
        is_resolved = (np.abs(distance).min(axis=0) > 1.5 * panel_size) | (
            panel_size <= _NODE_COUNT
        )
        panels.append(
            (
                rule[is_resolved],
                start[is_resolved, None] + nodes,
                np.tile(weights, (is_resolved.sum(), 1)),
            )
        )
        if is_resolved.all():
            rules, all_nodes, all_weights = map(np.concatenate, zip(*panels, strict=True))
            return rules, all_nodes, all_weights
        panel_size //= 2
        rule, start = rule[~is_resolved], start[~is_resolved]
        rule, start = np.concatenate([rule, rule]), np.concatenate([start, start + panel_size])


@cache
def _compute_gauss_rule(panel_size: int) -> tuple[Array, Array]:
    """Return nodes and weights that sum polynomials of degree 15 over a panel exactly."""
    if panel_size <= _NODE_COUNT:
        return np.arange(float(panel_size)), np.ones(panel_size)
    j = np.arange(1.0, _NODE_COUNT)
    recurrence = j / 2 * np.sqrt((float(panel_size) ** 2 - j**2) / (4 * j**2 - 1))
    nodes, vectors = eigh_tridiagonal(np.zeros(_NODE_COUNT), recurrence)
    return nodes + (panel_size - 1) / 2, panel_size * vectors[0] ** 2

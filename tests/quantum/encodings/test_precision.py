"""Overlaps of many modes, in float64 and in float32."""

import numpy as np
import pytest

from qrbf import QSVT, RBFRegressor
from qrbf.quantum.encodings.base import compute_hidden_layer, compute_network_outputs
from qrbf.quantum.encodings.coherent.encoding import CoherentEncoding
from qrbf.quantum.encodings.coherent.waves import WaveMode
from qrbf.quantum.encodings.frame import Frame

RANDOM = np.random.default_rng(0)
# Each mode's half width and qubits.
NARROW = [(width, int(width > 0.01) + (width > 0.1)) for width in np.geomspace(1e-3, 0.5, 40)]
WIDE = [(6.0, 5), (1.5, 1)]


@pytest.mark.parametrize("is_rotated", [False, True])
@pytest.mark.parametrize("truncations", [[*NARROW, (0.0, 0)], NARROW + WIDE, WIDE], ids=len)
def test_float32_overlaps_match_float64(truncations, is_rotated):
    widths = np.array([width for width, _ in truncations])
    axes = (
        np.linalg.qr(RANDOM.normal(size=(len(truncations), len(truncations))))[0]
        if is_rotated
        else None
    )
    modes = tuple(
        WaveMode.from_half_width(width).truncate_to(qubits) for width, qubits in truncations
    )
    encoding = CoherentEncoding(Frame(np.full(len(truncations), 50.0), axes, 3.0), modes)
    points = 3 * widths * np.clip(RANDOM.uniform(-1.2, 1.2, (90, len(truncations))), -1, 1)
    points = 50 + (points @ axes.T if is_rotated else points)
    float32_encoding, centers = encoding.reduce_precision(), points[:30]

    gram = encoding.build_gram(points).dense()
    assert 1e-9 < np.abs(float32_encoding.build_gram(points).dense() - gram).max() < 1e-5
    hidden = compute_hidden_layer(encoding, points, centers, False)
    assert (
        np.abs(compute_hidden_layer(float32_encoding, points, centers, False) - hidden).max() < 1e-5
    )
    assert (
        np.abs(
            compute_network_outputs(float32_encoding, points, centers, np.eye(30)) - hidden
        ).max()
        < 1e-5
    )


def test_fit_to_120_features_matches_closed_form():
    X = RANDOM.normal(size=(100, 120)) * np.geomspace(1, 0.01, 120)
    y = np.sin(X[:, 0]) + X[:, 1]
    model = RBFRegressor("samples", 4.0, 0.1, False, QSVT()).fit(X, y)
    plan = model.solver_.plan_
    values, vectors = np.linalg.eigh(plan.encoding.build_gram(X).dense())
    weights = vectors @ (plan.polynomial.compute_response(values / 100) / 100 * (vectors.T @ y))
    closed_form = compute_network_outputs(plan.encoding, X, X, weights[:, None])[:, 0]
    np.testing.assert_allclose(model.predict(X), closed_form, atol=1e-10, rtol=0)
    exact = RBFRegressor("samples", 4.0, 0.1, False).fit(X, y).predict(X)
    assert np.abs(closed_form - exact).max() / y.std() < model.solver_.deviation_ + 1e-4 < 0.01

import numpy as np
import pytest
from numpy.testing import assert_allclose

from qrbf.kernels import exponential


@pytest.mark.parametrize("use_table", [False, True])
@pytest.mark.parametrize("order", ["C", "F"])
def test_lookup_table_and_numpy_paths_match_exp(monkeypatch, use_table, order):
    monkeypatch.setattr(exponential, "IS_EXP_SCALAR", use_table)
    exponent = -(np.random.default_rng(0).uniform(0, 16, (700, 501)) ** 2)
    exponent[0, :6] = 0, 1e-13, -301, -1e7, -1e16, -1e29
    out = np.array(exponent, order=order)
    exponential.exponentiate_block(out, out, exponent.min())
    assert_allclose(out, np.exp(exponent), rtol=3e-15 if use_table else 2e-13, atol=1e-130)
    assert not out[0, 2:6].any()

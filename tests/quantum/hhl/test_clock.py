import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from quantum_reference import compute_clock_filter

from qrbf.quantum.hhl.clock import Clock
from qrbf.quantum.hhl.quadrature import build_summation_rules
from qrbf.quantum.hhl.swap import compute_partial_swap_rates


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    bits=st.integers(1, 11),
    steps=st.sampled_from([1, 3, 1000, 10**5]),
    mu=st.sampled_from([0, 1e-4, 0.05]),
    floor=st.sampled_from([0, 0.01]),
    signed=st.booleans(),
)
def test_quadrature_equals_the_sum_over_all_outcomes(bits, steps, mu, floor, signed):
    clock = Clock(bits, 5.0, mu, floor if floor > 2 * np.pi / 5 / 2**bits else 0, signed)
    on_grid = clock.resolution * np.array([0.5, 1])
    eigenvalues = np.r_[0, -1e-3, 1e-5, 0.013, 0.4, 1, np.minimum(on_grid, 1)]
    rates = compute_partial_swap_rates(eigenvalues, clock.time, steps)
    expected = np.diag(compute_clock_filter(np.diag(np.exp(rates)), clock))
    np.testing.assert_allclose(clock.compute_response(rates), expected, atol=1e-11 * clock.gain)
    np.testing.assert_allclose(
        np.diag(clock.compute_pair_response(rates)), expected, atol=1e-11 * clock.gain
    )


def test_time_step_is_a_power_of_the_partial_swap():
    eigenvalues = np.array([0, 0.3, 1])
    for time, steps in [(5.0, 1), (np.pi / 2, 1), (5.0, 40)]:
        swap_factors = np.cos(time / steps) + 1j * eigenvalues * np.sin(time / steps)
        step_factors = np.exp(compute_partial_swap_rates(eigenvalues, time, steps))
        np.testing.assert_allclose(step_factors, swap_factors**steps, atol=1e-13)


def test_a_trillion_swaps_keep_their_damping():
    rate = compute_partial_swap_rates(np.array([0.6]), 5.0, 10**12)[0]
    assert rate.real == pytest.approx(-25 * (1 - 0.36) / 2e12, rel=1e-9)
    assert rate.imag == pytest.approx(3, rel=1e-14)


def test_40_bit_clock_inverts_with_few_quadrature_nodes():
    clock, eigenvalues = Clock(40, 5.0, 1e-6, 0, False), np.array([1e-7, 1e-3, 0.9])
    response = clock.compute_response(compute_partial_swap_rates(eigenvalues, clock.time, None))
    np.testing.assert_allclose(response, 1 / (eigenvalues + 1e-6), rtol=1e-10)
    assert build_summation_rules(np.array([[0, 1e9]]), 40)[1].size < 2000

import numpy as np

from qrbf.paper import identities


def test_overlaps_converge_to_the_gaussian():
    identity = identities.compute_overlaps()
    x, y = identities.FIXED_POINT, identities.get_moving_points()
    # On one qubit, (2.2) is (1, x) before it is normalised.
    by_hand = (1 + x * y) / np.hypot(1, x) / np.hypot(1, y)
    np.testing.assert_allclose(identity.left[1], by_hand, atol=1e-15, rtol=0)
    errors = list(identity.errors.values())
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < 1e-14


def test_the_circuits_reduced_state_converges_to_the_kernel():
    identity = identities.compute_reduced_states()
    for state in identity.left.values():
        np.testing.assert_allclose(np.diag(state), 1)
    errors = list(identity.errors.values())
    assert errors == sorted(errors, reverse=True)
    assert errors[0] > 0.1
    assert errors[-1] < 1e-12

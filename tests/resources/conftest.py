import numpy as np
import pytest


@pytest.fixture(scope="session")
def wave():
    """Noisy rows of two features, as many as asked for."""

    def generate_rows(count, seed=0):
        random = np.random.default_rng(seed)
        X = random.uniform(-1, 1, (count, 2))
        return X, np.sin(2 * X[:, 0]) + X[:, 1] + 0.3 * random.standard_normal(count)

    return generate_rows

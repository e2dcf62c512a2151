"""An unoptimised reference implementation of the classical network, from the equations."""

import numpy as np

XOR_X = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])
XOR_Y = np.array([1.0, -1, -1, 1])
XOR_SIGMA = 2**-0.5


def compute_gaussian_matrix(points, centers, sigma):
    """Compute the Gaussian kernel matrix, equation (2.1)."""
    return np.exp(-((points[:, None] - centers[None]) ** 2).sum(axis=2) / (2 * sigma**2))


def fit_reference_network(
    X,
    y,
    sigma,
    alpha,
    centers=None,
    fit_intercept=True,
    sample_weight=None,
    kernel=compute_gaussian_matrix,
):
    """Fit the exact network, and return its predict function. Type I if `centers` is None."""
    u = np.ones(len(X)) if sample_weight is None else np.asarray(sample_weight, float)
    mean = np.average(y, axis=0, weights=u) if fit_intercept else 0
    root = np.diag(np.sqrt(u))
    r = root @ (y - mean)
    if centers is None:
        A = root @ kernel(X, X, sigma) @ root
        w = root @ np.linalg.lstsq(A + alpha * np.eye(len(X)), r)[0]
        return lambda points: kernel(points, X, sigma) @ w + mean

    def compute_hidden_layer(points):
        A = kernel(points, centers, sigma)
        return np.column_stack([A, np.ones(len(A))]) if fit_intercept else A

    A = root @ compute_hidden_layer(X)
    ridge = np.sqrt(alpha) * np.eye(A.shape[1])
    zeros = np.zeros((len(ridge), *r.shape[1:]))
    w = np.linalg.lstsq(np.vstack([A, ridge]), np.concatenate([r, zeros]))[0]
    return lambda points: compute_hidden_layer(points) @ w + mean


def make_sine_data(size, features=3, outputs=None, seed=0):
    """Generate normal samples with noisy sinusoidal targets of about unit scale."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(size, features))
    shape = () if outputs is None else (outputs,)
    y = np.sin(X @ rng.normal(size=(features, *shape)) * 1.5 / features**0.5)
    return X, y + 0.1 * rng.normal(size=y.shape)

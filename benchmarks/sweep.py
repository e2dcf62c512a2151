"""Inputs unlike those that the code was tuned on: the ends of every range, and real tables.

A width is given as a multiple of the usual distance between rows.
"""

from functools import partial
from types import SimpleNamespace

import numpy as np
from scipy import ndimage
from scipy.linalg.blas import dgemv, dsyrk
from scipy.linalg.lapack import dposv
from scipy.sparse.linalg import cg
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import load_digits, make_blobs, make_friedman1
from sklearn.linear_model import SGDRegressor
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import scale

from benchmarks import scores
from benchmarks.classical import (
    compute_residual,
    make_fit_contestant,
    make_grid_search,
    make_kernel_ridge,
    make_network,
    make_predict_job,
    make_score_job,
    make_type_one_job,
    prepare_faiss_ridge,
    prepare_ridge,
)
from benchmarks.emulator import make_epsilon_job
from benchmarks.harness import Job
from qrbf import HHL, LMS, QSVT, RLS, ConjugateGradient, RBFRegressor

QUERIES = 2000


def encode_labels(labels):
    return np.where(labels[:, None] == np.unique(labels), 1.0, -1.0)


def make_plane(rows):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, 2))
    return X, np.sin(3 * X[:, 0]) * X[:, 1] + random.normal(0, 0.2, rows)


def make_twenty_features(rows):
    X, y = make_friedman1(rows, 20, noise=1.0, random_state=1)
    return scale(X), y


def make_clusters(rows):
    """Ten classes of five clusters each."""
    X, cluster = make_blobs(rows, 12, centers=50, cluster_std=3.0, random_state=0)
    return scale(X), encode_labels(cluster % 10)


def make_images(rows):
    """scikit-learn's digits at 28 by 28 pixels, shifted and with noise."""
    digits, random = load_digits(), np.random.default_rng(0)
    large = np.pad(ndimage.zoom(digits.images / 16, (1, 3, 3), order=1), ((0, 0), (4, 4), (4, 4)))
    windows = np.lib.stride_tricks.sliding_window_view(large, (28, 28), axis=(1, 2))
    chosen = random.integers(len(large), size=rows)
    X = windows[chosen, *random.integers(5, size=(2, rows))].reshape(rows, -1)
    return X + random.normal(0, 0.1, X.shape), encode_labels(digits.target[chosen])


def make_diamonds(rows):
    X, y = scores.load_diamonds("diamonds")
    distinct = np.unique(X, axis=0, return_index=True)[1]
    order = np.random.default_rng(0).permutation(distinct)[:rows]
    return scale(X)[order], y.to_numpy()[order]


def make_case(source, size, width, alpha, queries=QUERIES):
    X, y = source(size + queries)
    y, sigma = y - y[:size].mean(axis=0), width * float(np.median(pdist(X[:300])))
    settings = {"sigma": sigma, "gamma": 0.5 / sigma**2, "alpha": alpha}
    return SimpleNamespace(X=X[:size], y=y[:size], queries=X[size:], truth=y[size:], **settings)


def get_title(source):
    return source.__name__.removeprefix("make_").replace("_", " ")


def describe_case(work, source, size, width, alpha, **more):
    """A job's name and its data."""
    name = f"{work}, {get_title(source)}, M = {size:,}, width {width:g}, alpha {alpha:g}"
    return name, partial(make_case, source, size, width, alpha, **more)


def make_type_two_job(centers, *settings):
    ours = make_fit_contestant(partial(make_network, centers=centers))
    peers = {"faiss + Ridge": partial(prepare_faiss_ridge, centers=centers)}
    return make_score_job(*describe_case(f"type II, K = {centers:,}", *settings), ours, peers)


def prepare_scipy_cg(data):
    def solve_system():
        matrix = rbf_kernel(data.X, gamma=data.gamma)
        matrix.flat[:: len(matrix) + 1] += data.alpha
        return cg(matrix, data.y, rtol=1e-10)[0]

    return solve_system


def prepare_our_cg(data):
    model = make_network(data).set_params(solver=ConjugateGradient())
    return lambda: model.fit(data.X, data.y).weights_


def get_first_rows(X):
    return X[:256]


def make_online_contestant(solver, count):
    """One pass in `count` batches, with the first rows as centres."""

    def prepare_run(data):
        def fit_batches():
            model = RBFRegressor(get_first_rows(data.X), data.sigma, data.alpha, solver=solver)
            for X, y in split_batches(data, count):
                model.partial_fit(X, y)
            return model.predict

        return fit_batches

    return prepare_run


def make_hidden_layer(data, centers):
    """With few features, SciPy's distances are quicker than scikit-learn's kernel."""
    if centers.shape[1] > 4:
        return partial(rbf_kernel, Y=centers, gamma=data.gamma)

    def compute_layer(X):
        squares = cdist(X, centers, "sqeuclidean")
        return np.exp(np.multiply(squares, -data.gamma, out=squares), out=squares)

    return compute_layer


def make_averaged_sgd(data, hidden, **settings):
    """A constant step that suits the hidden layer, which scores far above the default's."""
    step = 0.5 / (1 + np.mean(np.sum(hidden(data.X[:200]) ** 2, axis=1)))
    ridge = data.alpha / len(data.X)
    return SGDRegressor(
        alpha=ridge, learning_rate="constant", eta0=step, tol=None, random_state=0, **settings
    )


def prepare_online_sgd(count, data):
    hidden = make_hidden_layer(data, get_first_rows(data.X))

    def fit_batches():
        model = make_averaged_sgd(data, hidden, average=len(data.X) // 2, shuffle=False)
        for X, y in split_batches(data, count):
            model.partial_fit(hidden(X), y)
        return lambda points: model.predict(hidden(points))

    return fit_batches


def prepare_online_sums(count, data):
    """The normal equations, solved after each batch."""
    centers = get_first_rows(data.X)
    hidden = make_hidden_layer(data, centers)

    def fit_batches():
        gram, moments = data.alpha * np.eye(len(centers), order="F"), 0
        for X, y in split_batches(data, count):
            columns = hidden(X).T
            gram = dsyrk(1.0, columns, 1.0, gram, overwrite_c=True)
            moments += dgemv(1.0, columns, y)
            weights = dposv(gram, moments)[1]
        return lambda points: hidden(points) @ weights

    return fit_batches


def make_lms_job(name, data, centers, our_epochs, their_epochs):
    """Each side runs the fewest epochs, by doubling, that come within 0.005 of the same score."""

    def make_ours(data):
        given = "samples" if centers is None else centers(data.X)
        return RBFRegressor(given, data.sigma, data.alpha, solver=LMS(max_epochs=our_epochs))

    def prepare_sgd(data):
        hidden = make_hidden_layer(data, data.X if centers is None else centers(data.X))
        later_half = len(data.X) * their_epochs // 2

        def fit_batches():
            model = make_averaged_sgd(data, hidden, average=later_half, max_iter=their_epochs)
            model.fit(hidden(data.X), data.y)
            return lambda points: model.predict(hidden(points))

        return fit_batches

    return make_score_job(name, data, make_fit_contestant(make_ours), {"SGDRegressor": prepare_sgd})


def make_type_one_rls(data):
    return make_network(data).set_params(solver=RLS())


def make_type_two_rls(data):
    return RBFRegressor(get_first_rows(data.X), data.sigma, data.alpha, solver=RLS())


def split_batches(data, count):
    return zip(np.split(data.X, count), np.split(data.y, count), strict=True)


def make_online_job(solver, peer, peer_name, count, *settings):
    name, data = describe_case(f"{type(solver).__name__}.partial_fit, {count} batches", *settings)
    return make_score_job(
        name, data, make_online_contestant(solver, count), {peer_name: partial(peer, count)}
    )


JOBS = [
    *(
        make_type_one_job(*describe_case("type I", *settings), peer)
        for *settings, peer in [
            (make_twenty_features, 50, 1, 0.1, "KernelRidge"),
            (make_plane, 4000, 0.2, 1e-6, "KernelRidge"),
            (make_plane, 4000, 0.02, 1, "himalaya CG"),
            (make_twenty_features, 4000, 0.15, 10, "himalaya CG"),
            (make_twenty_features, 4000, 10, 1e-3, "KernelRidge"),
            (make_clusters, 4000, 0.5, 1e-3, "KernelRidge"),
            (make_clusters, 4000, 0.5, 10, "himalaya CG"),
            (make_images, 4000, 0.7, 0.1, "KernelRidge"),
            (make_diamonds, 6000, 1, 1e-4, "KernelRidge"),
        ]
    ),
    *(
        make_predict_job(*describe_case("predict 20,000 rows", *settings, queries=20_000))
        for settings in [
            (make_plane, 4000, 0.02, 1),
            (make_clusters, 4000, 0.5, 1),
            (make_images, 4000, 0.7, 0.1),
        ]
    ),
    make_type_two_job(100, make_plane, 1_000_000, 0.2, 10),
    make_type_two_job(256, make_twenty_features, 1_000_000, 1, 1e-6),
    make_type_two_job(256, make_clusters, 200_000, 0.3, 1),
    make_type_two_job(500, make_images, 50_000, 0.7, 0.01),
    make_type_two_job(2000, make_diamonds, 50_000, 1, 1e-3),
    *(
        make_score_job(
            f"tuning and fit, {get_title(source)}, M = 1,500",
            partial(make_case, source, 1500, 1, 1),
            make_fit_contestant(lambda data: RBFRegressor()),
            {"GridSearchCV, 5 x 10, two jobs": make_fit_contestant(make_grid_search)},
        )
        for source in (make_images, make_diamonds)
    ),
    Job(
        *describe_case("ConjugateGradient", make_diamonds, 4000, 1, 0.1),
        prepare_our_cg,
        {"SciPy's cg": prepare_scipy_cg},
        "residual",
        compute_residual,
        1e-6,
    ),
    *(
        make_online_job(*contestants, *settings)
        for contestants in [
            (LMS(), prepare_online_sgd, "SGDRegressor"),
            (RLS(), prepare_online_sums, "SciPy's BLAS"),
        ]
        for settings in [
            (100, make_plane, 100_000, 0.2, 1),
            (5, make_twenty_features, 250_000, 1, 1),
        ]
    ),
    make_score_job(
        *describe_case("RLS, type I", make_clusters, 4000, 0.5, 1e-3),
        make_fit_contestant(make_type_one_rls),
        {"KernelRidge": make_fit_contestant(make_kernel_ridge)},
    ),
    make_score_job(
        *describe_case("RLS, K = 256", make_twenty_features, 300_000, 1, 1e-6),
        make_fit_contestant(make_type_two_rls),
        {"Ridge": partial(prepare_ridge, get_first_rows)},
    ),
    make_lms_job(*describe_case("LMS, type I", make_twenty_features, 4000, 1, 1), None, 1, 4),
    make_lms_job(*describe_case("LMS, K = 256", make_plane, 200_000, 0.2, 1), get_first_rows, 2, 2),
    *(
        make_epsilon_job(*describe_case(f"emulated {name}", *settings), solver)
        for name, solver in {"QSVT": QSVT(), "Theorem 1": HHL()}.items()
        for settings in [
            (make_plane, 4000, 0.1, 0.1),
            (make_diamonds, 4000, 1, 1),
            (make_images, 1000, 1, 1),
        ]
    ),
]

"""Whole processes, from start to end: the commands beside scripts that do the same by hand."""

import json
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from sklearn.metrics import r2_score

from benchmarks.harness import Job
from benchmarks.scale import make_rows
from benchmarks.sweep import make_clusters, make_images, make_plane, make_twenty_features
from qrbf import cli

QRBF = Path(sys.executable).with_name("qrbf")
FIT = """
import pickle, faiss, pandas as pd
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
table = pd.read_csv("train.csv", engine="pyarrow")
y = table.pop("y")
mean, deviation = table.mean(), table.std()
X = ((table - mean) / deviation).to_numpy()
means = faiss.Kmeans(X.shape[1], 256, niter=10, seed=0)
means.train(X.astype("float32"))
centers = means.centroids.astype(float)
ridge = Ridge(1.0, copy_X=False).fit(rbf_kernel(X, centers, gamma=1 / 32), y)
with open("model.pickle", "wb") as stream:
    pickle.dump((mean, deviation, centers, ridge), stream)
"""
PREDICT = """
import pickle, pandas as pd
from sklearn.metrics.pairwise import rbf_kernel
with open("model.pickle", "rb") as stream:
    mean, deviation, centers, ridge = pickle.load(stream)
X = (pd.read_csv("new.csv", engine="pyarrow")[mean.index] - mean) / deviation
found = ridge.predict(rbf_kernel(X, centers, gamma=1 / 32))
pd.DataFrame({"prediction": found}).to_csv("out.csv", index=False)
"""
OUR_STEPS = (
    [QRBF, "fit", "train.csv", "--target=y", "--centers=256", "--sigma=4", "--alpha=1", "-o", "m"],
    [QRBF, "predict", "m", "new.csv", "-o", "out.csv"],
)
PEER_STEPS = [sys.executable, "-c", FIT], [sys.executable, "-c", PREDICT]
WIDE_FIT = """
import pickle, pandas as pd
from sklearn.kernel_ridge import KernelRidge
table = pd.read_csv("train.csv", engine="pyarrow")
signs = 2.0 * pd.get_dummies(table.pop("y")) - 1
mean, deviation = table.mean(), table.std()
ridge = KernelRidge(0.1, kernel="rbf", gamma=1 / 800).fit((table - mean) / deviation, signs)
with open("model.pickle", "wb") as stream:
    pickle.dump((mean, deviation, signs.columns, ridge), stream)
"""
WIDE_PREDICT = """
import pickle, pandas as pd
with open("model.pickle", "rb") as stream:
    mean, deviation, classes, ridge = pickle.load(stream)
X = (pd.read_csv("new.csv", engine="pyarrow")[mean.index] - mean) / deviation
pd.DataFrame({"prediction": classes[ridge.predict(X).argmax(axis=1)]}).to_csv("out.csv")
"""
OUR_WIDE_STEPS = (
    [QRBF, "fit", "train.csv", "--target=y", "--sigma=20", "--alpha=0.1", "-o", "m"],
    OUR_STEPS[1],
)
PEER_WIDE_STEPS = [sys.executable, "-c", WIDE_FIT], [sys.executable, "-c", WIDE_PREDICT]


def write_friedman_files(size):
    directory, new = TemporaryDirectory(), make_rows(size, seed=1)
    make_rows(size, seed=0).round(6).to_csv(Path(directory.name, "train.csv"), index=False)
    new.round(6).to_csv(Path(directory.name, "new.csv"), index=False)
    return SimpleNamespace(directory=directory, truth=new.y)


def write_tables(source, size, new):
    """Rows of `benchmarks.sweep` as two files, with a letter for each class."""
    (X, y), directory = source(size + new), TemporaryDirectory()
    y = y if y.ndim == 1 else np.array(list("abcdefghij"))[y.argmax(axis=1)]
    table = pa.Table.from_pandas(pd.DataFrame(X.round(5)).add_prefix("x").assign(y=y))
    for name, part in {"train.csv": table[:size], "new.csv": table[size:]}.items():
        pyarrow.csv.write_csv(part, Path(directory.name, name))
    return SimpleNamespace(directory=directory, truth=y[size:])


def run_process(command, directory=None):
    return subprocess.run(command, cwd=directory, check=True, capture_output=True).stdout


def fit_and_predict(steps, data):
    return lambda: [run_process(step, data.directory.name) for step in steps]


def compute_r2(data, _):
    return r2_score(data.truth, pd.read_csv(Path(data.directory.name, "out.csv")).prediction)


def compute_accuracy(data, _):
    return np.mean(data.truth == pd.read_csv(Path(data.directory.name, "out.csv")).prediction)


def make_command_contestant(line, fit=None):
    """One command on the data's files; with `fit`, on the QSVT model m of these options."""

    def prepare_run(data):
        if fit is not None:
            table, model = (str(Path(data.directory.name, name)) for name in ("train.csv", "m"))
            with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
                cli.run(["fit", table, "--target=y", "--solver=qsvt", "-o", model, *fit.split()])
        return partial(run_process, [QRBF, *line.split()], data.directory.name)

    return prepare_run


def make_process_contestant(*command):
    return lambda _: partial(run_process, command)


def make_python_contestant(program):
    return make_process_contestant(sys.executable, "-c", program)


def get_max_deviation(_, output):
    methods = json.loads(output)["methods"]
    return max(method["deviation"] for method in methods if method["emulated"])


JOBS = [
    *(
        Job(
            f"qrbf fit and predict, CSV of {size:,} rows by 16, K = 256",
            partial(write_friedman_files, size),
            partial(fit_and_predict, OUR_STEPS),
            {"pandas, faiss and Ridge": partial(fit_and_predict, PEER_STEPS)},
            "test R²",
            compute_r2,
            0.005,
            is_score=True,
        )
        for size in (10_000, 1_000_000)
    ),
    Job(
        "qrbf compare",
        dict,
        make_process_contestant(QRBF, "compare", "--json"),
        {},
        "deviation",
        get_max_deviation,
        0.01,
    ),
    Job(
        "qrbf fit and predict, CSV of 2,000 images by 784, ten classes",
        partial(write_tables, make_images, 2000, 2000),
        partial(fit_and_predict, OUR_WIDE_STEPS),
        {"pandas and KernelRidge": partial(fit_and_predict, PEER_WIDE_STEPS)},
        "test accuracy",
        compute_accuracy,
        0.005,
        is_score=True,
    ),
    Job(
        "qrbf compare, CSV of 1,000 rows, ten classes",
        partial(write_tables, make_clusters, 1000, 1),
        make_command_contestant("compare train.csv --target y --json"),
        {},
        "deviation",
        get_max_deviation,
        0.01,
    ),
    Job(
        "qrbf predict --shots, CSV of 1,000,000 rows by 2, K = 32",
        partial(write_tables, make_plane, 10_000, 1_000_000),
        make_command_contestant(
            "predict m new.csv --shots auto -o out.csv", "--centers 32 --sigma 0.4 --alpha 10"
        ),
        {},
    ),
    Job(
        "qrbf estimate, 300 images by 784, ten classes",
        partial(write_tables, make_images, 300, 1),
        make_command_contestant("estimate m --json", "--sigma 40 --alpha 1"),
        {},
    ),
    Job(
        "qrbf circuit to OpenQASM, 50 rows by 20",
        partial(write_tables, make_twenty_features, 50, 1),
        make_command_contestant("circuit m new.csv -o out.qasm", "--sigma 6 --alpha 0.1"),
        {},
    ),
    Job("qrbf --help", dict, make_process_contestant(QRBF, "--help"), {}),
    *(
        Job(
            program,
            dict,
            make_python_contestant(program),
            {"KernelRidge": make_python_contestant("import sklearn.kernel_ridge")},
        )
        for program in ("import qrbf", "from qrbf import RBFRegressor")
    ),
]

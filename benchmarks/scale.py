"""Past what fits in memory: Parquet through the command line, Dask arrays, and a large type I."""

from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.datasets import make_friedman1
from sklearn.metrics import r2_score

import qrbf
from benchmarks.classical import (
    CENTERS,
    compute_residual,
    make_friedman,
    make_network,
    make_score_job,
    prepare_faiss_ridge,
    prepare_our_weights,
)
from benchmarks.harness import Job
from qrbf.cli import run

GROUP_ROWS = 1_000_000


def make_rows(count, seed):
    X, y = make_friedman1(count, 16, noise=1.0, random_state=seed)
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def write_parquet_file(groups):
    """A file of this many row groups, in a directory that is deleted with the result."""
    directory, test = TemporaryDirectory(), make_rows(20_000, seed=groups)
    path = Path(directory.name, "rows.parquet")
    with pq.ParquetWriter(path, pa.Schema.from_pandas(test)) as writer:
        for seed in range(groups):
            writer.write_table(pa.Table.from_pandas(make_rows(GROUP_ROWS, seed)))
    return SimpleNamespace(
        directory=directory, path=path, model=path.with_suffix(".npz"), test=test
    )


def run_command(*words):
    with redirect_stdout(StringIO()), redirect_stderr(StringIO()) as notes:
        if run(list(map(str, words))):
            raise RuntimeError(notes.getvalue())


def fit_file(data):
    def fit():
        run_command("fit", data.path, "--target", "y", "--centers", CENTERS, "-o", data.model)
        return qrbf.load(data.model).predict

    return fit


def compute_file_score(data, predict):
    return r2_score(data.test.y, predict(data.test))


def fit_dask_array(data):
    import dask.array as da

    X, y = da.from_array(data.X, (250_000, -1)), da.from_array(data.y, 250_000)
    return lambda: make_network(data, CENTERS).fit(X, y).predict


JOBS = [
    *(
        Job(
            f"qrbf fit, Parquet of {groups * GROUP_ROWS:,} rows by 16, K = {CENTERS}",
            partial(write_parquet_file, groups),
            fit_file,
            {},
            "test R²",
            compute_file_score,
            0.005,
            is_score=True,
        )
        for groups in (2, 20)
    ),
    make_score_job(
        f"type II fit, Dask array, M = 2,000,000, K = {CENTERS}",
        partial(make_friedman, 2_000_000, features=16, sigma=4.0, queries=20_000),
        fit_dask_array,
        {"faiss + Ridge, in memory": prepare_faiss_ridge},
    ),
    *(
        Job(
            f"type I fit, M = 50,000, alpha {alpha:g}",
            partial(make_friedman, 50_000, alpha=alpha),
            prepare_our_weights,
            {},
            "residual",
            compute_residual,
            1e-6,
        )
        for alpha in (1.0, 0.01)
    ),
]

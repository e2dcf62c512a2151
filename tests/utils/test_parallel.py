import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from numpy.testing import assert_array_equal
from reference import make_sine_data
from threadpoolctl import OpenBLASController, threadpool_info, threadpool_limits

from qrbf import RBFRegressor
from qrbf.utils import parallel
from qrbf.utils.parallel import fold_blocks, limit_blas_threads, map_blocks


def get_blas_threads():
    return {entry["num_threads"] for entry in threadpool_info() if entry["user_api"] == "blas"}


def get_max_blas_threads():
    return max(get_blas_threads())


def test_results_combine_in_order_when_blocks_finish_out_of_order():
    def wrap_index(index):
        time.sleep(0.02 * (index == 0))
        return [index]

    with threadpool_limits(2):
        assert fold_blocks(wrap_index, range(9), list.__add__) == list(range(9))


def test_map_blocks_can_be_nested():
    with threadpool_limits(2):
        assert map_blocks(lambda n: sum(map_blocks(abs, range(n))), [3, 4, 5]) == [3, 6, 10]


def test_an_error_propagates_and_the_blas_limit_is_restored():
    map_blocks(abs, [1, 2])
    with threadpool_limits(2):
        before = get_blas_threads()
        with pytest.raises(ZeroDivisionError):
            map_blocks(lambda n: 1 / n, [2, 1, 0, 3])
        assert get_blas_threads() == before


def test_aers_single_threaded_blas_does_not_lower_the_thread_count():
    program = """
import qiskit_aer, scipy.linalg, threadpoolctl, qrbf.utils.parallel
with threadpoolctl.threadpool_limits(2), qrbf.utils.parallel.limit_blas_threads() as threads:
    print(threads)
"""
    assert subprocess.check_output([sys.executable, "-c", program]).split() == [b"2"]


def run_overlapping(inspect):
    """Enter on thread 1, enter on 2, exit on 1, exit on 2. Return `inspect()` after each step."""
    observed = []
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        stacks = {first: ExitStack(), second: ExitStack()}
        for thread, stack in stacks.items():
            assert thread.submit(stack.enter_context, limit_blas_threads()).result() == 2
            observed.append(thread.submit(inspect).result())
        for thread, stack in stacks.items():
            thread.submit(stack.close).result()
            observed.append(thread.submit(inspect).result())
    return observed


def test_overlapping_limits_are_restored_by_the_last_thread_to_exit():
    with threadpool_limits(2):
        # Release threadpoolctl's ownership of OpenBLAS, as when the user sets no limit.
        getattr(OpenBLASController, "clear_controlling_thread", lambda: None)()
        assert run_overlapping(get_max_blas_threads) == [1, 1, 1, 2]


def test_worker_threads_limit_blas_inside_the_main_threads_limit():
    with threadpool_limits(2):
        assert run_overlapping(get_max_blas_threads) == [1, 1, 1, 2]


def test_a_limit_that_other_code_restores_during_a_fit_is_kept():
    with threadpool_limits(2):
        other_limit = threadpool_limits(1)
        with limit_blas_threads():
            other_limit.restore_original_limits()
        assert get_max_blas_threads() == 2


class MockBlas:
    """A BLAS of unknown scope, like MKL, whose scope depends on threadpoolctl's version."""

    def __init__(self, storage):
        self.storage = storage

    @property
    def num_threads(self):
        return getattr(self.storage, "count", 2)

    def set_num_threads(self, count):
        self.storage.count = count


@pytest.mark.parametrize(
    ("storage_type", "expected"), [(threading.local, [1, 1, 2, 2]), (SimpleNamespace, [1, 1, 1, 2])]
)
def test_limits_of_either_scope_apply_in_every_thread(monkeypatch, storage_type, expected):
    library, barrier = MockBlas(storage_type()), threading.Barrier(2, timeout=30)
    monkeypatch.setattr(parallel, "_find_blas_libraries", lambda: [library])
    monkeypatch.setattr(parallel, "_states_by_process", {})

    def get_limit_in_block(_):
        barrier.wait()
        return library.num_threads

    assert run_overlapping(lambda: library.num_threads) == expected
    assert map_blocks(get_limit_in_block, [0, 1]) == [1, 1]
    assert library.num_threads == 2


def test_overlapping_fits_are_bit_identical_to_a_single_fit():
    X, y = make_sine_data(900, 5)

    def fit_weights(_):
        return RBFRegressor("samples", 1.0, 1e-3).fit(X, y).weights_

    with threadpool_limits(2), ThreadPoolExecutor(3) as pool:
        expected = fit_weights(None)
        for actual in pool.map(fit_weights, range(6)):
            assert_array_equal(actual, expected)
        assert get_max_blas_threads() == 2

"""Parallel execution of blocks, with results that do not depend on the thread count.

Block boundaries depend only on the problem's size, and BLAS is single-threaded inside a block.
The thread count is BLAS's own, as set by ``OMP_NUM_THREADS`` or threadpoolctl.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from threading import Lock, local
from typing import Any, TypeVar

from threadpoolctl import LibController, ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_inside_block = ContextVar("inside_block", default=False)


def _find_blas_libraries() -> list[LibController]:
    """Return the multithreaded BLAS libraries. Qiskit Aer's is not one, and always reports 1."""
    import scipy.linalg  # noqa: F401  (it loads a BLAS of its own)

    libraries = ThreadpoolController().select(user_api="blas").lib_controllers
    return [
        library for library in libraries if getattr(library, "threading_layer", None) != "disabled"
    ]


def _set_thread_limit(library: LibController, thread_count: int) -> None:
    """Set the library's limit from any thread.

    threadpoolctl 3.8's ``set_num_threads`` does nothing to OpenBLAS in any thread but the first
    that called it, which may be the user's or another fit's.
    """
    getattr(library, "_real_set_num_threads", library.set_num_threads)(thread_count)


def _has_thread_local_limit(library: LibController) -> bool:
    """Probe the limit's scope, which for MKL and OpenMP varies with the OS and threadpoolctl."""
    if getattr(library, "threading_layer", None) == "pthreads":
        return False
    original_count = library.num_threads
    with ThreadPoolExecutor(1) as executor:
        executor.submit(_set_thread_limit, library, 1 if original_count > 1 else 2).result()
    is_thread_local = library.num_threads == original_count
    _set_thread_limit(library, original_count)
    return is_thread_local


class _BlasLimit:
    """A reference-counted limit of one thread on `libraries`."""

    def __init__(self, libraries: list[LibController]) -> None:
        self._libraries, self._reference_count = libraries, 0
        self._original_counts: list[int] = []

    def acquire_reference(self) -> list[int]:
        """Apply the limit, and return the libraries' thread counts without it."""
        if not self._reference_count:
            self._original_counts = [library.num_threads for library in self._libraries]
            for library in self._libraries:
                _set_thread_limit(library, 1)
        self._reference_count += 1
        return self._original_counts

    def release_reference(self) -> None:
        self._reference_count -= 1
        if not self._reference_count:
            for library, count in zip(self._libraries, self._original_counts, strict=True):
                # Any other value was set in the meantime, as when the caller's own limit ended.
                if library.num_threads == 1:
                    _set_thread_limit(library, count)


class _ProcessState:
    """A process's thread pool and BLAS limits. `lock` guards the limits."""

    def __init__(self) -> None:
        self.pool = ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="qrbf")
        self.lock, self._thread_state = Lock(), local()
        self._process_limit: _BlasLimit | None = None
        self._thread_local_libraries: list[LibController] = []

    def get_limits(self) -> tuple[_BlasLimit, _BlasLimit]:
        """Return the limit that all threads share, and the calling thread's own."""
        if self._process_limit is None:
            libraries = _find_blas_libraries()
            self._thread_local_libraries = list(filter(_has_thread_local_limit, libraries))
            shared = [
                library for library in libraries if library not in self._thread_local_libraries
            ]
            self._process_limit = _BlasLimit(shared)
        if not hasattr(self._thread_state, "limit"):
            self._thread_state.limit = _BlasLimit(self._thread_local_libraries)
        return self._process_limit, self._thread_state.limit


_states_by_process: dict[int, _ProcessState] = {}


def _get_process_state() -> _ProcessState:
    """Return this process's state. It is keyed by PID because threads do not survive a fork.

    Unlike `functools.cache`, ``setdefault`` is atomic.
    """
    pid = os.getpid()
    return _states_by_process.get(pid) or _states_by_process.setdefault(pid, _ProcessState())


@contextmanager
def limit_blas_threads() -> Iterator[int]:
    """Limit BLAS to one thread, and yield its original thread count, which `map_blocks` uses.

    Idle BLAS threads spin, so one threaded call between two `map_blocks` slows the second.
    """
    state = _get_process_state()
    with state.lock:
        limits = state.get_limits()
        thread_counts = [count for limit in limits for count in limit.acquire_reference()]
    try:
        yield min(thread_counts or [os.cpu_count() or 1])
    finally:
        with state.lock:
            for limit in limits:
                limit.release_reference()


def split_range(length: int, size: int) -> list[slice]:
    """Split ``range(length)`` into slices of at most `size` indices."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def map_blocks(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Compute ``[function(item) for item in items]`` on all threads, starting items in order."""
    if len(items) <= 1 or _inside_block.get():
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    pending_indices = iter(range(len(items)))

    def process_pending() -> None:
        _inside_block.set(True)
        try:
            with limit_blas_threads():  # A thread-local limit must be set in each worker.
                for index in pending_indices:
                    results[index] = function(items[index])
        finally:
            list(pending_indices)  # After an error or Ctrl-C, the other threads start no item.

    with limit_blas_threads() as thread_count:
        pool, worker_count = _get_process_state().pool, min(thread_count, len(items)) - 1
        futures = [pool.submit(copy_context().run, process_pending) for _ in range(worker_count)]
        try:
            copy_context().run(process_pending)
        finally:
            started = [future for future in futures if not future.cancel()]
            wait(started)
        for future in started:
            future.result()
    return results


def fold_blocks(
    function: Callable[[Item], Result], items: Sequence[Item], combine: Callable[..., Any]
) -> Result:
    """Compute ``reduce(combine, map(function, items))`` on all threads, in bounded memory."""
    completed: dict[int, Result] = {}
    total: Any = None
    next_index, lock = 0, Lock()

    def process_item(index: int) -> None:
        nonlocal next_index, total
        completed[index] = function(items[index])
        with lock:
            while next_index in completed:
                result = completed.pop(next_index)
                total = combine(total, result) if next_index else result
                next_index += 1

    map_blocks(process_item, range(len(items)))
    return total

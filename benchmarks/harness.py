"""Jobs, and how one contestant is measured in a process of its own.

To add jobs, put a module in this directory with a list ``JOBS``; `benchmarks.classical` is one.
Each process imports that module anew, so import the peers inside the contestants.
"""

import math
import re
import signal
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from multiprocessing import active_children, get_context
from pathlib import Path
from typing import Any

OURS = "qrbf"

_REPEAT_SECONDS, _MAX_REPEATS = 1.5, 15
# A first run pays for touching new memory, which can double the time of a dense peer.
_SECOND_RUN_SECONDS = 25
_SETUP_SECONDS = 300

Contestant = Callable[[Any], Callable[[], Any]]


@dataclass(frozen=True)
class Job:
    """One piece of work for qrbf and its peers.

    Attributes
    ----------
    data : function
        Makes the input. Not timed.
    ours, peers : function, and functions by name
        ``contestant(data)`` prepares, and returns the function to time.
    measure, accuracy : str, function
        ``accuracy(data, result)`` is the figure of that name for what the timed function
        returned. Not timed. A job with no result has neither.
    tolerance : float
        The largest error that counts as accurate. With `is_score`, how far qrbf's figure may
        be below the best peer's; a peer's time then counts whatever its score.
    limit : float
        Seconds after which a run is stopped. With `stop_slow_peers`, a peer is also stopped once
        it has taken much longer than an earlier, accurate peer.
    sizes : function or None
        ``sizes(data)`` describes circuits, by contestant. It may name peers too slow to time.
    """

    name: str
    data: Callable[[], Any]
    ours: Contestant
    peers: dict[str, Contestant]
    measure: str = ""
    accuracy: Callable[[Any, Any], float] | None = None
    tolerance: float = 0.0
    is_score: bool = False
    limit: float = 120.0
    stop_slow_peers: bool = False
    sizes: Callable[[Any], dict[str, str]] | None = None


@dataclass(frozen=True)
class Outcome:
    """The best time, the extra memory in bytes and the accuracy; or why there are none."""

    seconds: float = math.nan
    memory: float = math.nan
    accuracy: float = math.nan
    failure: str = ""


def list_accurate(job: Job, outcomes: dict[str, Outcome]) -> list[str]:
    """The contestants that finished with the accuracy that the job asks."""
    figures = {name: outcome.accuracy for name, outcome in outcomes.items() if not outcome.failure}
    if job.is_score:
        minimum = max(figures.values(), default=0) - job.tolerance
        return [name for name, score in figures.items() if score >= minimum or name != OURS]
    return [name for name, error in figures.items() if error <= job.tolerance]


def run_job(module: str, job: Job) -> dict[str, Outcome]:
    """Measure each contestant of a job that `module` lists."""
    outcomes: dict[str, Outcome] = {}
    for name in [OURS, *job.peers]:
        peer_seconds = [
            outcomes[peer].seconds for peer in list_accurate(job, outcomes) if peer != OURS
        ]
        limit = (
            min(job.limit, 2 * min(peer_seconds) + 2)
            if peer_seconds and job.stop_slow_peers
            else job.limit
        )
        outcomes[name] = _run_in_process(module, job.name, name, limit)
    return outcomes


def _run_in_process(module: str, job: str, name: str, limit: float) -> Outcome:
    context = get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_measure, args=(module, job, name, sender))
    process.start()
    sender.close()
    try:
        # The process reports after its set-up, after its first run, and at its end.
        for seconds in (_SETUP_SECONDS, limit, _SETUP_SECONDS):
            if not receiver.poll(seconds):
                process.terminate()
                return Outcome(failure=f"stopped after {seconds:.1f} s")
            if outcome := receiver.recv():
                break
        return outcome
    except EOFError:
        process.join()
        code = process.exitcode
        return Outcome(failure=f"crashed ({signal.Signals(-code).name if code < 0 else code})")
    finally:
        process.join()


def _measure(module: str, job_name: str, name: str, sender: Any) -> None:
    try:
        job = next(job for job in import_module(module).JOBS if job.name == job_name)
        data = job.data()
        work = (job.ours if name == OURS else job.peers[name])(data)
        sender.send(None)
        before = _get_peak_memory(reset=True)
        seconds, result = _time_call(work)
        times, memory = [seconds], _get_peak_memory() - before
        sender.send(None)
        if seconds < _SECOND_RUN_SECONDS:
            times.append(_time_call(work)[0])
        while sum(times) < _REPEAT_SECONDS and len(times) < _MAX_REPEATS:
            times.append(_time_call(work)[0])
        figure = float(job.accuracy(data, result)) if job.accuracy else 0.0
        sender.send(Outcome(min(times), memory, figure))
    except Exception as error:
        sender.send(Outcome(failure=f"raised {type(error).__name__}"))
        raise
    finally:
        # A peer's idle workers would keep the process alive for minutes.
        for worker in active_children():
            worker.terminate()


def _time_call(work: Callable[[], Any]) -> tuple[float, Any]:
    # A repeated run must not reuse what qrbf cached for the same data.
    for name in [name for name in sys.modules if name.startswith("qrbf.quantum.")]:
        for value in vars(sys.modules[name]).values():
            getattr(value, "cache_clear", int)()
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def _get_peak_memory(reset: bool = False) -> float:
    """This process's most resident bytes since the last reset. Only Linux can reset it."""
    if sys.platform != "linux":
        return math.nan
    if reset:
        Path("/proc/self/clear_refs").write_text("5")
    return 1024 * float(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])

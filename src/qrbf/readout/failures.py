"""Recovery from a sampler's errors. SamplerV2 defines no exception classes and states no limits."""

import re
import time
from typing import Any

from qiskit import QuantumCircuit
from qiskit.primitives import PrimitiveJob

RETRY_DELAYS_SECONDS = (1, 2, 4, 8, 16, 32)
# Matched by name, since the classes of requests and httpx do not derive from the built-in ones.
_CONNECTION_ERROR_NAMES = {"ConnectionError", "TimeoutError", "Timeout", "TransportError"}

CIRCUITS, SHOTS, EXECUTIONS = "(?:circuits|experiments|pubs)", "shots", "executions"
_LIMIT_PATTERN = r"exceed|max|limit|at most|up to|between|(?:more|greater|larger|less) than|<="


def run_with_retries(sampler: Any, circuits: list[QuantumCircuit], shots: int) -> Any:
    """Return one job's result. After a connection error, poll the same job again if it exists."""
    job, delays = None, iter(RETRY_DELAYS_SECONDS)
    while True:
        try:
            if job is None:
                job = sampler.run(circuits, shots=shots)
            return job.result()
        except Exception as error:
            if not is_connection_error(error) or (delay := next(delays, None)) is None:
                raise
        if isinstance(job, PrimitiveJob):
            job = None  # It wraps a local future, which would only raise the same error again.
        time.sleep(delay)


def is_connection_error(error: BaseException) -> bool:
    """Return whether `error`, or an exception that it wraps, is a network failure."""
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    names = {base.__name__ for exception in chain for base in type(exception).__mro__}
    return not names.isdisjoint(_CONNECTION_ERROR_NAMES)


def is_over_limit(error: Exception, unit: str, count: int) -> bool:
    """Return whether `error` says that `count` of `unit`, such as `SHOTS`, exceeds a job's limit.

    The message must use `unit` as a quantity, and any limit that it states must be below `count`.
    """
    message = str(error).lower()
    if count == 1 or is_connection_error(error):
        return False
    if re.search(f"too many {unit}", message):
        return True
    quantity = (
        rf"(?:number of |num_|max(?:imum)?[ _]|\d |million ){unit}"
        rf"|{unit}(?:\W+\d| per job| limit| must be (?:at most|between|less|<))"
    )
    if not (re.search(quantity, message) and re.search(_LIMIT_PATTERN, message)):
        return False
    numbers = [int(re.sub(r"\D", "", text)) for text in re.findall(r"\d+(?:[,_]\d{3})*", message)]
    return not numbers or any(0 < number < count for number in numbers)

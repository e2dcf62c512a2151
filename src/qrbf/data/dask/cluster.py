"""The choice of Dask scheduler: local threads or a user's cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from dask.system import CPU_COUNT

CONNECT_TIMEOUT_SECONDS = 10


@contextmanager
def connect_scheduler(address: str | None) -> Iterator[int]:
    """Use the scheduler at `address` (None: local threads); yield the useful task concurrency."""
    if address is None:
        yield CPU_COUNT
        return
    from distributed import Client, KilledWorker

    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_SECONDS)
    except (OSError, ValueError) as error:
        raise ValueError(
            f"No Dask scheduler answers at {address!r}. Give the address that it printed, such as "
            "tcp://HOST:8786, or leave --scheduler out."
        ) from error
    with client:
        if not client.nthreads():
            raise ValueError(f"The cluster at {address} has no workers. Start some first.")
        if not all(
            [client.run_on_scheduler(find_spec, "qrbf"), *client.run(find_spec, "qrbf").values()]
        ):
            raise ValueError(f"Install qrbf on the scheduler and on each worker of {address}.")
        try:
            yield 2 * sum(client.nthreads().values())
        except KilledWorker as error:
            raise ValueError(
                f"Several workers of {address} died on one partition. Give them more memory, or "
                "use fewer --centers."
            ) from error

"""`PartitionedData` whose batches are read anew in each pass, on Dask's scheduler."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import dask
from dask.callbacks import Callback
from dask.delayed import Delayed, delayed

from qrbf.data.partitions import Batch, BatchIndex, Combine, PartitionedData, Result
from qrbf.utils.parallel import limit_blas_threads, split_range
from qrbf.utils.progress import report_stage

# The number of results that a task combines. The reduction tree is fixed, so rounding does not
# depend on the workers or on their failures.
_FAN_IN = 4


@dataclass(frozen=True, eq=False)
class DaskPartitionedData(PartitionedData[Batch]):
    """Partitioned data with one Dask task for each partition.

    Attributes
    ----------
    sources : sequence of Delayed
        Each evaluates to an iterable of one partition's batches.
    transforms : tuple of functions
        Applied to each batch in order, whenever it is read.
    """

    sources: Sequence[Delayed]
    transforms: tuple[Callable[[Any], Any], ...] = ()

    def map_batches(
        self, transform: Callable[[Batch], Result | None]
    ) -> "DaskPartitionedData[Result]":
        return DaskPartitionedData(self.sources, (*self.transforms, transform))

    def fold_indexed(
        self, function: Callable[[Batch, BatchIndex], Result | None], combine: Combine
    ) -> Any:
        fold_partition, shared_combine = (
            share_value(partial(_fold_partition, self.transforms, function, combine)),
            share_value(combine),
        )
        level = [fold_partition(source, index) for index, source in enumerate(self.sources)]
        tasks = {task.key for task in level}
        while len(level) > 1:
            level = [
                delayed(_reduce_results)(shared_combine, level[group])
                for group in split_range(len(level), _FAN_IN)
            ]
        with (
            report_stage("Passing over the partitions", len(tasks)) as advance,
            Callback(posttask=lambda key, *_: key in tasks and advance()),
        ):
            return dask.compute(*level, optimize_graph=False)[0] if level else None


def share_value(value: Any) -> Delayed:
    """Wrap a value that many tasks use as one graph node, which Dask does not traverse or hash."""
    return delayed(partial(_return_value, value), pure=False)()


def _return_value(value: Any) -> Any:
    return value


def _fold_partition(
    transforms: Sequence[Callable[[Any], Any]],
    function: Callable[[Any, BatchIndex], Any],
    combine: Combine,
    batches: Iterable[Any],
    partition_index: int,
) -> Any:
    def iter_results() -> Iterator[Any]:
        for index, batch in enumerate(batches):
            for transform in transforms:
                batch = None if batch is None else transform(batch)
            yield None if batch is None else function(batch, (partition_index, index))

    return _reduce_results(combine, iter_results())


def _reduce_results(combine: Combine, results: Iterable[Any]) -> Any:
    present = (result for result in results if result is not None)
    with limit_blas_threads():
        return reduce(combine, present, next(present, None))

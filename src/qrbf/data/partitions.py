"""Data that is processed one batch at a time. In-memory data is a single batch."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

Batch = TypeVar("Batch")
Result = TypeVar("Result")

# The index of a partition, and the index of a batch within it.
BatchIndex = tuple[int, int]
Combine = Callable[..., Any]


class PartitionedData(ABC, Generic[Batch]):
    """Batches in a fixed order. Functions passed to its methods may run in other processes."""

    @abstractmethod
    def map_batches(self, transform: Callable[[Batch], Result | None]) -> "PartitionedData[Result]":
        """Apply `transform` to each batch, and drop the batches for which it returns None."""

    @abstractmethod
    def fold_indexed(
        self, function: Callable[[Batch, BatchIndex], Result | None], combine: Combine
    ) -> Any:
        """Reduce the non-None ``function(batch, index)`` in order; return None if none is left."""

    def fold(self, function: Callable[[Batch], Any], combine: Combine) -> Any:
        """Compute ``reduce(combine, map(function, batches))``; `combine` must be associative."""
        return self.fold_indexed(lambda batch, _: function(batch), combine)


@dataclass(frozen=True, eq=False)
class InMemoryData(PartitionedData[Batch]):
    """At most one batch, in memory. Transformations are applied eagerly, once."""

    batch: Batch | None

    def map_batches(self, transform: Callable[[Batch], Result | None]) -> "InMemoryData[Result]":
        return InMemoryData(None if self.batch is None else transform(self.batch))

    def fold_indexed(
        self, function: Callable[[Batch, BatchIndex], Result | None], combine: Combine
    ) -> Any:
        return None if self.batch is None else function(self.batch, (0, 0))


def is_dask(value: object) -> bool:
    """Return whether `value` is a Dask collection, without importing Dask.

    Wrappers such as xarray's do not count: they have Dask's methods even when they are in memory.
    """
    return any(base.__module__.startswith("dask") for base in type(value).__mro__)

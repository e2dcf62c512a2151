"""scikit-learn's scores, computed from sums over partitions."""

from collections.abc import Callable
from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qrbf.data.moments import Moments
from qrbf.data.partitions import PartitionedData
from qrbf.data.training_set import NO_WEIGHT_MESSAGE, TrainingSet, build_weighted_rows
from qrbf.data.validation import Batch
from qrbf.utils.typing import Array

Predict = Callable[[Array], NDArray[Any]]


def compute_r2_score(predict: Predict, batches: PartitionedData[Batch]) -> float:
    """Compute `sklearn.metrics.r2_score`, averaged over the outputs."""

    def compute_columns(batch: Batch) -> Array:
        predictions, targets = (
            array.reshape(len(array), -1) for array in (predict(batch.samples), batch.y)
        )
        if predictions.shape != targets.shape:
            raise ValueError(
                f"y has {targets.shape[1]} outputs, and the model {predictions.shape[1]}."
            )
        return np.hstack([(predictions - targets) ** 2, targets])

    moments = _compute_moments(compute_columns, batches)
    error, variance = np.split(moments.mean, 2)[0], np.split(moments.variance, 2)[1]
    return float(1 - np.divide(error, variance, out=np.sign(error), where=variance > 0).mean())


def compute_accuracy(predict: Predict, batches: PartitionedData[Batch]) -> float:
    """Compute `sklearn.metrics.accuracy_score`."""

    def compute_matches(batch: Batch) -> Array:
        return 1.0 * (predict(batch.samples) == batch.y)

    return float(_compute_moments(compute_matches, batches).mean[0])


def _compute_moments(
    compute_columns: Callable[[Batch], Array], batches: PartitionedData[Batch]
) -> Moments:
    def build_rows(batch: Batch) -> TrainingSet | None:
        return build_weighted_rows(batch.samples, compute_columns(batch), batch.sample_weight)

    rows = batches.map_batches(build_rows)
    moments = rows.fold(
        lambda subset: Moments.from_columns(subset.targets, subset.sample_weight), add
    )
    if moments is None:
        raise ValueError(NO_WEIGHT_MESSAGE)
    return moments

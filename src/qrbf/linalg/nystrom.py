"""The Nystrom preconditioner for type I, and an estimate of the condition number that it gives."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from qrbf.kernels.matrix import KernelMatrix
from qrbf.linalg.cholesky import compute_inverse_factor
from qrbf.utils.parallel import fold_blocks, map_blocks, split_range
from qrbf.utils.typing import Array

# A function from points and centres to their kernel matrix.
KernelBuilder = Callable[[Array, Array], KernelMatrix]


def select_landmarks(samples: Array, landmark_count: int) -> Array:
    """Draw samples with a fixed seed. The choice affects the speed, not the solution."""
    return samples[np.random.default_rng(0).choice(len(samples), landmark_count, replace=False)]


@dataclass(frozen=True)
class SpectrumEstimate:
    """Approximate spectral properties of the kernel matrix of `size` samples, from a subsample.

    Attributes
    ----------
    max_eigenvalue : float
    rank, residual_fraction, decay : int, float, float
        A Nystrom approximation with `rank` landmarks misses `residual_fraction` of the trace. That
        fraction falls as ``rank ** -decay``.
    """

    size: int
    max_eigenvalue: float
    rank: int
    residual_fraction: float
    decay: float

    @classmethod
    def from_samples(cls, build_kernel: KernelBuilder, samples: Array) -> "SpectrumEstimate":
        size = len(samples)
        landmark_count = min(size, int(5 * size**0.5), 640)
        landmarks = select_landmarks(samples, landmark_count)
        kernel = build_kernel(landmarks, landmarks).dense()
        max_eigenvalue = 1 + (kernel.sum() - landmark_count) * size / landmark_count**2
        kernel.flat[:: landmark_count + 1] += 1e-9
        rank = landmark_count * 3 // 4
        fractions = np.square(np.linalg.cholesky(kernel)[rank:]).mean(axis=0)
        residual, half_rank_residual = fractions[rank:].sum(), fractions[rank // 2 :].sum()
        decay = float(np.log2(half_rank_residual / residual))
        return cls(size, max_eigenvalue, rank, residual, decay)

    def estimate_residual(self, rank: int) -> float:
        """Estimate the fraction of the trace that `rank` landmarks miss."""
        return self.residual_fraction * (self.rank / rank) ** self.decay

    def estimate_condition(self, rank: int, alpha: float) -> float:
        """Estimate the condition number after preconditioning. The constants are empirical."""
        max_residual = min(
            1.5 * self.size * self.estimate_residual(rank) / rank, self.max_eigenvalue
        )
        return 1 + max_residual / (alpha + 0.1 * self.estimate_residual(self.size))


class NystromPreconditioner:
    """The inverse of ``F F^T + shift I``, where ``F F^T`` approximates the scaled kernel matrix.

    F has one column for each of `rank` landmarks.
    """

    def __init__(
        self,
        build_kernel: KernelBuilder,
        samples: Array,
        scale: Array | None,
        shift: float,
        rank: int,
        dtype: type,
    ) -> None:
        landmarks = select_landmarks(samples, rank)
        landmark_kernel = build_kernel(landmarks, landmarks).dense(dtype)
        jitter = np.finfo(dtype).eps * (100 + 8 * rank * landmark_kernel.mean())
        landmark_kernel.flat[:: rank + 1] += jitter
        whitening = compute_inverse_factor(landmark_kernel)
        kernel = build_kernel(samples, landmarks)
        self._shift = shift
        self._features: Array = np.empty(kernel.shape, dtype)
        self._blocks = split_range(len(samples), max(2**19 // rank, 1024))

        def compute_block_gram(rows: slice) -> Array:
            features = self._features[rows]
            kernel.make_block_writer(rows)(slice(0, rank), features)
            features[...] = features @ whitening
            if scale is not None:
                features *= scale[rows, None].astype(dtype)
            return features.T @ features

        gram = fold_blocks(compute_block_gram, split_range(len(samples), max(504, rank)), np.add)
        gram.flat[:: rank + 1] += shift
        self._inverse_factor = compute_inverse_factor(gram)

    @staticmethod
    def estimate_bytes(row_count: int, rank: int, dtype: type) -> int:
        """Estimate the peak memory, which is reached during construction."""
        return (row_count + 10 * rank) * rank * np.dtype(dtype).itemsize

    def apply_inverse(self, vectors: Array) -> Array:
        """Return ``(F F^T + shift I)^-1 vectors``, by the Woodbury identity."""
        features, factor = self._features, self._inverse_factor
        rounded = vectors.astype(features.dtype, copy=False)
        inner = fold_blocks(
            lambda rows: np.dot(features[rows].T, rounded[rows]), self._blocks, np.add
        )
        inner = factor @ (factor.T @ inner)
        low_rank_part = np.vstack(map_blocks(lambda rows: features[rows] @ inner, self._blocks))
        return (vectors - low_rank_part) / self._shift

"""A blocked Cholesky factorisation in the panels of a `SymmetricMatrix`.

It needs half the memory of LAPACK's, rounds identically on any number of threads, and never passes
``dpotrf`` a large matrix, on which threaded OpenBLAS can crash the process.
"""

from threading import Event

import numpy as np
from scipy.linalg import get_lapack_funcs

from qrbf.kernels.symmetric import SymmetricMatrix
from qrbf.utils.parallel import map_blocks
from qrbf.utils.progress import report_stage
from qrbf.utils.typing import Array


def compute_inverse_factor(matrix: Array) -> Array:
    """Return ``U^-1`` for ``matrix = U^T U``. Raise LinAlgError unless it is positive definite."""
    potrf, trtri = get_lapack_funcs(("potrf", "trtri"), (matrix,))
    lower, error_code = potrf(matrix.T, lower=True)
    if error_code or not np.isfinite(lower[-1, -1]):
        raise np.linalg.LinAlgError("The matrix is not positive definite.")
    return trtri(lower, lower=True, overwrite_c=True)[0].T


class Cholesky:
    """The factorisation ``matrix + alpha I = U^T U``, which overwrites `matrix` in its precision.

    Each panel extends the factor of the preceding panels by one block column. The diagonal blocks
    are stored inverted, so that every other operation is a matrix product.
    """

    def __init__(self, matrix: SymmetricMatrix, alpha: float) -> None:
        self._dtype = matrix.dtype
        self._panels = list(zip(matrix.spans, matrix.panels, strict=True))
        self._done_events = [Event() for _ in self._panels]
        self._has_failed = False
        with report_stage("Factorising", len(self._panels)) as advance:

            def process_panel(index: int) -> None:
                try:
                    self._factorize_panel(index, matrix.scale, alpha)
                except BaseException:
                    self._has_failed = True
                    raise
                finally:
                    self._done_events[index].set()
                advance()

            map_blocks(process_panel, range(len(self._panels)))

    def _factorize_panel(self, index: int, scale: Array | None, alpha: float) -> None:
        span, panel = self._panels[index]
        if scale is not None:
            panel *= scale[: span.stop].astype(self._dtype)
            panel *= scale[span].T.astype(self._dtype)
        for (rows, previous), event in zip(self._panels[:index], self._done_events, strict=False):
            event.wait()
            if self._has_failed:
                return
            above = slice(0, rows.start)
            remainder = previous[above].T @ panel[above]
            np.subtract(panel[rows], remainder, out=remainder)
            np.matmul(previous[rows].T, remainder, out=panel[rows])
        schur_complement = panel[span] - panel[: span.start].T @ panel[: span.start]
        schur_complement.flat[:: len(schur_complement) + 1] += alpha
        panel[span] = compute_inverse_factor(schur_complement)

    def apply_inverse(self, vectors: Array) -> Array:
        """Return ``(matrix + alpha I)^-1 vectors``, by forward and back substitution."""
        solution = np.array(vectors, self._dtype, order="C")
        for span, panel in self._panels:
            solved_terms = panel[: span.start].T @ solution[: span.start]
            solution[span] = panel[span].T @ (solution[span] - solved_terms)
        for span, panel in reversed(self._panels):
            solution[span] = panel[span] @ solution[span]
            solution[: span.start] -= panel[: span.start] @ solution[span]
        return solution.astype(np.float64, copy=False)

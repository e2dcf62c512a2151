"""Values that stand for "missing", such as -999: masking the named ones and detecting others."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_float_dtype

from qrbf.tabular.cells import convert_to_numbers, convert_to_text
from qrbf.tabular.tables import Table
from qrbf.utils.typing import Array

# A column may have several adjacent codes, such as 997, 998 and 999.
_MAX_ADJACENT_CODES = 3


def mask_values(table: Table, name: str, na_values: Sequence[str]) -> Table:
    """Return a table of the column `name` in which the cells that equal `na_values` are empty."""
    if not na_values:
        return table
    cells = table.get_cells(name)
    codes = _parse_codes(na_values)
    if is_float_dtype(cells):  # -999.9 as a float32 differs from -999.9 as a float64.
        is_code = np.isin(cells.to_numpy(na_value=np.nan), codes.astype(cells.dtype.type))
    else:
        parsed = table.parse_numbers(name)
        values = parsed.by_mark[table.decimal or parsed.shown_mark or "."]
        is_code = np.isin(values, codes) | convert_to_text(cells).isin(na_values).to_numpy(bool)
    return replace(table, frame=cells.mask(is_code).to_frame()) if is_code.any() else table


def check_missing_codes(table: Table, name: str, values: Array, keep_values: Sequence[str]) -> None:
    """Raise if an extreme of `values`, other than `keep_values`, looks like a code."""
    values = values[~np.isnan(values) & ~np.isin(values, _parse_codes(keep_values))]
    distinct, counts = np.unique(values, return_counts=True)
    for step in (1, -1):
        if _starts_with_code(distinct[::step], counts[::step]):
            code = np.format_float_positional(distinct[::step][0], trim="-")
            raise ValueError(
                f"Column {name!r} of {table.source} holds {code}, far from its other values, so "
                f"it may be a code for a missing value. Mark it missing with --na-values={code}, "
                f"or keep it with --keep-values={code}."
            )


def _parse_codes(texts: Sequence[str]) -> Array:
    return (
        convert_to_numbers(pd.Series(texts, dtype="string[pyarrow]"), ".") if texts else np.empty(0)
    )


def _starts_with_code(distinct: Array, counts: NDArray[Any]) -> bool:
    """Return whether the first of the sorted `distinct` values is a code. 0 never is."""
    if len(distinct) < 4:
        return False
    value = distinct[0]
    if re.fullmatch(r"(-9+|99+)(\.9*0*)", f"{value:.4f}"):
        sizes = range(1, min(_MAX_ADJACENT_CODES, len(distinct) - 3) + 1)
        return any(_are_isolated_nines(distinct, counts, size) for size in sizes)
    others = distinct[1:]
    if value == 0 or value % 1 or len(others) < 10 or counts[0] < 3 * np.median(counts[1:]):
        return False
    gap, extent = abs(others[0] - value), abs(others[-1] - others[0])
    if value < 0 <= others[0]:  # The only negative value.
        return bool(gap >= min(extent, 10 * extent / len(others)))
    return bool(gap >= (3 if value < others[0] else 10) * extent)


def _are_isolated_nines(distinct: Array, counts: NDArray[Any], size: int) -> bool:
    """Return whether the first `size` values, starting with one such as 999, are outliers."""
    codes, others = distinct[:size], distinct[size:]
    if abs(codes[-1] - codes[0]) > _MAX_ADJACENT_CODES:
        return False
    gap, extent = abs(others[0] - codes[-1]), abs(others[-1] - others[0])
    is_repeated = counts[:size].sum() > 1
    if codes[0] < 0 <= others[0] and (is_repeated or codes[0] <= -99):
        return True
    return bool(gap >= (1 if is_repeated else 3) * extent and (is_repeated or abs(codes[0]) > 100))

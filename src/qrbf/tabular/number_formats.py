"""The decimal mark and the unit of a numeric column, inferred from that column's cells alone."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from qrbf.tabular.cells import (
    DECIMAL_MARKS,
    convert_to_text,
    find_typed_numbers,
    is_currency,
    is_missing,
    normalize_name,
    parse_digits,
    parse_plain_numbers,
    split_units,
)
from qrbf.utils.typing import Array

if TYPE_CHECKING:
    from qrbf.tabular.columns import NumberColumn
    from qrbf.tabular.tables import Table

# A column with at most this many distinct values, in several units, is categorical.
_MAX_MIXED_UNIT_CATEGORIES = 10
# The first rows usually show that a point is a decimal mark, which saves the slow parse.
_FAST_PATH_ROWS = 200


@dataclass(frozen=True)
class NumberFormat:
    """How a column writes its numbers.

    Attributes
    ----------
    decimal : {".", ","} or None
        The decimal mark; None if no cell shows one.
    unit : str or None
        The text beside every number, such as "%", "CHF" or ""; None if it is not known.
    """

    decimal: str | None = None
    unit: str | None = None


@dataclass(frozen=True, eq=False)
class ParsedNumbers:
    """A column parsed with each decimal mark.

    Attributes
    ----------
    by_mark : dict
        For each decimal mark the values, NaN where a cell is not a number with that mark.
    shown_mark : {".", ","} or None
        The mark with which more cells are numbers.
    units : Categorical or None
        Each cell's unit. None if no cell needed a unit split off.
    is_numeric : bool
        Whether the column's type is numeric, in which case any other filled cell is an error.
    """

    by_mark: dict[str, Array]
    shown_mark: str | None
    units: pd.Categorical | None = None
    is_numeric: bool = True


def parse_numbers(cells: pd.Series, decimal: str | None) -> ParsedNumbers:
    """Parse a column. `decimal` is the mark that the user named, if any."""
    plain = parse_plain_numbers(cells)
    if plain is not None:
        literals = pa.array(
            cells if isinstance(cells.dtype, pd.StringDtype) else [], pa.large_string()
        )
        shows_point = _shows_decimal_point(literals[:_FAST_PATH_ROWS])
        has_point = shows_point or pc.any(pc.match_substring(literals, ".")).as_py()
        if not has_point or (shows_point and decimal != ","):
            return ParsedNumbers(dict.fromkeys(DECIMAL_MARKS, plain), "." if has_point else None)
    codes, distinct = pd.factorize(convert_to_text(cells))
    text = pd.Series(distinct)
    digits, units = split_units(text)
    is_typed = find_typed_numbers(cells)
    if not (digits != "").any() and not is_typed.any() and not is_missing(text).all():
        no_numbers = np.broadcast_to(np.nan, len(cells))
        return ParsedNumbers(dict.fromkeys(DECIMAL_MARKS, no_numbers), None, is_numeric=False)
    by_mark = {mark: parse_digits(digits, mark)[codes] for mark in DECIMAL_MARKS}
    for values in by_mark.values():
        values[is_typed] = cells[is_typed].to_numpy(float)
    is_point, is_comma = (~np.isnan(values) for values in by_mark.values())
    balance = int(is_point.sum()) - int(is_comma.sum())
    shown_mark = None if not balance else "." if balance > 0 else ","
    counts = pd.DataFrame({"unit": units, "cells": np.bincount(codes, minlength=len(text))})
    counts["numbers"] = np.bincount(codes[is_point | is_comma], minlength=len(text))
    is_numeric = _is_numeric(counts[~is_missing(text)])
    return ParsedNumbers(by_mark, shown_mark, pd.Categorical(units).take(codes), is_numeric)


def _shows_decimal_point(literals: pa.Array) -> bool:
    """Return whether a float literal has a point that cannot be a thousands separator."""
    with_point = literals.filter(pc.match_substring(literals, ".")).to_pylist()
    return not all(re.fullmatch(r"[-+]?[1-9]\d?\d?\.\d{3}", text) for text in with_point)


def _is_numeric(counts: pd.DataFrame) -> bool:
    """Decide a column's type from each distinct text's unit, cell count and number count."""
    numbers = counts[counts["numbers"] > 0]
    by_unit = numbers.groupby("unit")["numbers"].agg(["sum", "size"]).nlargest(100, "sum")
    has_symbol = np.array([_is_symbol(unit) for unit in by_unit.index], bool)
    if 2 * by_unit["sum"][has_symbol].sum() > counts["cells"].sum():
        return True
    if len(counts) <= _MAX_MIXED_UNIT_CATEGORIES:
        return len(by_unit) == 1 and len(numbers) == len(counts) > 2
    # Seats such as 12A and ranks such as 2nd have more than two common suffixes.
    return bool(by_unit["size"].head(2).sum() >= 0.9 * len(counts))


def _is_symbol(unit: str) -> bool:
    """Return whether a cell with this unit is certainly a number, unlike "3 a" or "1.2O"."""
    return unit in ("", "%") or is_currency(unit)


def read_numbers(
    table: "Table", name: str, remedy: str = "", column: "NumberColumn | None" = None
) -> tuple[Array, NumberFormat]:
    """Read a numeric column.

    Parameters
    ----------
    table : Table
    name : str
        The column's name.
    remedy : str
        Appended to the error for a cell that is not a number.
    column : NumberColumn or None
        At prediction time, the fitted column, whose format settles ambiguous cells.

    Returns
    -------
    values : array
        NaN where a value is missing.
    number_format : NumberFormat
    """
    parsed = table.parse_numbers(name)
    mark = table.decimal or table.column_decimals.get(normalize_name(name)) or parsed.shown_mark
    mark = mark or _resolve_mark(table, name, column)
    values, unit = parsed.by_mark[mark or "."], ""
    is_invalid = np.isinf(values)
    if parsed.units is not None:
        has_number = ~np.isnan(values)
        unit = _choose_unit(parsed.units[has_number], parsed.is_numeric, column)
        is_invalid |= has_number & ~_match_unit(parsed.units, values, unit)
    empty = np.flatnonzero(np.isnan(values))
    if len(empty):
        is_invalid[empty] = ~is_missing(table.get_cells(name).iloc[empty])
    if is_invalid.any():
        raise _build_cell_error(table, name, np.flatnonzero(is_invalid), values, unit, remedy)
    if column is not None:
        _check_percent_scale(table, name, values, unit, column)
    return values, NumberFormat(mark, unit)


def _resolve_mark(table: "Table", name: str, column: "NumberColumn | None") -> str | None:
    """Choose the decimal mark of a column whose cells, such as 1.234, are valid with either."""
    by_mark = table.parse_numbers(name).by_mark
    if by_mark["."] is by_mark[","]:
        return None
    is_ambiguous = abs(by_mark["."] - by_mark[","]) > 0
    if not is_ambiguous.any():
        return None
    readings = {mark: abs(values[is_ambiguous]) for mark, values in by_mark.items()}
    mark = _infer_mark(readings, abs(by_mark["."][~is_ambiguous]), table.separator)
    if column is not None:
        is_float_literal = mark == "." and table.separator in (",", None)
        signed = {mark: values[is_ambiguous] for mark, values in by_mark.items()}
        mark = _match_training_mark(signed, column, mark, is_float_literal)
    if mark is None:
        raise ValueError(
            f"{table.describe_cell(name, int(is_ambiguous.argmax()))} may have a decimal mark or a "
            "thousands separator. Name the decimal mark: --decimal point or --decimal comma."
        )
    return mark


def _infer_mark(readings: dict[str, Array], integers: Array, separator: str | None) -> str | None:
    """Infer the mark from the ambiguous cells' magnitudes and those of the cells with no mark."""
    written, other = sorted(DECIMAL_MARKS, key=lambda mark: readings[mark].max())
    decimals, integers = readings[written], np.unique(integers[integers > 0])
    if decimals.max() >= 1000:  # The column has both 1.234 and 1,234.
        return None
    if len(integers) and np.median(integers) >= 10 * np.median(decimals):
        # 1.964 beside 950. A few such cells may also be decimals beside outliers.
        is_grouped = len(integers) >= 3 and len(decimals) >= 5 and integers.max() < 1000
        if written == "." and separator in (",", None):
            return None if is_grouped else written
        return other if is_grouped or written == separator else None
    # Semicolons separate cells where the comma is the decimal mark.
    return written if written == ("," if separator == ";" else ".") else None


def _match_training_mark(
    readings: dict[str, Array], column: "NumberColumn", inferred: str | None, is_float_literal: bool
) -> str | None:
    """Return the mark that agrees with the training data; None if the evidence conflicts."""
    stored = column.number_format.decimal
    if stored is not None:
        near = [mark for mark, values in readings.items() if not column.find_far(values).any()]
        return stored if stored in near or not near else None
    similar = [mark for mark, values in readings.items() if column.compare_magnitude(values) < 1]
    return similar[0] if similar and not is_float_literal else inferred


def _choose_unit(units: pd.Categorical, is_numeric: bool, column: "NumberColumn | None") -> str:
    """Return the unit that every number must have: the fitted one, or else the most common."""
    counts = units.value_counts().sort_values(ascending=False, kind="stable")
    present = counts.index[counts > 0].tolist() or [""]
    if column is None and is_numeric:
        allowed = present
    elif column is None or column.number_format.unit in ("", None):
        allowed = [unit for unit in present if _is_symbol(unit)] or [""]
    else:
        return "" if present == [""] else str(column.number_format.unit)
    currencies = [unit for unit in allowed if is_currency(unit)]
    return currencies[0] if currencies and allowed[0] == "" else allowed[0]


def _match_unit(units: pd.Categorical, values: Array, unit: str) -> Any:
    """Return the mask of the cells in `unit`. Zeros and amounts of money may omit it."""
    return (units == unit) | ((units == "") & (is_currency(unit) | (values == 0)))


def _check_percent_scale(
    table: "Table", name: str, values: Array, unit: str, column: "NumberColumn"
) -> None:
    """Raise if 66% became 66, or the reverse, between training and prediction."""
    stored, nonzero = column.number_format.unit, np.flatnonzero(abs(values) > 0)
    if stored is None or (stored == "%") == (unit == "%") or not len(nonzero):
        return
    rescaled = values[nonzero] * (100 if unit == "%" else 0.01)
    if column.compare_magnitude(rescaled) < column.compare_magnitude(values[nonzero]):
        raise ValueError(
            f"{table.describe_cell(name, nonzero[0])} {'has a' if unit else 'has no'} % sign, "
            "unlike the training data, and 1% is read as 0.01. Write the column as in the training "
            "table."
        )


def _build_cell_error(
    table: "Table", name: str, rows: Any, values: Array, unit: str, remedy: str
) -> ValueError:
    expected = "finite number" if np.isinf(values[rows[0]]) else "number"
    expected += f" with the column's unit, {unit!r}" if unit else ""
    more = f" ({len(rows) - 1:,} more in this column)" if len(rows) > 1 else ""
    return ValueError(
        f"{table.describe_cell(name, rows[0])} is not a {expected}{more}. "
        f"Correct or empty it{remedy}."
    )

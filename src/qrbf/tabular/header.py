"""Locate the header among the first rows of a file."""

import re
import statistics
from collections.abc import Sequence

from qrbf.tabular.cells import normalize_name
from qrbf.tabular.tables import build_missing_column_error

Row = Sequence[str]

HEADER_SEARCH_ROWS = 100

_NUMBER = re.compile(r"\s*[-+]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?\s*")
_NO_HEADER_REMEDY = (
    "If the file has no header, pass --no-header, which names the columns 1, 2, 3 and so on."
)


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def get_filled_width(row: Row) -> int:
    """Return the number of cells up to the last non-blank one."""
    return next((end for end in range(len(row), 0, -1) if row[end - 1].strip()), 0)


def count_names(rows: Sequence[Row], names: Sequence[str]) -> list[int]:
    """Return, for each row, how many of `names` it contains."""
    keys = set(map(normalize_name, names))
    return [len(keys.intersection(map(normalize_name, set(row)))) if keys else 0 for row in rows]


def find_first_full_row(rows: Sequence[Row]) -> int:
    """Return the index of the first non-blank row with at least the most common filled width."""
    widths = [get_filled_width(row) for row in rows]
    common_width = statistics.mode([width for width in reversed(widths) if width] or [0])
    return next(index for index, width in enumerate(widths) if width >= common_width)


def rank_header_rows(rows: Sequence[Row], names: Sequence[str]) -> list[int]:
    """Return the indices of the rows with the most `names`, widest first: a title is narrower."""
    counts = count_names(rows, names)
    if not (max_count := max(counts)):
        return []
    indices = [index for index, count in enumerate(counts) if count == max_count]
    return sorted(indices, key=lambda index: -get_filled_width(rows[index]))


def find_header(rows: Sequence[Row], names: Sequence[str], source: str) -> int:
    """Return the index of the header, or raise if no row other than a data row has `names`."""
    first_index = find_first_full_row(rows)
    for index in rank_header_rows(rows, names) if names else [first_index]:
        if not _is_data_row(rows, index, names):
            return index
    if _is_data_row(rows, first_index, []):
        raise ValueError(
            f"{source} starts with numbers instead of column names. {_NO_HEADER_REMEDY} "
            "Otherwise give a numeric column a name that is not a number."
        )
    error = build_missing_column_error(
        source, names[0], [name for cell in rows[first_index] if (name := cell.strip())]
    )
    raise ValueError(f"{error} {_NO_HEADER_REMEDY}") if names[0].isdecimal() else error


def _is_data_row(rows: Sequence[Row], index: int, names: Sequence[str]) -> bool:
    """Return whether `rows[index]` is data, even though it contains `names`."""
    row = rows[index]
    if not any(map(is_number, row)):
        return False
    others = [other for other in rows if other != row and get_filled_width(other)]
    columns = [[other[i] for other in others if i < len(other)] for i in range(len(row))]
    numeric = [i for i, cells in enumerate(columns) if 2 * sum(map(is_number, cells)) > len(cells)]

    def has_numbers(cells: Row) -> bool:
        return bool(numeric) and all(i < len(cells) and is_number(cells[i]) for i in numeric)

    if any(has_numbers(upper) for upper in rows[:index]):
        return True
    labels = [cell.strip() for cell in row if cell.strip()]
    is_pandas_default = labels == [str(i) for i in range(len(labels))]
    if is_pandas_default or not (has_numbers(row) or all(map(is_number, row))):
        return False
    # Years and wavelengths are valid names. A column index, or a value of the column, is not.
    values = {
        normalize_name(cell) for cell, cells in zip(row, columns, strict=True) if cell in cells
    }
    values.update(map(str, range(len(row) + 1)))
    return values.issuperset(map(normalize_name, names))

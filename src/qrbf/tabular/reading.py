"""Read a file or standard input into a `Table`. The content determines the format, not the name."""

import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from qrbf.tabular.cells import convert_to_text
from qrbf.tabular.delimited import find_separator, read_delimited
from qrbf.tabular.formats import ZIP_MAGIC, check_format, decode_text, decompress_data
from qrbf.tabular.parquet import MAGIC, is_parquet, open_parquet
from qrbf.tabular.tables import Table, format_quantity
from qrbf.utils.files import STANDARD_STREAM

TOO_LARGE_REMEDY = (
    "Use fewer rows. With Dask (pip install 'qrbf[dask]'), fit and predict read a Parquet file or "
    "directory of any size, for type II and --solver direct, cg, rls or qsvt."
)
_MAX_LISTED_RANGES = 50


def read_table(
    path: str | os.PathLike[str],
    names: Sequence[str],
    *,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    has_header: bool = True,
) -> Table:
    """Read delimited text, a workbook, or a Parquet file or directory. "-" is standard input.

    Parameters
    ----------
    names : sequence of str
        The target, or a model's features. They distinguish the header from a title above it.
    separator, decimal, encoding, sheet : str or None
        The command-line options of the same names.
    has_header : bool
        If False, every row of a text file or sheet is data, and the columns are "1", "2", ...
    """
    is_piped = Path(path) == STANDARD_STREAM
    source = "standard input" if is_piped else os.fspath(path)
    if not is_piped and is_parquet(Path(path)):
        return open_parquet(Path(path), source, decimal).read_all_rows(TOO_LARGE_REMEDY)
    data = decompress_data(_read_standard_input() if is_piped else Path(path).read_bytes(), source)
    check_format(data, source)
    if data.startswith(MAGIC):
        return open_parquet(data, source, decimal).read_all_rows(TOO_LARGE_REMEDY)
    if data.startswith(ZIP_MAGIC):
        from qrbf.tabular.workbooks import read_workbook

        frame, source, header_row, title_rows, notes, errors = read_workbook(
            data, names, sheet, has_header, source
        )
        table = Table(frame, source, "row", decimal, notes=notes, column_errors=errors)
    else:
        data, notes = _convert_to_utf8(data, encoding, source)
        separator = separator or find_separator(data, names if has_header else [])
        frame, title_rows = read_delimited(data, names, separator, has_header, source)
        table = Table(frame, source, "line", decimal, separator, notes)
        header_row = None
    _note_skipped(table, title_rows, "title row")
    table = _drop_blank_rows(_label_columns(table, has_header), header_row)
    table = _drop_repeated_headers(table) if has_header else table
    if not len(table):
        raise ValueError(f"{source} has {'a header but ' if has_header else ''}no rows.")
    return table


def _read_standard_input() -> bytes:
    if sys.stdin is None or sys.stdin.closed:
        raise ValueError("Standard input is closed. Pipe the table in, or pass its path.")
    return sys.stdin.buffer.read() if hasattr(sys.stdin, "buffer") else sys.stdin.read().encode()


def _convert_to_utf8(data: bytes, encoding: str | None, source: str) -> tuple[bytes, list[str]]:
    """Return UTF-8 in which each line ends in a line feed, and a note on cp1252 characters."""
    text = data if data.isascii() and not encoding else decode_text(data, encoding, source).encode()
    notes = []
    if not encoding and len(text) > len(data) and b"\0" not in data:
        notes.append("Read the bytes that are not UTF-8 as cp1252; --encoding names another.")
    check_format(text, source)
    if not text or text.isspace():
        raise ValueError(f"{source} is empty. Give a table with a header and rows.")
    if b"\0" in text[:2]:
        raise ValueError(
            f"{source} is not plain text. If it is a table, pass its encoding, as in "
            "--encoding utf-16-le or --encoding utf-32."
        )
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return text if text.endswith(b"\n") else text + b"\n", notes


def _label_columns(table: Table, has_header: bool) -> Table:
    """Strip the column names, and drop the columns that have neither a name nor a value."""
    frame = table.frame
    names = convert_to_text(pd.Series(frame.columns, dtype=object)).tolist()
    kept = [
        i for i, name in enumerate(names) if name or (convert_to_text(frame.iloc[:, i]) != "").any()
    ]
    labels = [names[i] or (f"Unnamed: {i}" if has_header else str(i + 1)) for i in kept]
    return replace(table, frame=frame.iloc[:, kept].set_axis(labels, axis=1))


def _drop_blank_rows(table: Table, header_row: int | None) -> Table:
    """Drop and report the blank rows. `header_row` is given for a sheet, which stores none."""
    frame = table.frame
    if not len(frame):
        return table
    blank = frame.index[_find_rows(frame, [""] * frame.shape[1])]
    if header_row is not None:
        numbers = pd.RangeIndex((header_row or frame.index[0] - 1) + 1, frame.index[-1] + 1)
        blank = blank.union(numbers.difference(frame.index))
    if frame.shape[1] == 1 and len(blank):
        # In a single column, a blank row before the last value is a missing value.
        last = frame.index.difference(blank).to_numpy().max(initial=0)
        frame, blank = frame.reindex(frame.index.union(blank)), blank[blank > last]
    _note_skipped(table, blank, "empty row")
    return replace(table, frame=frame[~frame.index.isin(blank)] if len(blank) else frame)


def _drop_repeated_headers(table: Table) -> Table:
    """Drop and report the copies of the header, as in concatenated files."""
    frame = table.frame
    names = ["" if name.startswith("Unnamed: ") else name for name in frame.columns]
    indices = _find_rows(frame, names)
    if len(names) < 2 or not len(indices):
        return table
    others = frame.drop(frame.index[indices])
    # Under the header 0,1,2 the row 0,1,2 is data, if each of its values occurs in other rows.
    if all(len(_find_rows(others.iloc[:, [i]], [name])) for i, name in enumerate(names)):
        return table
    _note_skipped(table, frame.index[indices], "repeated header")
    return replace(table, frame=others)


def _find_rows(frame: pd.DataFrame, values: Sequence[str]) -> np.ndarray:
    """Return the indices of the rows that equal `values`, ignoring case and padding."""
    indices = np.arange(len(frame))
    for column, value in enumerate(values):
        if not len(indices):
            break
        cells = frame.iloc[:, column] if column == 0 else frame.iloc[indices, column]
        text = convert_to_text(cells).str.lower() if value else convert_to_text(cells)
        indices = indices[(text == value.lower()).to_numpy(bool)]
    return indices


def _note_skipped(table: Table, row_numbers: Sequence[int] | pd.Index, noun: str) -> None:
    """Append a note such as "Skipped 3 empty rows (lines 4, 9-10)."."""
    numbers = np.asarray(row_numbers)
    if not len(numbers):
        return
    starts = np.flatnonzero(np.diff(numbers) > 1)[:_MAX_LISTED_RANGES] + 1
    runs = np.split(numbers, starts)
    ranges = [f"{run[0]}-{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs]
    if len(runs) > _MAX_LISTED_RANGES:
        ranges[-1] = f"and {len(runs[-1]):,} more"
    unit = table.row_word + ("s" if len(numbers) > 1 else "")
    table.notes.append(
        f"Skipped {format_quantity(len(numbers), noun)} ({unit} {', '.join(ranges)})."
    )

"""Parse CSV and other delimited text, with every cell kept as a string."""

import re
import statistics
from collections import defaultdict
from collections.abc import Sequence
from io import BytesIO
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from qrbf.tabular.header import (
    HEADER_SEARCH_ROWS,
    Row,
    count_names,
    find_first_full_row,
    find_header,
    get_filled_width,
    is_number,
    rank_header_rows,
)
from qrbf.tabular.tables import format_quantity

SEPARATORS = (",", ";", "\t", "|")
# Stands for any run of spaces and tabs.
WHITESPACE = " "
# The separator of a single-column table, in which commas and spaces are part of the cell.
NO_SEPARATOR = "\x1f"

_QUOTED_CELL = r'"[^"]*"(?:"[^"]*")*'
# Several values in one cell: aligned by a run of spaces, or a decimal and a number after it.
_SEVERAL_VALUES = re.compile(r"\S {2,}\S|\d\.\d* [-+.\d]")
_BLOCK_BYTES, _MAX_BLOCK_BYTES = 2**22, 2**30


class _RowGroup(NamedTuple):
    """The rows that have the same number of cells, and their indices among all rows."""

    indices: np.ndarray
    cells: pa.Table


class _SeparatorScore(NamedTuple):
    """The evidence for a separator, strongest first."""

    name_count: int
    splits_header: bool
    regular_fraction: float
    numeric_fraction: float


def find_separator(text: bytes, names: Sequence[str]) -> str:
    """Return the separator that best yields a header with `names` and rows of equal width."""
    candidates = (*SEPARATORS, WHITESPACE)
    samples = {separator: _parse_sample(text, separator) for separator in candidates}
    scores = {separator: _score_separator(rows, names) for separator, rows in samples.items()}
    best = max(SEPARATORS, key=scores.__getitem__)
    # Titles, names and labels contain spaces, so whitespace has to be strictly better.
    if scores[WHITESPACE][:2] > scores[best][:2]:
        best = WHITESPACE
    elif best == "\t" and scores[WHITESPACE][:3] == (*scores[best][:2], 1):
        mixed = statistics.fmean(any(map(_SEVERAL_VALUES.search, row)) for row in samples[best])
        best = WHITESPACE if mixed > 0.5 or scores[best].regular_fraction < 1 else best
    return best if scores[best].splits_header else NO_SEPARATOR


def _score_separator(rows: Sequence[Row], names: Sequence[str]) -> _SeparatorScore:
    index = (rank_header_rows(rows, names) or [find_first_full_row(rows)])[0]
    header = rows[index]
    body = [row for row in rows[index:] if get_filled_width(row)] or [header]
    return _SeparatorScore(
        count_names([header], names)[0],
        len(header) > 1,
        statistics.fmean(_matches_header(row, header) for row in body),
        statistics.fmean(is_number(cell) for row in body for cell in row[:50]),
    )


def _matches_header(row: Row, header: Row) -> bool:
    """Return whether `row` is as wide as `header`, apart from blank cells at the end of either."""
    return len(row) >= get_filled_width(header) and get_filled_width(row) <= len(header)


def read_delimited(
    text: bytes, names: Sequence[str], separator: str, has_header: bool, source: str
) -> tuple[pd.DataFrame, list[int]]:
    """Return the data rows, indexed by line number, and the non-blank lines above the header.

    `text` is UTF-8, and each line ends in a line feed. Without a header, the column labels are
    "1", "2", ...
    """
    sample = _parse_sample(text, separator)
    width = statistics.mode([len(row) for row in reversed(sample) if get_filled_width(row)] or [1])
    text, delimiter = _normalize_whitespace(text, separator)
    groups = _parse_rows(text, delimiter, width)
    line_numbers = _compute_line_numbers(groups, text, delimiter, source)
    if has_header:
        index = find_header(sample, names, source)
        header = _align_header(sample[index], sample[index + 1 :], text)
    else:
        index = -1
        filled_width = max(
            (get_filled_width(row) for row in sample if len(row) == width), default=0
        )
        header = [str(column + 1) if column < filled_width else "" for column in range(width)]
    frames = []
    for indices, cells in groups:
        start = np.searchsorted(indices, index + 1)
        frame = cells[start:].to_pandas(types_mapper=lambda _: pd.StringDtype("pyarrow"))
        frames.append(frame.set_axis(line_numbers[indices[start:]]))
    _check_widths(frames, header, source)
    title_lines = [line_numbers[row] for row in range(index) if get_filled_width(sample[row])]
    return _join_frames(frames, len(header)).set_axis(header, axis=1), title_lines


def _align_header(header: Row, rows: Sequence[Row], text: bytes) -> list[str]:
    """Return the header with each name above its cells, where a program wrote it off by one."""
    rows = [row for row in rows if get_filled_width(row)]
    widths = set(map(len, rows))
    # NumPy's savetxt prefixes "# ", which parses as a name if whitespace is the separator.
    if header[0] == "#" and widths == {len(header) - 1}:
        return list(header[1:])
    # R's write.table starts each row with its quoted number, and writes no name for that column.
    if widths == {len(header) + 1} and all(
        row[0].isdecimal() and row[-1] and f'\n"{row[0]}"'.encode() in text for row in rows
    ):
        return ["", *header]
    return list(header)


def _check_widths(frames: Sequence[pd.DataFrame], header: Row, source: str) -> None:
    """Raise for the first non-blank row with too few cells, or with a value past the header."""
    min_width, invalid_rows = get_filled_width(header), []
    for frame in frames:
        width = frame.shape[1]
        must_be_blank = frame if width < min_width else frame.iloc[:, len(header) :]
        for _, cells in must_be_blank.items():
            invalid_rows += [(line, width) for line in frame.index[cells.str.strip() != ""][:1]]
    if invalid_rows:
        line, width = min(invalid_rows)
        remedy = ", or remove the line if it is a comment" if width < min_width else ""
        raise ValueError(
            f"{source}, line {line} has {format_quantity(width, 'cell')}; expected {min_width}. "
            f"Check it for an extra or missing separator or quote{remedy}."
        )


def _join_frames(frames: Sequence[pd.DataFrame], width: int) -> pd.DataFrame:
    """Pad or truncate the frames to `width` columns, and merge them in line order."""
    labels = [str(column) for column in range(width)]
    frames = [
        frame.reindex(columns=labels, fill_value="").astype("string[pyarrow]")
        for frame in [frame for frame in frames if len(frame)] or frames[:1]
    ]
    return frames[0] if len(frames) == 1 else pd.concat(frames).sort_index()


def _parse_sample(text: bytes, separator: str) -> list[Row]:
    """Return the rows in the first `HEADER_SEARCH_ROWS` lines."""
    sample = b"".join(islice(BytesIO(text), HEADER_SEARCH_ROWS))
    rows: dict[int, Row] = {}
    for indices, cells in _parse_rows(*_normalize_whitespace(sample, separator), width=1):
        columns = (column.to_pylist() for column in cells.columns)
        rows.update(zip(indices.tolist(), zip(*columns, strict=True), strict=True))
    return [rows[index] for index in range(len(rows))]


def _normalize_whitespace(text: bytes, separator: str) -> tuple[bytes, str]:
    """Remove the padding that Arrow cannot parse, and return the text and its delimiter."""
    if separator == WHITESPACE:
        cell = rf"[ \t]*({_QUOTED_CELL}[^ \t\n]*|[^ \t\n]+)[ \t]*"
        text = _replace_pattern(text, cell, rf"\1{NO_SEPARATOR}")
        return text.replace(f"{NO_SEPARATOR}\n".encode(), b"\n"), NO_SEPARATOR
    delimiter = _escape_delimiter(separator)
    if b'"' in text and b' "' in text and re.search(f'{delimiter} +"'.encode(), text):
        text = _replace_pattern(text, rf"(?m)(^|{delimiter}) *({_QUOTED_CELL})", r"\1\2")
    return text, separator


def _replace_pattern(text: bytes, pattern: str, replacement: str) -> bytes:
    array = pa.array([text], pa.large_binary())
    return pc.replace_substring_regex(array, pattern, replacement)[0].as_py()


def _escape_delimiter(delimiter: str) -> str:
    return rf"\x{ord(delimiter):02x}"


def _parse_rows(text: bytes, delimiter: str, width: int) -> list[_RowGroup]:
    """Parse every row. Arrow takes one width per call, so `width` should be the most common."""
    other_rows: list[pyarrow.csv.InvalidRow] = []
    try:
        cells = _parse_width(text, delimiter, width)
    except pa.ArrowInvalid:  # A row has another width, or is longer than a block.
        cells = _parse_width(text, delimiter, width, other_rows)
    rows_by_width = defaultdict(list)
    for row in other_rows:
        rows_by_width[row.actual_columns].append(row)
    indices = np.delete(np.arange(len(cells) + len(other_rows)), [r.number - 1 for r in other_rows])
    groups = [_RowGroup(indices, cells)]
    for other_width, rows in rows_by_width.items():
        # The first line feed keeps Arrow from stripping a byte-order mark that starts a cell.
        lines = "".join(f"\n{row.text}" for row in rows).encode()
        cells = _parse_width(lines, delimiter, other_width, [])
        groups.append(_RowGroup(np.array([row.number - 1 for row in rows]), cells[1:]))
    return groups


def _parse_width(
    text: bytes, delimiter: str, width: int, other_rows: list[pyarrow.csv.InvalidRow] | None = None
) -> pa.Table:
    """Return the empty lines and the rows with `width` cells.

    Any other row is appended to `other_rows`, or raises if that is None. Only then does Arrow use
    threads, with which it does not number the rows.
    """

    def collect_row(row: pyarrow.csv.InvalidRow) -> str:
        assert other_rows is not None
        other_rows.append(row)
        return "skip"

    labels, is_parallel = [str(column) for column in range(width)], other_rows is None
    return pyarrow.csv.read_csv(
        pa.BufferReader(text),
        pyarrow.csv.ReadOptions(
            column_names=labels,
            block_size=_BLOCK_BYTES if is_parallel else _MAX_BLOCK_BYTES,
            use_threads=is_parallel,
        ),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=b'"' in text,
            ignore_empty_lines=False,
            invalid_row_handler=None if is_parallel else collect_row,
        ),
        pyarrow.csv.ConvertOptions(
            check_utf8=False, column_types=dict.fromkeys(labels, pa.large_string())
        ),
    )


def _compute_line_numbers(
    groups: Sequence[_RowGroup], text: bytes, delimiter: str, source: str
) -> np.ndarray:
    """Return the first line of each row. A quoted cell may span several lines."""
    line_counts = np.ones(sum(len(group.indices) for group in groups), int)
    if b'"' in text and len(line_counts) != text.count(b"\n"):
        _check_quotes(text, delimiter, source)
        for indices, cells in groups:
            for column in cells.columns:
                line_counts[indices] += pc.count_substring(column, "\n").to_numpy()
    return np.cumsum(line_counts) - line_counts + 1


def _check_quotes(text: bytes, delimiter: str, source: str) -> None:
    """Raise for a multi-line cell whose quote does not close it: it would absorb other rows."""
    escaped = _escape_delimiter(delimiter)
    for match in re.finditer(rf'(?:^|[{escaped}\n])("[^"]*(?:""[^"]*)*)("?)'.encode(), text):
        following = text[match.end() : match.end() + 100].lstrip(b" ")[:1]
        if b"\n" in match[1] and not (match[2] and following in (delimiter.encode(), b"\n")):
            line = text.count(b"\n", 0, match.start(1)) + 1
            raise ValueError(
                f"{source}, line {line} has a quote that is not closed. Close or remove it."
            )

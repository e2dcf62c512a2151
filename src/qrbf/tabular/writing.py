"""Writing result tables, with formulas and control characters in users' text escaped."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from decimal import Decimal
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from qrbf.tabular.arrow_types import is_bytes, is_nested
from qrbf.tabular.cells import convert_to_text
from qrbf.utils.files import open_atomic

MAX_WORKBOOK_ROWS = 2**20 - 1
_UNSUPPORTED_SUFFIXES = (
    *(".json", ".jsonl", ".xml", ".html", ".xls", ".xlsm", ".ods", ".pq", ".feather", ".arrow"),
    *(".npy", ".npz", ".pkl", ".h5", ".gz", ".bz2", ".xz", ".zip", ".pdf", ".png"),
)

# A spreadsheet evaluates a cell that starts like this, unless it is a plain number or a bare sign.
_FORMULA = r"\s*[-+=@]"
_SIGNED_NUMBER = r"\s*([-+]+|[-+][\d.,]+([eE][-+]?\d+)?%?)\s*"
# Control characters, which a terminal interprets and a workbook cannot hold.
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"


def check_output_format(path: Path | None, row_count: int = 0) -> None:
    """Reject an unsupported suffix, or a format that cannot hold `row_count` rows."""
    if path is not None and path.suffix.lower() in _UNSUPPORTED_SUFFIXES:
        raise ValueError(f"qrbf does not write {path.suffix}. Use .csv, .tsv, .xlsx or .parquet.")
    if path is not None and path.suffix.lower() == ".xlsx" and row_count > MAX_WORKBOOK_ROWS:
        raise ValueError(
            f"A workbook holds {MAX_WORKBOOK_ROWS:,} rows, and there are {row_count:,}. Use .csv."
        )


def write_table(rows: pd.DataFrame | Iterable[pd.DataFrame], path: Path | None) -> None:
    """Write .xlsx, .parquet or .tsv by the file's name, else CSV. None is standard output.

    Rows that come in several frames are written as they come.
    """
    frames = iter([rows] if isinstance(rows, pd.DataFrame) else rows)
    if path is None:
        _write_to_standard_output(frames)
        return
    with open_atomic(path) as stream:
        match path.suffix.lower():
            case ".parquet":
                _write_parquet(frames, stream)
            case ".xlsx":
                _write_workbook(pd.concat(frames), stream)
            case suffix:
                _write_text(frames, stream, "\t" if suffix == ".tsv" else ",")


def _write_to_standard_output(frames: Iterator[pd.DataFrame]) -> None:
    if sys.stdout.isatty():
        frames = map(_replace_controls, frames)
    if hasattr(sys.stdout, "buffer"):
        sys.stdout.flush()
        _write_text(frames, sys.stdout.buffer, ",")
    else:  # A text-only stream, such as a StringIO or a notebook's output.
        encoded = BytesIO()
        _write_text(frames, encoded, ",")
        sys.stdout.write(encoded.getvalue().decode())


def _write_text(frames: Iterator[pd.DataFrame], stream: BinaryIO, separator: str) -> None:
    for index, frame in enumerate(frames):
        frame = _map_text(frame, _escape_formulas)
        if index == 0:
            header = frame.head(0).to_csv(sep=separator, index=False, lineterminator="\n")
            stream.write(header.encode())
        columns = [_convert_for_csv(cells) for _, cells in frame.items()]
        # Arrow, which is ten times as fast as pandas, quotes all text or none.
        texts = (cells for cells in columns if not pa.types.is_floating(cells.type))
        matches = (pc.match_substring_regex(cells, f'[{separator}"\r\n]') for cells in texts)
        style = "needed" if any(pc.any(match).as_py() for match in matches) else "none"
        options = pyarrow.csv.WriteOptions(
            include_header=False, delimiter=separator, quoting_style=style
        )
        pyarrow.csv.write_csv(pa.table(columns, ["" for _ in columns]), stream, options)


def _convert_for_csv(cells: pd.Series) -> pa.Array:
    """Return floats, or text in Python's format: Arrow writes true for True, and 1 for 1.0."""
    if cells.dtype.kind == "f" and (cells != cells.round()).any() and not cells.isna().all():
        return pa.array(cells)
    if cells.dtype.kind == "f" or is_bool_dtype(cells):
        cells = cells.astype("category").cat.rename_categories(str)
    return pa.array(cells).cast(pa.large_string())


def _write_parquet(frames: Iterator[pd.DataFrame], stream: BinaryIO) -> None:
    with ExitStack() as stack:
        writer = None
        for frame in frames:
            columns = [pa.array(_convert_for_parquet(cells)) for _, cells in frame.items()]
            table = pa.table(columns, [str(name) for name in frame.columns])
            writer = writer or stack.enter_context(
                pyarrow.parquet.ParquetWriter(stream, table.schema)
            )
            writer.write_table(table.cast(writer.schema))


def _convert_for_parquet(cells: pd.Series) -> pd.Series:
    """Convert untyped objects to text. Dates, decimals and lists keep their type."""
    is_typed = isinstance(cells.dtype, pd.ArrowDtype) or cells.dtype.kind in "biufmM"
    return cells if is_typed else _convert_to_string(cells)


def _write_workbook(frame: pd.DataFrame, stream: BinaryIO) -> None:
    buffer = BytesIO()  # A partly written zip file would raise again at interpreter exit.
    with pd.ExcelWriter(buffer, engine="openpyxl") as writer:
        _replace_controls(frame).to_excel(writer, index=False)
        for cells in writer.book.active:
            for cell in cells:
                if isinstance(cell.value, int | Decimal) and abs(int(cell.value)) >= 10**15:
                    cell.value = str(cell.value)  # A spreadsheet's numbers have 15 digits.
                if isinstance(cell.value, str):
                    cell.data_type = "s"  # openpyxl takes "=..." for a formula.
    stream.write(buffer.getbuffer())


def _escape_formulas(text: pd.Series) -> pd.Series:
    """Prefix an apostrophe to each text that a spreadsheet would evaluate as a formula."""
    is_formula = text.str.match(_FORMULA) & ~text.str.fullmatch(_SIGNED_NUMBER)
    return text.mask(is_formula.fillna(False), "'" + text)


def _replace_controls(frame: pd.DataFrame) -> pd.DataFrame:
    return _map_text(
        frame, lambda text: text.str.replace(_CONTROL, "\N{REPLACEMENT CHARACTER}", regex=True)
    )


def _convert_to_string(cells: pd.Series) -> pd.Series:
    data_type = getattr(cells.dtype, "pyarrow_dtype", pa.null())
    if is_nested(cells) or is_bytes(data_type):
        return convert_to_text(cells).mask(cells.isna())
    return cells.astype("string")


def _map_text(frame: pd.DataFrame, transform: Callable[[pd.Series], pd.Series]) -> pd.DataFrame:
    """Apply `transform` to the column names and to the non-numeric columns."""
    columns = [
        cells if is_numeric_dtype(cells) else transform(_convert_to_string(cells))
        for _, cells in frame.items()
    ]
    return pd.concat(columns, axis=1).set_axis(
        transform(pd.Series(frame.columns, dtype="string")), axis=1
    )

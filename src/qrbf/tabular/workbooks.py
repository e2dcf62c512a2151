"""Read one sheet of an .xlsx workbook. Memory is proportional to the non-blank cells."""

import re
import warnings
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from io import BytesIO
from itertools import islice
from typing import Any, NamedTuple
from zipfile import BadZipFile, ZipFile

import openpyxl
import pandas as pd
from openpyxl.utils import get_column_letter
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

from qrbf.tabular.cells import normalize_name
from qrbf.tabular.header import HEADER_SEARCH_ROWS, count_names, find_header
from qrbf.tabular.tables import format_list, format_quantity
from qrbf.utils.memory import require_memory

# The non-blank values of a sheet, by row number and column number.
SparseRows = dict[int, dict[int, Any]]

_STRICT_NAMESPACE = re.compile(rb"http://purl\.oclc\.org/ooxml/(\w+)/")
_BYTES_PER_CELL = 32
_MAX_ROW = 2**20


class Sheet(NamedTuple):
    """The data rows, indexed by row number, and what was skipped to get them."""

    frame: pd.DataFrame
    source: str
    header_row: int
    title_rows: list[int]
    notes: list[str]
    column_errors: dict[str, str]


class _SheetParser(WorkSheetParser):
    """openpyxl's streaming parser, which also records formulas.

    The public interfaces are dense, and give neither the merged ranges of a streamed sheet nor a
    formula together with its result.
    """

    def __init__(self, sheet: Any) -> None:
        book = sheet.parent
        formats = book._date_formats, book._timedelta_formats
        super().__init__(sheet._get_source(), sheet._shared_strings, True, book.epoch, *formats)
        # The stored result of each formula, by column number and row number.
        self.formula_results: SparseRows = defaultdict(dict)

    def parse_cell(self, element: Any) -> dict[str, Any]:
        cell = super().parse_cell(element)
        if element.find(FORMULA_TAG) is not None:
            is_empty_text = cell["value"] is None and element.get("t") == "str"
            is_zero = element.findtext("{*}v") == "0"  # In a date format, the value is a time.
            result = "" if is_empty_text else 0 if is_zero else cell["value"]
            self.formula_results[cell["column"]][cell["row"]] = result
        return cell

    def iter_filled_rows(self) -> Iterator[tuple[int, dict[int, Any]]]:
        for number, cells in self.parse():
            if row := {c["column"]: c["value"] for c in cells if not _is_blank(c["value"])}:
                yield number, row


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def read_workbook(
    data: bytes, names: Sequence[str], sheet_name: str | None, has_header: bool, source: str
) -> Sheet:
    """Read the sheet `sheet_name`, or else the one whose header contains `names`."""
    try:
        with warnings.catch_warnings():
            # openpyxl warns of styles and extensions that it would drop on saving.
            warnings.simplefilter("ignore")
            data, needs_calculation = _prepare_archive(data)
            book = openpyxl.load_workbook(BytesIO(data), read_only=True, data_only=True)
            sheet = _select_sheet(book.worksheets, names if has_header else [], sheet_name, source)
            parser = _SheetParser(sheet)
            rows = dict(parser.iter_filled_rows())
    except (BadZipFile, LookupError, OSError, SyntaxError, TypeError, zlib.error) as error:
        raise ValueError(
            f"{source} is not a valid .xlsx workbook. Save it as .xlsx or CSV."
        ) from error
    source = f"{source} (sheet {sheet.title!r})"
    uncalculated = _find_uncalculated(parser.formula_results, needs_calculation)
    if not rows:
        _check_formulas(uncalculated, source)
        raise ValueError(f"{source} is empty. Give a table with a header and rows.")
    ranges = parser.merged_cells.mergeCell if parser.merged_cells else []
    header_row = _find_header_row(rows, ranges, names, source) if has_header else 0
    title_rows = sorted(number for number in rows if number < header_row)
    _fill_merged_ranges(rows, ranges, header_row)
    header = {column: str(name) for column, name in rows.get(header_row, {}).items()}
    rows = {number: row for number, row in rows.items() if number > header_row}
    labels = header if has_header else {column: str(column) for _, column in uncalculated}
    _check_formulas([cell for cell in uncalculated if cell[0] == header_row], source)
    # An error for a column that is not in `names` waits until the column is read.
    column_errors = {}
    for column, label in labels.items():
        cells = [cell for cell in uncalculated if cell[0] > header_row and cell[1] == column]
        if normalize_name(label) in map(normalize_name, names):
            _check_formulas(cells, source)
        elif cells:
            column_errors[normalize_name(label)] = _describe_formulas(cells, source)
    for number, column in uncalculated:
        rows.get(number, {}).pop(column, None)
    frame, notes = _build_frame(rows, header, source)
    return Sheet(frame, source, header_row, title_rows, notes, column_errors)


def _prepare_archive(data: bytes) -> tuple[bytes, bool]:
    """Return the workbook in the namespaces that openpyxl knows, and its fullCalcOnLoad flag."""
    archive = ZipFile(BytesIO(data))
    workbook_xml = archive.read("xl/workbook.xml")
    if _STRICT_NAMESPACE.search(workbook_xml):
        with ZipFile(output := BytesIO(), "w") as converted:
            for name in archive.namelist():
                namespace = rb"http://schemas.openxmlformats.org/\1/2006/"
                converted.writestr(name, _STRICT_NAMESPACE.sub(namespace, archive.read(name)))
        data = output.getvalue()
    # openpyxl reports the flag as set where it is absent.
    return data, bool(re.search(rb"""fullCalcOnLoad=["'](1|true)""", workbook_xml))


def _select_sheet(sheets: list[Any], names: Sequence[str], name: str | None, source: str) -> Any:
    if name is None:
        scores = [_score_sheet(sheet, names) for sheet in sheets]
        name_count, is_filled, _ = best = max(scores, default=(0, False, False))
        sheets = [sheet for sheet, score in zip(sheets, scores, strict=True) if score == best]
        matches = sheets if name_count or (is_filled and not names) else sheets[:1]
    else:
        matches = [sheet for sheet in sheets if normalize_name(sheet.title) == normalize_name(name)]
    if not sheets:
        raise ValueError(f"{source} has no worksheet. Save the table as .xlsx or CSV.")
    if len(matches) != 1:
        titles = format_list([sheet.title for sheet in sheets], 12)
        raise ValueError(f"{source} has the sheets {titles}. Name one with --sheet.")
    return matches[0]


def _score_sheet(sheet: Any, names: Sequence[str]) -> tuple[int, bool, bool]:
    """Return the number of `names` in its header, and whether it is non-empty and visible."""
    rows = _format_rows(dict(islice(_SheetParser(sheet).iter_filled_rows(), HEADER_SEARCH_ROWS)))
    return max(count_names(rows, names), default=0), bool(rows), sheet.sheet_state == "visible"


def _format_rows(rows: SparseRows) -> list[list[str]]:
    """Return the rows as strings, without the columns that are blank in all of them."""
    columns = sorted(set().union(*rows.values()))
    return [[str(row.get(column, "")) for column in columns] for row in rows.values()]


def _find_header_row(
    rows: SparseRows, ranges: Sequence[Any], names: Sequence[str], source: str
) -> int:
    """Return the header's row number: its last row, if merged cells span several."""
    sample = dict(islice(rows.items(), HEADER_SEARCH_ROWS))
    number = list(sample)[find_header(_format_rows(sample), names, source)]
    areas = [area for area in ranges if area.min_row <= number <= area.max_row < _MAX_ROW]
    last = max((area.max_row for area in areas), default=number)
    header = rows.pop(number) | rows.get(last, {})
    for area in areas:
        header.setdefault(area.min_col, rows.get(area.min_row, {}).get(area.min_col, ""))
    rows[last] = header
    return last


def _fill_merged_ranges(rows: SparseRows, ranges: Sequence[Any], header_row: int) -> None:
    """Copy each range's value to its cells, in the columns that have any value."""
    columns, last_row = pd.Index(sorted(set().union(*rows.values()))), max(rows)
    for area in ranges:
        first_row = rows.get(area.min_row, {})
        # A title, a column name or a footnote that spans several columns is a single cell.
        is_caption = area.min_row <= header_row or (
            len(first_row) == 1 and area.max_col > area.min_col
        )
        if is_caption or area.min_col not in first_row:
            continue
        covered = columns[columns.slice_indexer(area.min_col, area.max_col)]
        values = dict.fromkeys(covered, first_row[area.min_col])
        # A range over a whole column ends with the table.
        for number in range(
            area.min_row, (area.max_row if area.max_row < _MAX_ROW else last_row) + 1
        ):
            rows.setdefault(number, {}).update(values)


def _find_uncalculated(results: SparseRows, needs_calculation: bool) -> list[tuple[int, int]]:
    """Return the row and column of each formula whose result is absent or a placeholder."""
    cells = []
    for column, values in results.items():
        # XlsxWriter stores 0 for every formula, and sets fullCalcOnLoad.
        is_placeholder = needs_calculation and not any(values.values())
        cells += [(row, column) for row, value in values.items() if is_placeholder or value is None]
    return sorted(cells)


def _check_formulas(cells: Sequence[tuple[int, int]], source: str) -> None:
    if cells:
        raise ValueError(_describe_formulas(cells, source))


def _describe_formulas(cells: Sequence[tuple[int, int]], source: str) -> str:
    return (
        f"{source} has {format_quantity(len(cells), 'formula')} with no calculated result: "
        f"{_format_addresses(cells)}. Recalculate and save it in a spreadsheet program, or "
        "write the values instead."
    )


def _format_addresses(cells: Sequence[tuple[int, int]]) -> str:
    return format_list([f"{get_column_letter(column)}{row}" for row, column in cells])


def _build_frame(
    rows: SparseRows, header: dict[int, str], source: str
) -> tuple[pd.DataFrame, list[str]]:
    """Return the rows as a frame, and a note on any cells that lie apart from the table."""
    columns, notes = sorted(set(header).union(*rows.values())), []
    if header:
        span = range(min(header) - 1, max(header) + 2)
        outside = [(n, column) for n, row in rows.items() for column in row if column not in span]
        if outside:
            count = format_quantity(len(outside), "cell")
            notes.append(f"Skipped {count} outside the table: {_format_addresses(outside)}.")
            columns = [column for column in columns if column in span]
            rows = {n: row for n, row in rows.items() if any(column in span for column in row)}
    remedy = "Delete the cells outside the table, or save it as CSV."
    require_memory(_BYTES_PER_CELL * len(rows) * len(columns), f"Reading {source}", remedy)
    labels = [header.get(column, "") if header else str(column) for column in columns]
    values = [[row.get(column) for column in columns] for row in rows.values()]
    return pd.DataFrame(values, list(rows), labels, dtype=object).sort_index(), notes

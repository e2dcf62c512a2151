"""A Parquet file or directory as one table, which can be read at once or in batches."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from qrbf.tabular.arrow_types import cast_batch, find_common_type, get_pandas_type, unwrap_extension
from qrbf.tabular.tables import Table, format_list, format_quantity
from qrbf.utils.memory import require_memory

MAGIC = b"PAR1"
# The cells of one batch, and of one partition unless a row group alone has more.
BATCH_CELLS, PARTITION_CELLS = 2**20, 2**23

_SUFFIXES = (".parquet", ".parq", ".pq")
# What pandas and Dask call an index that has no name.
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
_BYTES_PER_CELL = 32
# Such a table keeps the files of its earlier versions, and only its log tells them apart.
_TRANSACTION_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}


@dataclass(frozen=True, eq=False)
class RowGroupRange:
    """Consecutive row groups of one file.

    Attributes
    ----------
    file : absolute path, or the file's bytes
    source : str
        The file's name in messages.
    groups : list of int
        The indices of the row groups.
    row_offset, file_row_offset : int
        The number of rows before it in the table, and in its file.
    keys : dict
        The Hive partition keys in the file's path, such as ``year=2024``.
    types : dict
        The type of each column in the whole table.
    max_group_rows : int
        The row count of the largest row group.
    """

    file: Any
    source: str
    groups: list[int]
    row_offset: int
    file_row_offset: int
    keys: dict[str, str | None]
    types: dict[str, pa.DataType]
    max_group_rows: int

    def iter_batches(
        self, names: Sequence[str], batch_rows: int, use_threads: bool
    ) -> Iterator[pa.Table]:
        """Yield the columns `names`, at most `batch_rows` rows at a time."""
        start = self.file_row_offset
        with _open_file(self.file, self.source) as file:
            stored = set(file.schema_arrow.names)
            columns = [name for name in names if name in stored]
            for batch in file.iter_batches(
                batch_rows, self.groups, columns, use_threads=use_threads
            ):
                typed = cast_batch(batch, self.types, self.source)
                cells = dict(zip(typed.schema.names, typed.columns, strict=True))
                for name in set(names) - stored:
                    if name in self.keys:
                        generated = pa.repeat(pa.scalar(self.keys[name], pa.string()), len(batch))
                    else:
                        generated = pa.array(_read_range_indexes(file)[name][start:][: len(batch)])
                    cells[name] = generated.cast(self.types[name])
                start += len(batch)
                yield pa.table([cells[name] for name in names], names)


@dataclass(frozen=True, eq=False)
class Partition:
    """The row group ranges that one task reads: one, or those of many small files."""

    ranges: tuple[RowGroupRange, ...]

    @property
    def max_group_rows(self) -> int:
        return max(group_range.max_group_rows for group_range in self.ranges)

    def iter_frames(
        self, names: Sequence[str], batch_rows: int, *, use_threads: bool
    ) -> Iterator[pd.DataFrame]:
        """Yield frames of at most `batch_rows` rows, indexed by their row numbers in the table."""
        start = self.ranges[0].row_offset + 1
        batches = (
            item
            for group_range in self.ranges
            for item in group_range.iter_batches(names, batch_rows, use_threads)
        )
        for table in _concat_small_tables(batches, batch_rows):
            frame = table.to_pandas(
                split_blocks=True, use_threads=use_threads, types_mapper=get_pandas_type
            )
            frame.index = pd.RangeIndex(start, start := start + len(frame))
            yield frame


def _concat_small_tables(tables: Iterator[pa.Table], batch_rows: int) -> Iterator[pa.Table]:
    """Concatenate tables up to `batch_rows` rows, since each batch has a fixed overhead."""
    pending: list[pa.Table] = []
    row_count = 0
    for table in tables:
        if pending and row_count + len(table) > batch_rows:
            yield pa.concat_tables(pending)
            pending, row_count = [], 0
        pending.append(table)
        row_count += len(table)
    yield pa.concat_tables(pending)


@dataclass(frozen=True, eq=False)
class ParquetTable:
    """An unread table of `size` rows. `header` has its column names and its notes.

    `width` is the number of inputs and outputs for each row, or 0 if that is unknown.
    """

    header: Table
    partitions: tuple[Partition, ...]
    size: int
    width: int = 0

    def __len__(self) -> int:
        return self.size

    @property
    def batch_rows(self) -> int:
        """The row count of a batch. It shrinks where one-hot encoding makes the rows wide."""
        return max(BATCH_CELLS // max(len(self.header.names), self.width // 4), 2048)

    @property
    def cell_count(self) -> int:
        return self.size * len(self.header.names)

    def select_columns(self, names: Sequence[str]) -> "ParquetTable":
        """Return the table with only the columns `names`."""
        positions = sorted({self.header.get_position(name) for name in names})
        header = replace(self.header, frame=self.header.frame.iloc[:, positions])
        return replace(self, header=header)

    def read_all_rows(self, remedy: str) -> Table:
        """Read the table into memory. If it does not fit, the error message ends in `remedy`."""
        header = self.header
        require_memory(_BYTES_PER_CELL * self.cell_count, f"Reading {header.source} whole", remedy)
        frames = [
            partition.iter_frames(header.names, self.size, use_threads=True)
            for partition in self.partitions
        ]
        return replace(header, frame=pd.concat([frame for batches in frames for frame in batches]))


def iter_table_batches(header: Table, batch_rows: int, partition: Partition) -> Iterator[Table]:
    """Yield a partition's batches as tables, each with its own notes."""
    for frame in partition.iter_frames(header.names, batch_rows, use_threads=False):
        yield replace(header, frame=frame, notes=[])


def is_parquet(path: Path) -> bool:
    """Return whether `path` is a Parquet file or a directory."""
    if not path.is_file():
        return path.is_dir()
    with path.open("rb") as stream:
        return stream.read(len(MAGIC)) == MAGIC


def open_parquet(location: Path | bytes, source: str, decimal: str | None = None) -> ParquetTable:
    """Read the footers of a file, a directory or a file's bytes."""
    notes: list[str] = []
    files: list[tuple[Any, str, dict[str, str | None]]]
    if isinstance(location, bytes):
        files = [(pa.py_buffer(location), source, {})]
    else:
        paths = _list_files(location, notes) if location.is_dir() else [location]
        files = [
            (str(path.absolute()), str(path), _parse_hive_keys(path, location)) for path in paths
        ]
    ranges: list[RowGroupRange] = []
    names: list[str] = []
    column_types: defaultdict[str, list[pa.DataType]] = defaultdict(list)
    types: dict[str, pa.DataType] = {}  # Shared by the ranges; filled after the last file.
    size = 0
    for file, name, keys in files:
        file_types, group_rows = _read_footer(file, name)
        file_types |= {key: pa.large_string() for key in keys if key not in file_types}
        if not sum(group_rows):
            continue
        if names and (unshared := sorted(set(file_types) ^ set(names))):
            raise ValueError(
                f"Only one of {ranges[0].source} and {name} has {format_list(unshared)}. "
                "Give every file of the directory the same columns."
            )
        for column, data_type in file_types.items():
            column_types[column].append(data_type)
        names, starts = names or list(file_types), np.cumsum([0, *group_rows]).tolist()
        get_range_index = (np.array(starts) * len(file_types) // PARTITION_CELLS).__getitem__
        for _, run in groupby(np.flatnonzero(group_rows).tolist(), get_range_index):
            groups = list(run)
            row_offset = starts[groups[0]]
            max_group_rows = max(group_rows[group] for group in groups)
            position = file, name, groups, size + row_offset, row_offset
            ranges.append(RowGroupRange(*position, keys, types, max_group_rows))
        size += starts[-1]
    if not size or not names:
        raise ValueError(f"{source} has a header but no rows.")
    types.update({column: find_common_type(values) for column, values in column_types.items()})
    header = Table(pd.DataFrame(columns=names), source, "row", decimal, notes=notes)
    runs = groupby(
        ranges, lambda group_range: 4 * group_range.row_offset * len(names) // PARTITION_CELLS
    )
    return ParquetTable(header, tuple(Partition(tuple(run)) for _, run in runs), size)


def _read_footer(file: Any, source: str) -> tuple[dict[str, pa.DataType], list[int]]:
    """Return a file's column types, and the row count of each row group."""
    with _open_file(file, source) as opened:
        fields = [item for item in opened.schema_arrow if not _UNNAMED_INDEX.fullmatch(item.name)]
        names = [field.name for field in fields]
        if duplicates := sorted({name for name in names if names.count(name) > 1}):
            raise ValueError(f"{source} has several columns named {duplicates[0]!r}. Rename one.")
        footer = opened.metadata
        group_rows = [footer.row_group(number).num_rows for number in range(footer.num_row_groups)]
        range_indexes = {
            name: pa.int64() for name in _read_range_indexes(opened) if name not in names
        }
        stored_types = {field.name: unwrap_extension(field.type) for field in fields}
        return range_indexes | stored_types, group_rows


@contextmanager
def _open_file(file: Any, source: str) -> Iterator[pq.ParquetFile]:
    try:
        # With a buffer, a row group is read page by page, however large it is.
        # In nanoseconds, Spark's timestamps past the year 2262 would overflow.
        with pq.ParquetFile(
            file, buffer_size=2**20, pre_buffer=False, coerce_int96_timestamp_unit="us"
        ) as opened:
            yield opened
    except (FileNotFoundError, PermissionError, MemoryError):
        raise
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{source} is not a complete Parquet file. Write it again.") from error


def _read_range_indexes(file: pq.ParquetFile) -> dict[str, pd.RangeIndex]:
    """Return the named indexes that pandas stores only as a start, a stop and a step."""
    indexes = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    ranges = [index for index in indexes if isinstance(index, dict) and index["name"] is not None]
    values = {str(i["name"]): pd.RangeIndex(i["start"], i["stop"], i["step"]) for i in ranges}
    return {name: index for name, index in values.items() if len(index) == file.metadata.num_rows}


def _list_files(directory: Path, notes: list[str]) -> list[Path]:
    """List the Parquet files in natural order, with part.10 after part.9."""
    files: list[Path] = []
    others: list[Path] = []
    for parent, directories, names in os.walk(directory, onerror=_raise_error, followlinks=True):
        directories[:] = [
            name for name in directories if "=" in name or not name.startswith((".", "_"))
        ]
        for path in (Path(parent, name) for name in names if not name.startswith((".", "_"))):
            (files if path.suffix.lower() in _SUFFIXES or is_parquet(path) else others).append(path)
    if not files:
        raise ValueError(
            f"{directory} is a directory with no Parquet files. Name the table's file."
        )
    for log, table_format in _TRANSACTION_LOGS.items():
        if (directory / log).is_dir():
            raise ValueError(
                f"{directory} is a {table_format} table, whose files also hold changed and deleted "
                "rows. Export its current version as plain Parquet."
            )
    if others:
        skipped = format_list(sorted(path.name for path in others))
        notes.append(f"Skipped {format_quantity(len(others), 'file')} of another kind: {skipped}.")
    return sorted(files, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path)))


def _raise_error(error: OSError) -> None:
    raise error


def _parse_hive_keys(file: Path, root: Path) -> dict[str, str | None]:
    pairs = (name.partition("=") for name in file.relative_to(root).parts[:-1])
    return {
        unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for key, sign, value in pairs
        if sign
    }

"""Parquet as pandas, Dask and Spark write it."""

from decimal import Decimal

import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sample_tables import make_plant_table

from qrbf.tabular.datasets import make_dataset
from qrbf.tabular.parquet import iter_table_batches, open_parquet
from qrbf.tabular.reading import read_table

FRAME = make_plant_table(60)


def test_a_directory_from_dask_keeps_its_order_and_loses_its_nameless_index(tmp_path):
    dd.from_pandas(FRAME, npartitions=12).to_parquet(tmp_path)
    (tmp_path / "notes.txt").write_text("Sown in May.")
    table = read_table(tmp_path, ["height"])
    assert table.names == list(FRAME)
    assert table.read_numbers("water").tolist() == FRAME.water.tolist()
    assert table.notes == ["Skipped 1 file of another kind: 'notes.txt'."]


def test_hive_partition_keys_become_a_column(tmp_path):
    frame = FRAME.assign(soil=FRAME.soil.replace("clay", "wet clay/silt").mask(FRAME.index == 3))
    frame.to_parquet(tmp_path, partition_cols=["soil"], index=False)
    actual = read_table(tmp_path, []).frame.sort_values("plant_id")
    assert actual.soil.fillna("").tolist() == frame.soil.fillna("").tolist()


@pytest.mark.parametrize("index", [pd.RangeIndex(5, 125, 2), [2**62 + n for n in range(60)]])
def test_a_named_index_is_a_column(tmp_path, index):
    FRAME.set_axis(pd.Index(index, name="key")).to_parquet(tmp_path / "t", row_group_size=25)
    assert read_table(tmp_path / "t", []).get_cells("key").tolist() == list(index)


def test_faulty_directories_name_the_file(tmp_path):
    with pytest.raises(ValueError, match="directory with no Parquet files"):
        read_table(tmp_path, [])
    FRAME.to_parquet(tmp_path / "a.parquet")
    FRAME.drop(columns="light").to_parquet(tmp_path / "b.parquet")
    with pytest.raises(ValueError, match=r"a\.parquet and .*b\.parquet has 'light'"):
        read_table(tmp_path, [])
    (tmp_path / "b.parquet").write_bytes(b"")
    with pytest.raises(ValueError, match=r"b\.parquet is not a complete Parquet file"):
        read_table(tmp_path, [])


def test_decimals_are_numbers_whatever_the_decimal_mark(tmp_path):
    pd.DataFrame({"price": [Decimal("5.845"), Decimal("1.250")]}).to_parquet(tmp_path / "t")
    assert read_table(tmp_path / "t", [], decimal=",").read_numbers("price").tolist() == [
        5.845,
        1.25,
    ]


def test_incompatible_types_name_the_file(tmp_path):
    pd.DataFrame({"c": [1]}).to_parquet(tmp_path / "a.parquet")
    pd.DataFrame({"c": [[1]]}).to_parquet(tmp_path / "b.parquet")
    with pytest.raises(ValueError, match=r"'c' of .*b\.parquet holds list"):
        read_table(tmp_path, [])


def test_delta_lake_table_is_rejected(tmp_path):
    FRAME.to_parquet(tmp_path / "a.parquet")
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(ValueError, match="Delta Lake table"):
        read_table(tmp_path, [])


def test_a_far_timestamp_from_spark_keeps_its_year(tmp_path):
    frame = pd.DataFrame({"until": pd.Series(["9999-12-31"], dtype="datetime64[us]")})
    frame.to_parquet(tmp_path / "t", use_deprecated_int96_timestamps=True, store_schema=False)
    assert read_table(tmp_path / "t", []).get_cells("until").dt.year.tolist() == [9999]


@pytest.mark.parametrize("ordered", [False, True])
def test_small_files_are_read_together_whatever_their_categories(tmp_path, ordered):
    names = [[f"kind {file}-{row}" for row in range(100)] for file in range(4)]
    for file, file_names in enumerate(names):
        kinds = pd.Categorical(pd.Series(file_names, dtype="string"), ordered=ordered)
        frame = pd.DataFrame({"kind": kinds, "file": file})
        frame[list(frame)[:: (-1) ** file]].to_parquet(tmp_path / f"{file}.parquet")
    table = open_parquet(tmp_path, "directory")
    (batch,) = iter_table_batches(table.header, table.batch_rows, *table.partitions)
    assert batch.frame.index.tolist() == list(range(1, 401))
    assert batch.get_cells("kind").tolist() == [name for file_names in names for name in file_names]
    assert batch.get_cells("file").tolist() == sorted([0, 1, 2, 3] * 100)


def test_a_large_file_may_end_in_an_empty_row_group(tmp_path, monkeypatch):
    monkeypatch.setattr("qrbf.tabular.parquet.PARTITION_CELLS", 4)
    rows = pa.table({"a": [1, 2, 3, 4]})
    with pq.ParquetWriter(tmp_path / "t", rows.schema) as writer:
        writer.write_table(rows)
        writer.write_table(rows[:0])
    assert read_table(tmp_path / "t", ["a"]).read_numbers("a").tolist() == [1, 2, 3, 4]


def test_json_and_uuid_columns_are_not_features(tmp_path):
    table = pa.Table.from_pandas(FRAME[["water", "height"]])
    table = table.append_column("meta", pa.array(['{"k": 0}', '{"k": 1}'] * 30, pa.json_()))
    table = table.append_column(
        "key", pa.array([bytes([160, n]) * 8 for n in range(60)], pa.uuid())
    )
    pq.write_table(table, tmp_path / "t")
    assert list(make_dataset(read_table(tmp_path / "t", []), "height").features) == ["water"]

import io
import re
import tracemalloc
import zipfile

import pytest
from sample_files import make_workbook, make_zip

from qrbf.tabular.reading import read_table

ROWS = [["a", "b", "y"], [1, "north", 2.5], [2, None, 3.5], [3, "south", 4.5]]
FORMULAS = make_workbook(data=[["a", "b", "c", "y"], [1, 5, "=A2*2", 2.5], [2, 6, "=A3*2", 3.5]])


@pytest.fixture
def read_bytes(tmp_path):
    def read_bytes(content, names=("y",)):
        (tmp_path / "table.xlsx").write_bytes(content)
        return read_table(tmp_path / "table.xlsx", names)

    return read_bytes


def replace_xml(content, pattern, replacement):
    archive = zipfile.ZipFile(io.BytesIO(content))
    return make_zip({n: re.sub(pattern, replacement, archive.read(n)) for n in archive.namelist()})


def store_results(value):
    return replace_xml(FORMULAS, rb"<v ?/>|<v></v>", b"<v>%d</v>" % value)


@pytest.mark.parametrize("content", [FORMULAS, store_results(0)], ids=["absent", "placeholder"])
@pytest.mark.parametrize("names", [["y"], ["a", "c"]])
def test_uncalculated_formulas_are_named(read_bytes, content, names):
    with pytest.raises(ValueError, match="2 formulas with no calculated result: 'C2', 'C3'"):
        read_bytes(content, names).get_cells("c")


def test_uncalculated_formulas_matter_only_in_a_column_that_is_used(qrbf, tmp_path):
    rows = [["x", "y", "double"], *([n / 3, n * n / 7, f"=A{n + 2}*2"] for n in range(12))]
    (tmp_path / "book.xlsx").write_bytes(make_workbook(data=rows))
    status, _, message = qrbf("fit book.xlsx --target y -o model.npz")
    assert status
    assert "12 formulas" in message
    assert qrbf("fit book.xlsx --target y --drop double -o model.npz")[0] == 0
    assert qrbf("predict model.npz book.xlsx")[0] == 0


def test_calculated_formulas_give_their_results(read_bytes):
    assert read_bytes(store_results(7)).get_cells("c").tolist() == [7, 7]
    recalculated = replace_xml(store_results(0), rb'fullCalcOnLoad="1"', b"")
    assert read_bytes(recalculated).get_cells("c").tolist() == [0, 0]
    empty_text = replace_xml(recalculated, rb'"><f>(.*?)</f><v>0', rb'" t="str"><f>\1</f><v>')
    assert read_bytes(empty_text).get_cells("c").isna().all()


def test_merged_range_fills_its_cells(read_bytes):
    table = read_bytes(make_workbook(data=ROWS, merged=["B2:B3"]))
    assert table.get_cells("b").tolist() == ["north", "north", "south"]
    table = read_bytes(make_workbook(data=[["y"], ["north"]], merged=["A2:A3"]))
    assert table.get_cells("y").tolist() == ["north", "north"]


def test_merged_title_and_footnote_are_single_cells(read_bytes):
    table = read_bytes(make_workbook(data=[["y"], *ROWS, ["Source"]], merged=["A1:C1", "A6:C6"]))
    assert table.names == ROWS[0]
    assert table.get_cells("y").tolist() == [2.5, 3.5, 4.5, None]


@pytest.mark.parametrize("name", ["a", "y"])
def test_header_of_two_merged_rows(read_bytes, name):
    rows = [["inputs", None, "y"], ["a", "b"], *ROWS[1:]]
    table = read_bytes(make_workbook(data=rows, merged=["A1:B1", "C1:C2"]), [name])
    assert table.names == ROWS[0]
    assert table.get_cells("a").tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("value", "notes"), [(" ", []), ("x", ["Skipped 1 cell outside the table: 'XFD1048576'."])]
)
def test_distant_cell_needs_no_memory(read_bytes, value, notes):
    content = make_workbook(data=ROWS, cells={"XFD1048576": value})
    read_bytes(make_workbook(data=ROWS))  # Imports the modules.
    tracemalloc.start()
    try:
        table = read_bytes(content)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 5e6
    assert table.frame.to_numpy().tolist() == ROWS[1:]
    assert table.notes == notes


def test_strict_open_xml(read_bytes):
    transitional = rb"http://schemas.openxmlformats.org/(spreadsheetml|officeDocument)/2006/"
    content = replace_xml(
        make_workbook(data=ROWS), transitional, rb"http://purl.oclc.org/ooxml/\1/"
    )
    assert read_bytes(content).frame.to_numpy().tolist() == ROWS[1:]


def test_empty_rows_are_reported_or_missing_values(read_bytes):
    assert read_bytes(make_workbook(data=[*ROWS, [], ROWS[1]])).notes == [
        "Skipped 1 empty row (row 5)."
    ]
    table = read_bytes(make_workbook(data=[["y"], [], [1], [], [2]]))
    assert table.get_cells("y").isna().tolist() == [True, False, True, False]

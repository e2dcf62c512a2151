import csv

import openpyxl
import pandas as pd
import pytest

from qrbf.tabular.writing import write_table

FORMULAS = ["=1+1", "+SUM(A1)", "-2+3", "@cmd"]
TEXT = ["-1", "+1", "-", "-1,5", "007", "[bold]a, b[/bold]", "Zürich"]
FRAME = pd.DataFrame({"=name": FORMULAS + TEXT, "number": -0.1})


@pytest.mark.parametrize(("name", "separator"), [("out.csv", ","), ("out.TSV", "\t")])
def test_only_formulas_change_in_text_files(tmp_path, name, separator):
    write_table(FRAME, tmp_path / name)
    with open(tmp_path / name, encoding="utf-8") as stream:
        first, second = zip(*csv.reader(stream, delimiter=separator), strict=True)
    assert list(first) == [f"'{text}" for text in ["=name", *FORMULAS]] + TEXT
    assert set(second[1:]) == {"-0.1"}


def test_workbook_output_preserves_text(tmp_path):
    write_table(FRAME, tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [cell.value for cell in sheet["A"]] == ["=name", *FORMULAS, *TEXT]
    assert {cell.data_type for cell in sheet["A"]} == {"s"}
    assert sheet["B2"].value == -0.1


def test_parquet_output_preserves_text(tmp_path):
    write_table(FRAME, tmp_path / "out.parquet")
    assert pd.read_parquet(tmp_path / "out.parquet").to_dict("list") == FRAME.to_dict("list")


def test_a_workbook_keeps_every_digit_of_an_identifier(tmp_path):
    write_table(pd.DataFrame({"id": [7, 2**60 + 1]}), tmp_path / "out.xlsx")
    assert pd.read_excel(tmp_path / "out.xlsx", dtype=object).id.tolist() == [7, str(2**60 + 1)]

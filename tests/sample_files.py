"""Builders of workbooks and archives, as bytes."""

import io
import zipfile

import openpyxl


def make_workbook(hidden=(), merged=(), cells=None, **sheets):
    """Each keyword is a sheet's rows. `merged` and `cells` apply to every sheet."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
        for address, value in (cells or {}).items():
            sheet[address] = value
        for area in merged:
            sheet.merge_cells(area)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def make_zip(members):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()

"""Identify a file's format from its content, decompress it and decode it."""

import bz2
import codecs
import gzip
import lzma
import re
import zipfile
import zlib
from io import BytesIO
from pathlib import PurePosixPath
from typing import IO, Any

import webencodings

from qrbf.tabular.tables import format_list
from qrbf.utils.memory import require_memory

ZIP_MAGIC = b"PK\x03\x04"

_COMPRESSIONS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip,
    rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": bz2,
    rb"\xfd7zXZ\0": lzma,
}
_CHUNK_BYTES = 2**24
# Peak memory of parsing, as a multiple of the text's size.
_PARSE_OVERHEAD = 4

# Patterns for the start of a file that is no readable table.
_UNSUPPORTED_FORMATS = {
    rb"\xd0\xcf\x11\xe0": "an .xls or password-protected workbook",
    rb"PK\x03\x04.{26}mimetype": "an OpenDocument file",
    rb"%PDF-": "a PDF",
    rb"\(\xb5/\xfd|7z\xbc\xaf|Rar!\x1a|.{257}ustar[\0 ]": "a zstd, 7z, RAR or tar archive",
    rb"SQLite format 3\0": "an SQLite database",
    rb"\x89HDF|MATLAB \d\.\d MAT": "an HDF5 or MATLAB file",
    rb"\x93NUMPY": "a NumPy array",
    rb"ARROW1\0": "an Arrow (Feather) file",
    rb"\$FL[23]@|<stata_dta>": "an SPSS or Stata file",
    rb"(?i)\s*(<(!doctype|!--|(html|head|body|meta|style|div|table)[\s>])|MIME-Version:)": "HTML",
    rb"\s*<\?xml": "XML",
    rb"(?i)(\s|%[^\n]*\n)*@relation\s": "ARFF",
    rb'\s*(\{\s*"|\[\s*[{\[])': "JSON",
}

# Defines the default encoding: UTF-8, in which any other byte has its cp1252 meaning. A cell's
# text therefore depends on its own bytes only, and is the same for `fit` and `predict`.
_CP1252 = (
    bytes(range(256))
    .decode("cp1252", "surrogateescape")
    .translate({0xDC00 + byte: byte for byte in range(256)})
)
_CP1252_ERRORS = "qrbf.cp1252"


def _decode_cp1252_byte(error: Any) -> tuple[str, int]:
    return _CP1252[error.object[error.start]], error.start + 1


codecs.register_error(_CP1252_ERRORS, _decode_cp1252_byte)


def decode_text(data: bytes, encoding: str | None, source: str) -> str:
    """Decode `data` with `encoding`, or else with its byte-order mark's or the default encoding."""
    try:
        if encoding:
            return data.decode(encoding).removeprefix("\N{BYTE ORDER MARK}")
        return webencodings.decode(data, "utf-8", _CP1252_ERRORS)[0]
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"{source} is not text in {encoding}. Pass its encoding, as in --encoding cp932."
        ) from error


def check_format(data: bytes, source: str) -> None:
    """Raise if `data` starts with the signature of a known, unsupported format."""
    for pattern, description in _UNSUPPORTED_FORMATS.items():
        if re.match(pattern, data[: 2**18], re.DOTALL):
            raise ValueError(
                f"{source} is {description}, which is not supported. "
                "Save it as .xlsx, CSV or Parquet."
            )


def decompress_data(data: bytes, source: str) -> bytes:
    """Return the content of a gzip, bzip2, xz or single-file zip archive, and other data as is."""
    try:
        for pattern, module in _COMPRESSIONS.items():
            if re.match(pattern, data):
                return _read_stream(module.open(BytesIO(data)), source)
        return _extract_zip(data, source) if data.startswith(ZIP_MAGIC) else data
    # RuntimeError covers an encrypted member and an unsupported compression method.
    except (
        OSError,
        EOFError,
        RuntimeError,
        zlib.error,
        lzma.LZMAError,
        zipfile.BadZipFile,
    ) as error:
        raise ValueError(
            f"{source} is a truncated, corrupt or encrypted archive or workbook ({error}). "
            "Copy or save it again."
        ) from error


def _extract_zip(data: bytes, source: str) -> bytes:
    archive = zipfile.ZipFile(BytesIO(data))
    if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
        return data  # An office document.
    members = [
        name
        for name in archive.namelist()
        if not name.endswith("/") and not PurePosixPath(name).name.startswith(".")
    ]
    if len(members) != 1:
        raise ValueError(
            f"{source} is a zip archive of {len(members)} files ({format_list(members)}); "
            "expected 1. Extract the table."
        )
    return _read_stream(archive.open(members[0]), source)


def _read_stream(stream: IO[bytes], source: str) -> bytes:
    """Read a decompressor in chunks, and stop as soon as the table cannot fit in memory."""
    output = BytesIO()
    with stream:
        while output.write(stream.read(_CHUNK_BYTES)):
            size = _PARSE_OVERHEAD * output.tell()
            require_memory(size, f"Decompressing {source}", "Use fewer rows, or Parquet.")
    return output.getvalue()

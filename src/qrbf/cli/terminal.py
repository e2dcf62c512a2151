"""Terminal output: results to standard output, notes and progress to standard error."""

import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from io import StringIO, TextIOBase
from typing import Any, TextIO, cast

from qrbf.utils.formatting import format_count
from qrbf.utils.progress import show_progress


def escape_controls(text: str) -> str:
    """Return `text` as one line with its control characters escaped."""
    line = text.replace("\n", " ")
    return "".join(
        character if character.isprintable() else repr(character)[1:-1] for character in line
    )


def print_note(*sentences: str) -> None:
    """Print the sentences, if any, as one line on standard error."""
    if sentences:
        with suppress(OSError):  # A note that cannot be shown must not abort the command.
            print(escape_controls(" ".join(sentences)), file=sys.stderr)


class _ClosedOutput(TextIOBase):
    """Replaces a closed standard output. A command fails only if it writes there."""

    def write(self, text: str) -> int:
        raise OSError("standard output is closed. Redirect it to a file or to /dev/null.")


@contextmanager
def replace_closed_streams() -> Iterator[None]:
    """Replace standard output and error where they are closed, or None as after ``>&-``."""
    with ExitStack() as stack:
        if _is_closed(sys.stdout):
            stack.enter_context(redirect_stdout(cast(TextIO, _ClosedOutput())))
        if _is_closed(sys.stderr):
            stack.enter_context(redirect_stderr(StringIO()))
        yield


def _is_closed(stream: TextIO | None) -> bool:
    return stream is None or getattr(stream, "closed", False)


@contextmanager
def display_progress() -> Iterator[None]:
    """Show the library's stages, where standard error is a terminal."""
    with show_progress(sys.stderr.isatty()):
        if sys.stderr.isatty():
            # Ctrl-C ends the process outright, which would leave a hidden cursor hidden.
            from rich.console import Console

            Console(file=sys.__stderr__).show_cursor()
        yield


def format_settings(settings: Mapping[str, object]) -> str:
    """Format a solver's summary as one line of name=value pairs."""
    return " ".join(
        f"{name}={value:.3g}"
        if isinstance(value, float)
        else f"{name}={format_count(value) if type(value) is int else value}"
        for name, value in settings.items()
    )


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print aligned columns: the first and last are text, those between are numbers."""
    lines = [[escape_controls(cell) for cell in row] for row in (header, *rows)]
    first, *widths, _ = (max(map(len, column)) for column in zip(*lines, strict=True))
    for name, *numbers, last in lines:
        cells = (number.rjust(width) for number, width in zip(numbers, widths, strict=True))
        print("  ".join([name.ljust(first), *cells, last]).rstrip())


def print_json(result: Mapping[str, Any]) -> None:
    """Print a result that may hold NumPy's numbers and arrays. NaN and infinity become null."""
    with_nan = json.dumps(result, default=lambda value: value.tolist())
    print(json.dumps(json.loads(with_nan, parse_constant=lambda _: None), indent=2))

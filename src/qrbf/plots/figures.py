"""Creating and saving figures without pyplot, so with no window and no global state."""

import os
from pathlib import Path

from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from qrbf.utils.files import open_atomic


def create_figure(width: float, height: float) -> Figure:
    """Return a figure of this size in inches."""
    return Figure(figsize=(width, height), dpi=150, layout="constrained")


def escape_text(text: object) -> str:
    """Escape a user's text, so that matplotlib does not parse it as mathtext."""
    printable = "".join(character if character.isprintable() else " " for character in str(text))
    return printable.replace("$", r"\$")


def get_figure_format(path: str | os.PathLike[str]) -> str:
    """Return the format for the suffix of `path`. Call it early, to reject a name before work."""
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in FigureCanvasBase.get_supported_filetypes():
        raise ValueError(f"Cannot draw into {path}. End its name with .png, .svg or .pdf.")
    return suffix


def save_figure(figure: Figure, path: str | os.PathLike[str]) -> None:
    """Write `figure` atomically, in the format for the suffix of `path`."""
    suffix = get_figure_format(path)
    with open_atomic(path) as stream:
        figure.savefig(stream, format=suffix)

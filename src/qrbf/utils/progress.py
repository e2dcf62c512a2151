"""Progress bars on standard error, shown only inside `show_progress`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_display: ContextVar["Progress | None"] = ContextVar("display", default=None)


@contextmanager
def show_progress(enabled: bool = True) -> Iterator[None]:
    """Display every `report_stage` that runs inside this context."""
    if not enabled or _display.get() is not None:
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as display:
        token = _display.set(display)
        try:
            yield
        finally:
            _display.reset(token)


@contextmanager
def report_stage(description: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """Show a progress bar, and yield a callback to call after each of its `total` steps."""
    display = _display.get()
    if display is None:
        yield lambda: None
        return
    task = display.add_task(description, total=total)
    try:
        yield lambda: display.advance(task)
    finally:
        display.remove_task(task)

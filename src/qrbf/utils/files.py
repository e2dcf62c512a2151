"""Output path validation and atomic file replacement."""

import os
import secrets
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

STANDARD_STREAM = Path("-")
_TERMINATION_SIGNALS = [
    signal_number
    for signal_number in signal.Signals
    if signal_number.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT")
]


def check_output(output: Path | None, *inputs: Path | None) -> None:
    """Raise ValueError if `output` cannot be written or would overwrite one of `inputs`."""
    if output is None:
        return
    if output == STANDARD_STREAM:
        raise ValueError("This output cannot go to standard output. Give a file name.")
    if output.is_dir():
        raise ValueError(f"{output} is a directory. Give a file name.")
    if not output.parent.is_dir():
        raise ValueError(f"The directory {output.parent} does not exist. Create it first.")
    for directory in (source for source in inputs if source and source.is_dir()):
        if output.resolve().is_relative_to(directory.resolve()):
            raise ValueError(
                f"The output {output} would join the input {directory}. Put it elsewhere."
            )
    if output.is_file() and any(_is_same_file(output, source) for source in inputs if source):
        raise ValueError(f"The output {output} would replace an input. Give it another name.")


def _is_same_file(output: Path, source: Path) -> bool:
    if source == STANDARD_STREAM:
        try:
            return os.path.samestat(output.stat(), os.fstat(0))
        except OSError:  # Standard input is closed.
            return False
    return source.exists() and output.samefile(source)


@contextmanager
def open_atomic(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a temporary file that replaces `path` on success, and is removed on any error."""
    if Path(path).exists() and not Path(path).is_file():
        # A pipe or a device has nothing to lose, and renaming would remove it.
        with open(path, "wb") as stream:
            yield stream
        return
    final_path = Path(path).resolve()
    temporary_path = final_path.with_name(f".qrbf-{secrets.token_hex(6)}.part")
    with _remove_on_termination(temporary_path):
        try:
            with temporary_path.open("xb") as stream:
                if final_path.exists():
                    shutil.copymode(final_path, temporary_path)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            temporary_path.replace(final_path)
        except OSError as error:
            raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
        finally:
            temporary_path.unlink(missing_ok=True)


@contextmanager
def _remove_on_termination(path: Path) -> Iterator[None]:
    """Remove `path` before a signal whose default action would end the process without cleanup."""

    def remove_and_terminate(signal_number: int, _: object) -> None:
        path.unlink(missing_ok=True)
        signal.signal(signal_number, signal.SIG_DFL)
        signal.raise_signal(signal_number)
        raise SystemExit(
            128 + signal_number
        )  # As a container's PID 1, the default action is ignored.

    is_main_thread = threading.current_thread() is threading.main_thread()
    with ExitStack() as stack:
        for signal_number in _TERMINATION_SIGNALS:
            if is_main_thread and signal.getsignal(signal_number) == signal.SIG_DFL:
                signal.signal(signal_number, remove_and_terminate)
                stack.callback(signal.signal, signal_number, signal.SIG_DFL)
        yield

import errno
import os
import signal
import subprocess
import sys

import pytest

from qrbf.utils.files import check_output, open_atomic


@pytest.fixture
def existing_file(tmp_path):
    path = tmp_path / "old.csv"
    path.write_text("old")
    return path


def write_and_call(path, callback):
    with open_atomic(path) as stream:
        stream.write(b"new")
        callback()


def test_a_full_disk_preserves_the_existing_file_and_leaves_no_temporary_file(
    existing_file, monkeypatch
):
    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match=r"No space left on device.*old\.csv"):
        write_and_call(existing_file, lambda: None)
    assert [path.read_text() for path in existing_file.parent.iterdir()] == ["old"]


@pytest.mark.skipif(os.name != "posix", reason="The exit status of a signal is POSIX's.")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_terminating_signal_leaves_no_temporary_file(existing_file, name):
    program = f"""
import signal, sys
from qrbf.utils.files import open_atomic
signal.signal(signal.{name}, signal.SIG_DFL)
with open_atomic(sys.argv[1]) as stream:
    stream.write(b"new")
    signal.raise_signal(signal.{name})
"""
    process = subprocess.run([sys.executable, "-c", program, existing_file], capture_output=True)
    assert (process.returncode, process.stderr) == (-getattr(signal, name), b"")
    assert [path.read_text() for path in existing_file.parent.iterdir()] == ["old"]


def test_signal_handlers_are_restored_and_custom_handlers_still_run(existing_file):
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    sigterm_handler = signal.getsignal(signal.SIGTERM)
    try:
        with pytest.raises(KeyboardInterrupt):
            write_and_call(existing_file, lambda: signal.raise_signal(signal.SIGINT))
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    assert signal.getsignal(signal.SIGTERM) == sigterm_handler
    assert [path.read_text() for path in existing_file.parent.iterdir()] == ["old"]


def test_replacing_keeps_permissions_and_links(existing_file):
    existing_file.chmod(0o600)
    link = existing_file.with_name("link.csv")
    link.symlink_to(existing_file)
    write_and_call(link, lambda: None)
    assert (existing_file.read_text(), existing_file.stat().st_mode & 0o777, link.is_symlink()) == (
        "new",
        0o600,
        True,
    )


def test_an_alias_of_an_input_is_rejected_as_output(existing_file):
    existing_file.with_name("soft").symlink_to(existing_file)
    existing_file.with_name("hard").hardlink_to(existing_file)
    for name in ("old.csv", "soft", "hard", f"../{existing_file.parent.name}/old.csv"):
        with pytest.raises(ValueError, match="would replace an input"):
            check_output(existing_file.parent / name, None, existing_file)


def test_an_unwritable_output_path_is_rejected(tmp_path):
    with pytest.raises(ValueError, match="is a directory"):
        check_output(tmp_path)
    with pytest.raises(ValueError, match="does not exist"):
        check_output(tmp_path / "nowhere" / "model.npz")

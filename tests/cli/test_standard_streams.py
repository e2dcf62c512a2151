import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path

import pytest

from qrbf.cli import run

PREDICT = "predict model.npz trial.csv"


@pytest.fixture
def expected_output(qrbf):
    qrbf("fit trial.csv --target yield --sigma 1 --alpha 1 -o model.npz")
    status, output, _ = qrbf(PREDICT)
    assert (status, output.split()[0]) == (0, "prediction")
    return output


@pytest.fixture(params=["closed", "None"])
def closed_stream(request):
    stream = StringIO()
    stream.close()
    return stream if request.param == "closed" else None


def run_with_streams(command, stdout, stderr):
    with redirect_stdout(stdout), redirect_stderr(stderr):
        return run(command.split())


def test_predict_writes_to_text_only_streams(expected_output):
    stdout = StringIO()
    assert run_with_streams(PREDICT, stdout, StringIO()) == 0
    assert stdout.getvalue() == expected_output


@pytest.mark.parametrize("command", [PREDICT, "--version", "--help"])
def test_a_closed_standard_output_is_a_one_line_error(expected_output, closed_stream, command):
    stderr = StringIO()
    assert run_with_streams(command, closed_stream, stderr) == 1
    assert stderr.getvalue().splitlines()[-1].startswith("Error: standard output is closed")


def test_a_file_is_written_with_both_streams_closed(expected_output, closed_stream):
    assert run_with_streams(f"{PREDICT} -o out.csv", closed_stream, closed_stream) == 0
    assert Path("out.csv").read_text() == expected_output


def test_notes_stay_out_of_the_output_when_standard_error_is_closed(closed_stream):
    stdout = StringIO()
    assert run_with_streams("unknown-command", stdout, closed_stream) == 2
    assert not stdout.getvalue()


@pytest.mark.parametrize(
    ("broken_stream", "argument", "expected_status"),
    [("stdout", "--version", 1), ("stdout", "--help", 1), ("stderr", "unknown-command", 2)],
)
def test_a_broken_pipe_prints_nothing(broken_stream, argument, expected_status):
    read_end, write_end = os.pipe()
    os.close(read_end)
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, broken_stream: write_end}
    command = [sys.executable, "-c", "from qrbf.cli import main; main()", argument]
    process = subprocess.run(command, **streams)
    os.close(write_end)
    assert (process.returncode, process.stdout or process.stderr or b"") == (expected_status, b"")

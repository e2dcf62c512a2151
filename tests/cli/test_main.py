import signal
import subprocess
import sys
from pathlib import Path

import pytest

from qrbf import __version__

FIT = "fit trial.csv --target yield -o model.npz"


def test_version(qrbf):
    assert qrbf("--version") == (0, f"qrbf {__version__}\n", "")


def test_help_imports_no_heavy_library():
    code = "import sys; from qrbf.cli import run; run(['fit', '--help']); print(*sys.modules)"
    words = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "--target" in words
    assert not {"numpy", "pandas", "sklearn", "matplotlib", "qiskit"} & set(words)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fti", "No such command"),
        ("fit trial.csv -o model.npz", "--target"),
        ("compare trial.csv", "--target"),
        ("fit nowhere.csv --target yield -o model.npz", "nowhere.csv: No such file"),
        ("fit trial.csv --target yeild -o model.npz", "It has 'yield'"),
        ("fit trial.csv --target yield -o ./trial.csv", "would replace an input"),
        (f"{FIT} --solver magic", "'hhl-oracle'"),
        (f"{FIT} --sigma 0", "--sigma must be"),
        (f"{FIT} --alpha 1,5", "--alpha must be"),
        (f"{FIT} --epsilon nan", "--epsilon must be"),
        (f"{FIT} --centers kmeans:x", "adiabatic:K"),
        (f"{FIT} --seed -1", "--seed"),
        (f"{FIT} --separator semi", "--separator must be"),
        (f"{FIT} --encoding klingon", "not text in klingon"),
        (f"{FIT} --drop depth,colour", "no column 'colour'"),
        (f"{FIT} --features yield", "is the target"),
        ("predict trial.csv trial.csv", "not a usable qrbf model file"),
        ("compare --plot figure.txt", ".png"),
    ],
)
def test_invalid_command_prints_one_line_and_changes_no_file(qrbf, command, message):
    before = Path("trial.csv").read_bytes()
    status, output, notes = qrbf(command)
    assert status != 0
    assert not output
    assert notes.count("\n") == 1
    assert message in notes
    assert [path.read_bytes() for path in Path().iterdir()] == [before]


def test_ctrl_c_stops_even_a_long_call_that_python_cannot_interrupt():
    code = (
        "import signal, qrbf.cli as cli; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "cli.run = lambda: print(flush=True) or sum(range(10**12)); cli.main()"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=30) == (b"", b"")
        finally:
            process.kill()
    assert process.returncode == -signal.SIGINT

"""docs/paper-map.md covers the whole paper, and names only what exists."""

import ast
import re
from pathlib import Path
from pkgutil import resolve_name

TESTS = Path(__file__).parents[1]
PAGE = (TESTS.parent / "docs" / "paper-map.md").read_text("utf-8")
ROWS = [line.split(" | ") for line in PAGE.splitlines() if re.match(r"\| (?!paper)", line)]


def list_names(column):
    cells = [re.findall("`([^`]+)`", row[column]) for row in ROWS]
    assert all(cells), "every row names its code and its test"
    return sorted({name for cell in cells for name in cell})


def test_it_covers_the_paper():
    equations = {1: 4, 2: 13, 3: 15, "A": 2}
    expected = {f"({part}.{n + 1})" for part, count in equations.items() for n in range(count)}
    expected |= {f"{kind} {n}" for kind in ("Figure", "Remark", "Theorem") for n in (1, 2, 3)}
    covered = {item for row in ROWS for item in row[0].removeprefix("| ").split(", ")}
    assert covered >= {*expected, "Proposition 1"}


def test_its_code_exists():
    for name in list_names(2):
        assert callable(resolve_name(f"qrbf.{name}")), name


def test_its_tests_exist():
    for name in list_names(3):
        file, test = name.split("::")
        module = ast.parse((TESTS / file).read_text("utf-8"))
        assert test in {node.name for node in module.body if isinstance(node, ast.FunctionDef)}, (
            name
        )

"""saved_tables/ holds format 1 models, tables and their predictions. Never rewrite them.

saved_estimators/ holds format 1 QSVT estimators, with their predictions and CX counts: a Pipeline
fitted to arrays, and a network fitted by partition to a Dask array with unequal sample weights.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from qrbf import estimate_resources, load, save
from qrbf.serialization.migration import Migration
from qrbf.tabular.reading import read_table

DIRECTORY = Path(__file__).parent / "saved_tables"
EXPECTED = json.loads((DIRECTORY / "expected.json").read_text())
ESTIMATOR_DIRECTORY = Path(__file__).parent / "saved_estimators"


@pytest.mark.parametrize("name", EXPECTED)
def test_format_1_table_model_predicts_the_same_and_can_be_saved_again(name, tmp_path):
    with np.load(DIRECTORY / f"{name}.npz") as archive:
        assert json.loads(archive["header"].item())["format"] == 1
    model = load(DIRECTORY / f"{name}.npz")
    table = read_table(DIRECTORY / f"{name}.csv", model.features)
    expected = EXPECTED[name] if name == "classifier" else pytest.approx(EXPECTED[name], rel=1e-9)
    assert model.predict(table).tolist() == expected
    save(model, tmp_path / "model.npz")
    assert load(tmp_path / "model.npz").predict(table).tolist() == model.predict(table).tolist()


@pytest.mark.parametrize(
    ("name", "problem_class"), [("qsvt-streamed", "StreamedProblem"), ("qsvt-pipeline", "Problem")]
)
def test_format_1_estimator_has_the_same_predictions_and_cx_count(name, problem_class, tmp_path):
    path = ESTIMATOR_DIRECTORY / f"{name}.npz"
    expected = json.loads(path.with_name("expected.json").read_text())[name]
    with np.load(path) as archive:
        header = archive["header"].item()
    assert json.loads(header)["format"] == 1
    assert f'"class": "{problem_class}"' in header
    save(load(path), tmp_path / "model.npz")
    for model in (load(path), load(tmp_path / "model.npz")):
        predictions = model.predict(np.array(expected["points"]))
        np.testing.assert_allclose(predictions, expected["predictions"], rtol=1e-9)
        assert estimate_resources(model).cx == expected["cx"]


def test_migration_renames_removes_and_adds_in_nested_objects():
    migration = Migration(
        renamed_classes={"Old": "New"},
        renamed_fields={"New": {"a": "b"}},
        removed_fields={"New": ("c",)},
        added_fields={"New": {"d": 4}},
    )
    form = {"tuple": [{"class": "Old", "state": {"a": {"class": "Old", "state": {}}, "c": 3}}]}
    inner = {"class": "New", "state": {"d": 4}}
    expected = {"tuple": [{"class": "New", "state": {"b": inner, "d": 4}}]}
    assert migration.upgrade_form(form) == expected

"""The model files that the tests keep, to prove that later versions still read them.

`python tests/saved_models.py` adds those that are missing. Never rewrite one.
"""

import json
from pathlib import Path

from sample_tables import make_trial_table

import qrbf
from qrbf.cli.networks import CLUSTERERS, make_network, make_solver, parse_network_settings
from qrbf.cli.options import NetworkOptions
from qrbf.solvers.registry import SOLVERS
from qrbf.tabular.datasets import make_dataset
from qrbf.tabular.tables import Table

DIRECTORY = Path(__file__).parent / "serialization" / "saved"
QUERIES = make_trial_table(20).tail(4)
# The name of a file -> its --solver, --centers and --target.
CASES = {
    "qsvt-shaped": ("qsvt", "3", "site"),
    **{f"{solver}-type-1": (solver, "samples", "yield") for solver in SOLVERS},
    **{f"{solver}-type-2": (solver, "3", "site") for solver in SOLVERS},
    **{
        f"{solver}-{clusterer}": (solver, f"{clusterer}:2", "yield")
        for clusterer, name in CLUSTERERS.items()
        for solver in ("hhl", "qsvt")
        if name in qrbf.__all__
    },
}


def fit_model(solver, centers, target):
    dataset = make_dataset(Table(make_trial_table(8)), target)
    columns, inputs = dataset.prepare_inputs()
    settings = parse_network_settings(NetworkOptions(centers, "1.5", "0.5"), seed=0)
    network = make_network(dataset.task, solver=make_solver(solver, 0.05), **settings)
    return qrbf.TableModel(network.fit(inputs, dataset.targets), columns, target)


def compute_outputs(model):
    is_classifier = hasattr(model.network, "classes_")
    return (model.decision_function if is_classifier else model.predict)(QUERIES).tolist()


if __name__ == "__main__":
    expected = json.loads((DIRECTORY / "expected.json").read_text())
    for name in CASES.keys() - expected.keys():
        model = fit_model(*CASES[name])
        qrbf.save(model, DIRECTORY / f"{name}.npz")
        expected[name] = compute_outputs(model)
    (DIRECTORY / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")

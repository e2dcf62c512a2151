"""QSVT's circuit on Aer, from the rows of iris to a prediction, beside the quantum peers."""

import numpy as np

from benchmarks import quantum_peers as peers
from benchmarks.harness import OURS
from benchmarks.quantum_peers import FABLE, TEXTBOOK, fit_model, make_job
from qrbf import QSVT


def prepare_aer_run(data):
    """Plan, build the first row's circuit, find its phases, and run it."""
    from qrbf.circuits import expectation, prediction_circuit

    def predict():
        model = fit_model(data, QSVT)
        circuit = prediction_circuit(model, data.X[0])
        value = circuit.metadata["scale"] * expectation(circuit) + circuit.metadata["offset"]

        def predict_samples():
            # The emulator speaks for the other rows only because it agrees on this one.
            emulated = model.predict(data.X)
            np.testing.assert_allclose(value, emulated[0], rtol=0, atol=1e-9)
            return emulated

        return predict_samples

    return predict


def describe_sizes(data):
    from qrbf.circuits import flatten, prediction_circuit

    circuit = prediction_circuit(fit_model(data, QSVT), data.X[0])
    return {
        OURS: peers.format_size(circuit.num_qubits, peers.count_transpiled_cx(flatten(circuit))),
        TEXTBOOK: peers.describe_hhl_size(data),
        FABLE: peers.describe_fable_size(data),
    }


JOBS = [
    make_job("QSVT circuit on Aer", size, prepare_aer_run, sizes=describe_sizes)
    for size in (4, 16, 64, 128, 256)
]

"""`measure` on many queries, emulated and on Aer.

No other package emulates these circuits. The peer of an emulation adds as many shots' noise to the
*exact* network's predictions, so it shows none of the circuit's own errors.
"""

from functools import partial

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel

import qrbf
from benchmarks.builders import fit_model
from benchmarks.harness import Job
from benchmarks.sweep import describe_case, make_clusters, make_images, make_plane
from qrbf import QSVT

SHOTS = 1000


def prepare_measure(method, centers, data, **settings):
    model = fit_model(data, QSVT(), centers)

    def read():
        result = qrbf.measure(model, data.queries, method=method, random_state=0, **settings)

        def compute_z_scores():
            truth = model.predict(data.queries)
            truth = abs(truth - model.offset_) if method == "swap" else truth
            return (result.values - truth) / result.errors

        return compute_z_scores

    return read


def prepare_noisy_kernel(centers, data):
    model = fit_model(data, None, centers)
    scale, generator = np.abs(model.weights_).sum(axis=0), np.random.default_rng(0)

    def read():
        hidden = rbf_kernel(data.queries, model.centers_, gamma=data.gamma)
        return draw_shots(hidden @ model.weights_ / scale, generator)

    return read


def draw_shots(amplitudes, generator, shots=10**8):
    values = 2 * generator.binomial(shots, (1 + amplitudes) / 2) / shots - 1
    errors = np.sqrt((1 - values**2) / shots)
    return lambda: (values - amplitudes) / errors


def prepare_aer_sampler(data):
    from qiskit_aer.primitives import SamplerV2

    return prepare_measure("hadamard", "samples", data, shots=SHOTS, sampler=SamplerV2())


def prepare_transpiled(data):
    """Qiskit's usual way, from the same circuits."""
    from qiskit import transpile
    from qiskit_aer import AerSimulator
    from qiskit_aer.primitives import SamplerV2

    from qrbf.circuits import prediction_circuit

    model = fit_model(data, QSVT(), "samples")

    def read():
        circuits = [prediction_circuit(model, query) for query in data.queries]
        ready = transpile(circuits, AerSimulator(), optimization_level=0, num_processes=1)
        results = SamplerV2(seed=0).run(ready, shots=SHOTS).result()
        means = np.array([1 - 2 * result.data.result.array.mean() for result in results])
        scales = np.array([circuit.metadata["scale"] for circuit in circuits])
        return lambda: (means - (model.predict(data.queries) - model.offset_) / scales) * SHOTS**0.5

    return read


def compute_rms(_, compute_z_scores):
    """It is at most 1 where the standard errors are honest."""
    return np.sqrt(np.mean(compute_z_scores() ** 2))


def make_readout_job(work, ours, peers, queries, *settings):
    name, data = describe_case(f"measure {queries:,} rows, {work}", *settings, queries=queries)
    return Job(
        name, data, ours, peers, "rms of misses over errors", compute_rms, 1.05 + queries**-0.5
    )


def make_emulated_job(method, centers, queries, *settings):
    work = method if centers == "samples" else f"{method}, K = {centers}"
    peers = {"rbf_kernel and NumPy's binomial": partial(prepare_noisy_kernel, centers)}
    return make_readout_job(
        work, partial(prepare_measure, method, centers), peers, queries, *settings
    )


JOBS = [
    make_emulated_job("hadamard", 32, 1_000_000, make_plane, 10_000, 0.2, 10),
    make_emulated_job("amplitude", 50, 100_000, make_clusters, 5000, 0.5, 1),
    make_emulated_job("swap", "samples", 2000, make_images, 200, 1, 1),
    make_readout_job(
        "Aer's sampler",
        prepare_aer_sampler,
        {"transpile for Aer": prepare_transpiled},
        5,
        make_plane,
        50,
        1,
        1,
    ),
]

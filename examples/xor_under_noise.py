"""XOR by QSVT on IBM's offline device models, as the polynomial's degree grows.

python examples/xor_under_noise.py [PICTURE]    (needs qiskit-ibm-runtime; nothing goes online)
"""

import sys

import numpy as np
from matplotlib.figure import Figure
from qiskit_aer.primitives import SamplerV2
from qiskit_ibm_runtime.fake_provider import FakeFez, FakeManilaV2

from qrbf import QSVT, RBFRegressor, measure

X, y = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([1, -1, -1, 1])
DEGREES, SHOTS = [1, 3, 5, 7, 9, 13, 17, 25, 33, 49], 20_000


def fit_model(solver):
    return RBFRegressor(sigma=0.5**0.5, alpha=0.1, solver=solver).fit(X, y)


def compute_margin(predictions):
    """The mean of prediction times target: 1 for a perfect fit, 0 for no signal."""
    return np.mean(predictions * y)


figure = Figure(figsize=(7, 4), dpi=130, layout="constrained")
axes = figure.subplots()
# One qubit a feature holds its two values, and leaves the circuit 5 qubits wide.
models = [fit_model(QSVT(degree=degree, fock_qubits=1, basis="range")) for degree in DEGREES]
axes.axhline(
    compute_margin(fit_model(None).predict(X)), color="0.4", linestyle=":", label="exact network"
)
axes.plot(DEGREES, [compute_margin(model.predict(X)) for model in models], "k.-", label="no noise")

for name, device in {"FakeFez": FakeFez(), "FakeManilaV2": FakeManilaV2()}.items():
    sampler = SamplerV2.from_backend(device, seed=0)
    measurements = [
        measure(m, X, SHOTS, sampler=sampler, random_state=m.solver.degree) for m in models
    ]
    margins = [compute_margin(each.values) for each in measurements]
    errors = [np.linalg.norm(each.errors) / len(X) for each in measurements]
    axes.errorbar(DEGREES, margins, 2 * np.array(errors), marker=".", capsize=2, label=name)
    print(name, *(f"{d}: {value:.2f}" for d, value in zip(DEGREES, margins, strict=True)), sep="  ")

axes.axhline(0, color="0.8", linewidth=0.8, zorder=0)
axes.set(xlabel="degree of the polynomial", ylabel="mean of prediction times target")
axes.set_title(f"XOR by QSVT: {SHOTS:,} shots a point, bars of two standard errors", fontsize=11)
axes.set_xticks(DEGREES)
axes.spines[["top", "right"]].set_visible(False)
figure.legend(loc="outside lower center", ncols=4, frameon=False)
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "xor-under-noise.png")

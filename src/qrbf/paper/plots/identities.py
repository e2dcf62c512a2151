"""The identities (2.4) and (2.7) at a finite Fock truncation."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qrbf.paper.identities import FIXED_POINT, Identity, get_moving_points
from qrbf.plots.figures import create_figure

_ROUNDING = 1e-16


def plot_overlaps(identity: Identity) -> Figure:
    """Plot the overlaps of truncated coherent states, the Gaussian, and the maximum error."""
    figure = create_figure(9, 3.2)
    curves, errors = figure.subplots(1, 2, width_ratios=(3, 2))
    curves.plot(get_moving_points(), identity.right, color="0.8", linewidth=6, label="Gaussian")
    for qubits in list(identity.left)[:4]:
        label = f"{qubits} qubit" + "s" * (qubits > 1)
        curves.plot(get_moving_points(), identity.left[qubits], linewidth=1.3, label=label)
    curves.set_xlabel(rf"$y/\sigma$, with $x/\sigma = {FIXED_POINT:g}$")
    curves.set_ylabel(r"$\langle\psi_x|\psi_y\rangle$")
    curves.legend(frameon=False)
    _draw_errors(errors, identity)
    return figure


def plot_reduced_states(identity: Identity) -> Figure:
    """Plot the reduced state at the coarsest and finest truncation, and the kernel matrix."""
    figure = create_figure(10, 2.7)
    *images, errors = figure.subplots(1, 4, width_ratios=(1, 1, 1, 1.2))
    coarse, fine = min(identity.left), max(identity.left)
    matrices = {
        rf"$M\rho$, {coarse} qubit a feature": identity.left[coarse].real,
        rf"$M\rho$, {fine} qubits a feature": identity.left[fine].real,
        "$A$": identity.right,
    }
    for axes, (title, matrix) in zip(images, matrices.items(), strict=True):
        cells = axes.pcolormesh(matrix, cmap="RdBu_r", vmin=-1, vmax=1)
        axes.set(title=title, xticks=[], yticks=[], aspect="equal")
        axes.invert_yaxis()
    figure.colorbar(cells, ax=images, shrink=0.8, ticks=(-1, 0, 1))
    _draw_errors(errors, identity)
    return figure


def _draw_errors(axes: Axes, identity: Identity) -> None:
    sizes = [max(error, _ROUNDING) for error in identity.errors.values()]
    axes.semilogy(list(identity.left), sizes, "o-", color="black")
    axes.set(xlabel="qubits a feature", ylabel="largest error", xticks=list(identity.left))
    axes.grid(color="0.92")

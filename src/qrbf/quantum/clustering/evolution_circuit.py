"""The adiabatic evolution of a label register, from the samples and centres alone.

No distance is computed classically: the phases come from powers of the Grover step of (2.9).
"""

import math
from functools import cache

import numpy as np
from scipy.special import jv

from qrbf.circuits.amplitude_estimation import build_grover_step
from qrbf.circuits.blocks import Block, Series
from qrbf.circuits.clock import build_controlled_powers
from qrbf.circuits.gates import H, Rotation, Z
from qrbf.circuits.loading import (
    build_amplitude_encoding,
    build_uniform_superposition,
    count_index_bits,
    load,
)
from qrbf.circuits.reflection import build_zero_phase
from qrbf.data.training_set import TrainingSet
from qrbf.linalg.rotation_tree import count_bits
from qrbf.quantum.clustering.evolution import Evolution
from qrbf.quantum.loaders.base import DataLoader
from qrbf.quantum.loaders.rotations import DEFAULT_LOADER
from qrbf.utils.typing import Array

# The states of `build_distance_state` whose amplitude is the distance, and its input registers.
DISTANCE_GOOD_STATES, DISTANCE_INPUTS = {"sign": 1, "rest": 0}, ("sample", "level")
# Up to this duration, the magnitudes of the series' terms sum to less than 2.
_MAX_SEGMENT_DURATION = 2.0
_SERIES_ERROR = 1e-10


def build_distance_state(
    rows: TrainingSet,
    centers: Array,
    origin: Array,
    radius: float,
    loader: DataLoader = DEFAULT_LOADER,
) -> Block:
    """Build (2.9) for the point `sample` and the centre `level`, in a ball that contains both."""
    left = build_amplitude_encoding(
        "samples",
        (rows.row_count, rows.feature_count),
        lambda: (rows.samples - origin) / radius,
        0,
        loader.build_rotation,
    )
    right = build_amplitude_encoding(
        "centres", centers.shape, lambda: (centers - origin) / radius, 1, loader.build_rotation
    )
    block = Block(
        "distance",
        sign=1,
        sample=count_index_bits(rows.row_count),
        level=count_index_bits(len(centers)),
    )
    block.add(H, 0).add(left, address=block["sample"][: count_bits(rows.row_count)])
    return block.add(right, address=block["level"][: count_bits(len(centers))]).add(H, 0)


def build_adiabatic_evolution(
    evolution: Evolution, rows: TrainingSet, loader: DataLoader = DEFAULT_LOADER
) -> Block:
    """Prepare `Evolution.compute_amplitudes` of `sample` on `level`, up to a global phase.

    The other registers return to 0.
    """
    max_duration = evolution.compute_duration(evolution.steps)
    segment_count = max(1, math.ceil(max_duration / _MAX_SEGMENT_DURATION))
    bits = 1
    while (
        jv(2**bits, max_duration / segment_count / 2) * evolution.steps * segment_count
        > _SERIES_ERROR
    ):
        bits += 1
    pair = build_distance_state(rows, evolution.centers, evolution.origin, evolution.radius, loader)
    powers, start = (
        _build_chebyshev_terms(pair, bits),
        build_uniform_superposition(len(evolution.centers)),
    )

    def build_time_step(step_index: int) -> Block:
        phases = _build_distance_phases(
            powers, evolution.compute_duration(step_index + 1) / segment_count
        )
        block = Block("time step").add(phases, times=segment_count)
        *low, top = level = block["level"]
        driver = build_zero_phase(
            len(low), lambda: (evolution.compute_driver_angle(step_index + 1), 0)
        )
        block.add(start.inverse, level).add(driver, test=top, qubits=low)
        return block.add(start, level)

    block = Block("adiabatic evolution", sample=len(pair["sample"]), level=len(pair["level"]))
    return block.add(start, block["level"]).add(
        Series("time steps", evolution.steps, build_time_step)
    )


def _build_chebyshev_terms(pair: Block, bits: int) -> Block:
    """Block-encode ``i^k cos(2 k theta)`` where `order` holds k; H1 is ``sin(theta)^2``."""
    powers = build_controlled_powers(
        "Grover powers",
        build_grover_step(pair, DISTANCE_GOOD_STATES, DISTANCE_INPUTS),
        "order",
        bits,
    )
    block = Block("Chebyshev terms", order=bits).add(Rotation("p", np.pi / 2), 0)
    block.add_each(Z, block["order"][1:2])
    return block.add(pair).add(powers, order=block["order"][::-1]).add(pair.inverse)


def _build_distance_phases(powers: Block, duration: float) -> Block:
    """Build ``exp(-i duration H1)`` from its Jacobi-Anger series, up to a global phase.

    The linear combination of terms has amplitude exactly 1/2, which one round of oblivious
    amplitude amplification raises to 1.
    """
    term_count = 2 ** len(powers["order"])

    @cache
    def compute_coefficients() -> Array:
        return jv(np.arange(term_count), duration / 2) * np.r_[1, np.full(term_count - 1, 2)]

    prepare_order = load("series", 1, term_count, lambda: np.sqrt(compute_coefficients()))
    half = Block("half the phases", slack=1, order=prepare_order.width)
    half.add(Rotation("ry", lambda: 2 * np.arccos(compute_coefficients().sum() / 2)), 0)
    half.add(prepare_order, half["order"]).add(powers).add(prepare_order.inverse, half["order"])
    clean = {name: 0 for name in half.registers if name not in (*DISTANCE_INPUTS, "ancilla")}
    return (
        Block("distance phases")
        .add(half)
        .add(build_grover_step(half, clean, DISTANCE_INPUTS, controlled=False))
    )

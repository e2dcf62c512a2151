"""Planning HHL's clock."""

import math
from dataclasses import replace
from functools import cache

import numpy as np

from qrbf.quantum.hhl.clock import MAX_BITS, Clock
from qrbf.quantum.hhl.emulator import (
    compute_hamiltonian_values,
    compute_spectral_response,
    get_index_weights,
)
from qrbf.quantum.planning.candidate import EncodingCandidate
from qrbf.quantum.planning.constraint import ErrorTarget
from qrbf.quantum.planning.search import find_min_feasible, make_halving_estimator
from qrbf.utils.typing import Array

# The fraction of epsilon for the encoding and the clock together. One more bit takes four times the
# swaps, and so does leaving them a quarter as much error.
CLOCK_SHARE = 0.8
# `shorten_clock` divides the factor of 2 of one bit into this many levels.
_TIME_LEVELS = 8


def plan_clock(
    candidate: EncodingCandidate, target: ErrorTarget, bits: int | None
) -> tuple[Clock, ErrorTarget]:
    """Return a clock and the swaps' error target. If `bits` is None, minimize it."""
    problem, spectrum = candidate.problem, candidate.system.spectrum
    signed, divisor = not problem.is_type_one, get_index_weights(problem).sum()
    min_eigenvalue, max_eigenvalue = compute_hamiltonian_values(problem, np.array(spectrum.extent))
    mu = problem.alpha / divisor ** (2 if signed else 1)
    ridge = math.sqrt(mu) if signed else mu
    # Only these coarsely rounded bounds on the spectrum enter the circuit.
    ceiling = 2 ** (math.ceil(8 * math.log2(1.01 * max_eigenvalue)) / 8)
    floor = 2.0 ** math.floor(math.log2(0.7 * min_eigenvalue))
    range_fraction = 0.4 if signed else 0.8
    clock = Clock(
        1, 2 * math.pi * range_fraction / ceiling, float(mu), floor * bool(floor > ridge), signed
    )
    initial_guess = (
        math.log2(
            ceiling / range_fraction / max(ridge, floor) / math.sqrt(candidate.constraint.epsilon)
        )
        - 1
    )

    @cache
    def predict_with_bits(bits: int) -> Array:
        return candidate.predict_filtered(
            compute_spectral_response(problem, spectrum, replace(clock, bits=bits), None)
        )

    def find_min_bits(target: ErrorTarget) -> int:
        return find_min_feasible(
            lambda bits: target.compute_error(predict_with_bits(bits)) / CLOCK_SHARE,
            make_halving_estimator(2),
            initial_guess,
            (1, MAX_BITS),
        )

    if bits is None:
        if find_min_bits(target) == MAX_BITS:
            # A coarse oracle can give A negative eigenvalues, which no clock inverts.
            target = target.compute_remaining_target(predict_with_bits(MAX_BITS), CLOCK_SHARE)
        bits = find_min_bits(target)
    return replace(clock, bits=bits), target.compute_remaining_target(
        predict_with_bits(bits), CLOCK_SHARE
    )


def shorten_clock(
    candidate: EncodingCandidate, target: ErrorTarget, clock: Clock, *, may_drop_bit: bool
) -> Clock:
    """Reduce ``clock.time`` as far as `target` allows, by less than the factor of 2 of one bit.

    The swaps grow as the square of ``clock.time * 2**clock.bits``, so this recovers most of the
    factor of 4 that rounding up to an integer number of bits costs. The error oscillates with the
    time, so with `may_drop_bit` a clock with one bit less is tried first.
    """
    for bits in range(max(clock.bits - may_drop_bit, 1), clock.bits + 1):
        if shortened := _find_shortest_time(candidate, target, replace(clock, bits=bits)):
            return shortened
    return clock


def _find_shortest_time(
    candidate: EncodingCandidate, target: ErrorTarget, clock: Clock
) -> Clock | None:
    """Return `clock` at the shortest time below its own that keeps `CLOCK_SHARE`, or None.

    It is also None where half the time passes: a user's spare bit must show as precision.
    """
    level = 0
    while level < _TIME_LEVELS:
        scaled = replace(clock, time=clock.time * 2 ** (level / _TIME_LEVELS - 1))
        response = compute_spectral_response(
            candidate.problem, candidate.system.spectrum, scaled, None
        )
        error = target.compute_error(candidate.predict_filtered(response)) / CLOCK_SHARE
        if error <= 1:
            return scaled if level else None
        # The error falls as 1 / time^2, and oscillates by about a factor of 2 around that.
        level += max(1, int(_TIME_LEVELS / 2 * math.log2(min(1e30, error) / 2)))
    return None

"""A separate seed for each job.

Given an integer seed, a simulator draws the same random numbers for every job. Rows would then
have correlated errors, and shots split over jobs would be copies of each other.
"""

from collections.abc import Iterator
from copy import copy, deepcopy
from numbers import Integral
from typing import Any

import numpy as np
from qiskit.primitives import BackendSamplerV2, StatevectorSampler
from qiskit_aer.primitives import SamplerV2 as AerSampler

from qrbf.readout.backends import BackendAdapter


def iter_reseeded_samplers(
    adapter: BackendAdapter, random_state: int | None
) -> Iterator[Any] | None:
    """Return copies of the sampler with new seeds, derived from its own and `random_state`.

    None for a sampler that has no seed to change, such as a real device's.
    """
    sampler, sampler_seed = adapter.sampler, _get_sampler_seed(adapter)
    is_local = type(sampler) in (StatevectorSampler, AerSampler)
    is_runtime = "options" in vars(sampler) and hasattr(sampler.options, "simulator")
    has_option = is_runtime or type(sampler) is BackendSamplerV2
    is_seeded = sampler_seed is not None or (random_state is not None and adapter.is_simulator)
    if not (is_local or (has_option and is_seeded)):
        return None
    if isinstance(sampler_seed, np.random.Generator):
        sampler_seed = int(sampler_seed.integers(2**31))
    seeds = [seed for seed in (sampler_seed, random_state) if seed is not None]
    generator = np.random.default_rng(seeds or None)
    return iter(lambda: _copy_with_seed(adapter, int(generator.integers(1, 2**31))), None)


def _get_sampler_seed(adapter: BackendAdapter) -> Any:
    options = _get_options(adapter.sampler)
    seeds = [
        getattr(adapter.sampler, "seed", None),
        getattr(getattr(options, "simulator", options), "seed_simulator", None),
        (getattr(options, "run_options", None) or {}).get("seed_simulator"),
        getattr(_get_options(adapter.backend), "seed_simulator", None),
    ]
    return next((seed for seed in seeds if isinstance(seed, Integral | np.random.Generator)), None)


def _copy_with_seed(adapter: BackendAdapter, seed: int) -> Any:
    sampler = adapter.sampler
    if type(sampler) is StatevectorSampler:
        return StatevectorSampler(seed=seed)
    if type(sampler) is AerSampler:
        options = {"run_options": sampler.options.run_options}
        return AerSampler.from_backend(adapter.backend, seed=seed, options=options)
    if type(sampler) is BackendSamplerV2:
        options = vars(sampler.options) | {"seed_simulator": seed}
        return BackendSamplerV2(backend=adapter.backend, options=options)
    seeded = copy(sampler)
    seeded.options = deepcopy(sampler.options)
    seeded.options.simulator.seed_simulator = seed
    return seeded


def _get_options(owner: Any) -> Any:
    return getattr(owner, "options", None)

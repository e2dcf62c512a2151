"""Transpiler targets in which no gate bypasses an Aer noise model."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from qiskit import QuantumCircuit, generate_preset_pass_manager
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.transpiler import CouplingMap, Target, TranspilerError
from qiskit_aer.noise import NoiseModel

_GATES = get_standard_gate_name_mapping()
_Z_ROTATIONS = {"rz", "p", "u1"}
# With Z rotations, any one of these generates every single-qubit gate.
_MIXING_GATES = {"u", "u2", "u3", "r", "rx", "ry", "sx", "sxdg", "h"}
_MULTI_QUBIT_GATES = {name for name, gate in _GATES.items() if gate.num_qubits > 1}
_ENTANGLING_GATES = {name for name, gate in _GATES.items() if gate.num_qubits == 2} - {"swap"}
# Each gate of the first set can replace all gates of the second.
_REPLACEMENTS = (
    (_Z_ROTATIONS, _Z_ROTATIONS),
    (_MIXING_GATES, _MIXING_GATES | {"x", "y"}),
    (_ENTANGLING_GATES, _MULTI_QUBIT_GATES),
)


def find_bypassing_gates(noise_model: NoiseModel, gate_names: Iterable[str]) -> set[str]:
    """Return the noiseless gates among `gate_names` that a noisy gate can replace.

    A model's ``basis_gates`` include rz, sx and cx by default, whichever gates have errors.
    """
    noisy_gates = set(noise_model.noise_instructions)
    replaceable = (gates for generators, gates in _REPLACEMENTS if generators & noisy_gates)
    return set().union(*replaceable).intersection(gate_names) - noisy_gates


def build_noisy_target(
    noise_model: NoiseModel, coupling_map: CouplingMap | None, qubit_count: int
) -> Target:
    """Return the target for circuits of `qubit_count` qubits, on the backend's `coupling_map`.

    Where the pairs with errors connect enough qubits, they are the device's couplings.
    """
    gate_names = {*noise_model.basis_gates, "reset", "measure"} & _GATES.keys()
    gate_names -= find_bypassing_gates(noise_model, gate_names)
    pairs_by_gate = _find_noisy_pairs(noise_model, coupling_map)
    noisy_couplings = CouplingMap(sorted(set().union(*pairs_by_gate.values())))
    if pairs_by_gate and len(noisy_couplings.largest_connected_component()) >= qubit_count:
        target = Target(num_qubits=noisy_couplings.size())
        single_qubits = [(qubit,) for qubit in range(noisy_couplings.size())]
        for name in sorted((gate_names - _MULTI_QUBIT_GATES) | pairs_by_gate.keys()):
            qubits = sorted(pairs_by_gate.get(name, single_qubits))
            target.add_instruction(_GATES[name], dict.fromkeys(qubits))
        return target
    if coupling_map is not None:
        gate_names = {name for name in gate_names if _GATES[name].num_qubits <= 2}
    return Target.from_configuration(sorted(gate_names), coupling_map=coupling_map)


def transpile_to(target: Target, circuit: QuantumCircuit) -> QuantumCircuit:
    """Transpile `circuit` to a target from `build_noisy_target`, at optimization level 2."""
    for method in "translator", "synthesis":  # Only synthesis reaches a basis of ry and rz.
        pass_manager = generate_preset_pass_manager(
            2, target=target, translation_method=method, seed_transpiler=0
        )
        with suppress(TranspilerError):
            return pass_manager.run(circuit)
    raise ValueError(
        f"Qiskit cannot transpile to the noise model's gates, {sorted(target.operation_names)}, "
        "and other gates would be noiseless. Put its errors on cx, cz or ecr, and on sx or u."
    )


def _find_noisy_pairs(
    noise_model: NoiseModel, coupling_map: CouplingMap | None
) -> dict[str, set[tuple[int, ...]]]:
    """Return each entangling gate's qubit pairs with an error, or {} if every pair has one."""
    edges = None if coupling_map is None else set(map(frozenset, coupling_map.get_edges()))
    pairs_by_gate = defaultdict(set)
    for error in noise_model.to_dict()["errors"]:
        for name in _ENTANGLING_GATES.intersection(error["operations"]):
            if "gate_qubits" not in error:
                return {}
            for pair in error["gate_qubits"]:
                if edges is None or frozenset(pair) in edges:
                    pairs_by_gate[name].add(tuple(pair))
    return dict(pairs_by_gate)

"""Propagate the TooLargeError of an oversized circuit to the caller of Qiskit's ``transpile``.

The transpiler suppresses an error from a gate's definition, but not one from a synthesis plugin.
"""

from typing import Any

from qiskit.transpiler.passes.synthesis.plugin import HighLevelSynthesisPlugin


class SizeErrorPlugin(HighLevelSynthesisPlugin):
    def run(self, high_level_object: Any, *arguments: Any, **options: Any) -> Any:
        return high_level_object.definition

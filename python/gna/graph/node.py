"""Nodes, and wiring them by hand."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gna import _core
from gna.base.runtime import check_gpu
from gna.base.spelling import ByName, Entry
from gna.graph import complex_arrays
from gna.graph.axes import Axis, as_numbers

if TYPE_CHECKING:
    from gna.graph.output import Output


def as_settings(attributes: dict[str, Any]) -> dict[str, Any]:
    """Attributes in the few types that transformations take. None leaves one out."""

    def convert(name: str, value: Any) -> Any:
        if isinstance(value, bool | str):
            return value
        if isinstance(value, Axis):
            return value._raw
        if isinstance(value, list | tuple) and all(isinstance(entry, str) for entry in value):
            return list(value)
        numbers = as_numbers(value, f'Attribute "{name}"')
        return float(numbers) if numbers.ndim == 0 else np.ravel(numbers).tolist()

    return {name: convert(name, value) for name, value in attributes.items() if value is not None}


class Ports(ByName[Entry]):
    kind = "port"


class Input:
    """Where `source >> node.inputs[name]` connects."""

    def __init__(self, node: _core.Node, position: int) -> None:
        self._node, self._position = node, position

    def __rrshift__(self, source: Output | float) -> None:
        from gna.graph.output import operands

        (raw,) = operands(source)
        if raw.node.wired and raw.is_complex and not complex_arrays.passes(self._node.kind):
            raise complex_arrays.refuse(f"{self._node.kind}, when it is wired by hand,")
        self._node.bind(self._position, raw)


class Node:
    """A transformation applied to inputs. Types are checked as soon as all of them are bound.

    >>> import gna
    >>> node = gna.Node("Exp")
    >>> gna.constant([0.0], axes="x") >> node.inputs["x"]
    >>> node.outputs["result"].data
    array([1.])
    """

    def __init__(self, kind: str, name: str = "", **attributes: Any) -> None:
        self._raw = _core.Node(kind, as_settings(attributes), name)

    @classmethod
    def _of(cls, raw: _core.Node) -> Node:
        node = cls.__new__(cls)
        node._raw = raw
        return node

    @property
    def name(self) -> str:
        return self._raw.name

    @property
    def kind(self) -> str:
        """The name of its transformation."""
        return self._raw.kind

    @property
    def inputs(self) -> dict[str, Input]:
        return Ports(((name, Input(self._raw, k)) for k, name in enumerate(self._raw.input_names)))

    @property
    def outputs(self) -> dict[str, Output]:
        from gna.graph.output import Output

        return Ports(zip(self._raw.output_names, map(Output, self._raw.outputs()), strict=True))

    @property
    def tainted(self) -> bool:
        """Whether the next read will run it."""
        return self._raw.tainted

    @property
    def calls(self) -> int:
        """How often it has run."""
        return self._raw.calls

    @property
    def device(self) -> str:
        return self._raw.device

    @property
    def function(self) -> str:
        return self._raw.function

    def switch_function(self, name: str) -> None:
        """Run "main" on the CPU, "gpu", or any other function that the transformation has."""
        if name != "gpu" or check_gpu():
            self._raw.switch_function(name)

    @property
    def frozen(self) -> bool:
        return self._raw.frozen

    def freeze(self) -> None:
        """Evaluate now, and keep these values whatever changes upstream."""
        from gna.ops.fractional_covariance import require_freezable, reset_switches

        if not self.frozen:
            require_freezable(self._raw)
            self._raw.freeze()
            reset_switches(self._raw)

    def unfreeze(self) -> None:
        from gna.ops.fractional_covariance import reset_switches

        if self.frozen:
            self._raw.unfreeze()
            reset_switches(self._raw)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self._raw.id == other._raw.id

    def __hash__(self) -> int:
        return self._raw.id

    def __repr__(self) -> str:
        return f"<Node {self.name!r}: {self.kind} on {self.device}>"

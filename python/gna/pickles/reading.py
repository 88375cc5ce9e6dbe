"""What pickles of graphs and results call when they are loaded.

Pickles of release 0.1.0 name each `restore_` function directly, so these keep their arguments.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, cast

import numpy as np

from gna import _core
from gna.base.errors import WiringError
from gna.base.runtime import as_device, as_precision, check_gpu
from gna.base.versions import require_version
from gna.graph import complex_arrays
from gna.graph.axes import Axis
from gna.graph.dtypes import as_dtype
from gna.graph.function import Callback
from gna.graph.output import Node, Output
from gna.graph.sources import Parameter, Variable
from gna.io.reading import blaming
from gna.pickles.names import CLASSES


def _require_version(version: int) -> None:
    with blaming("this pickle"):
        require_version(version)


def restore(version: int, what: str, *arguments: Any) -> Any:
    """What pickles of gna's objects call when they are loaded. Programs have no need of it."""
    _require_version(version)
    if what in ("new", "call"):
        kind: Any = CLASSES[arguments[0]]
        return kind(*arguments[1:]) if what == "call" else kind.__new__(kind, *arguments[1:])
    parts: dict[str, Callable[..., Any]] = {
        "axis": restore_axis,
        "open axis": restore_open_axis,
        "node": restore_node,
        "object": restore_object,
    }
    return parts[what](version, *arguments)


def restore_axis(version: int, raw: bool, *fields: Any) -> Axis | _core.Axis:
    _require_version(version)
    axis = _core.Axis(*fields[:4]).captioned(*(fields[4:] or ("", "")))
    return axis if raw else Axis._of(axis)


def restore_open_axis(version: int, name: str) -> _core.Axis:
    _require_version(version)
    return _core.Axis.opened(name)


def restore_object(version: int, kind: str, nodes: list[_core.Node], index: int) -> Output | Node:
    _require_version(version)
    if kind == "Node":
        return Node._of(nodes[-1])
    if kind == "Parameter":
        return Parameter._of(cast("_core.Parameter", nodes[-1]))
    return (Variable if kind == "Variable" else Output)(nodes[-1].outputs()[index])


def restore_node(
    version: int, state: dict[str, Any], arguments: list[tuple[_core.Node, int] | None]
) -> _core.Node:
    _require_version(version)
    inputs: list[Any] = [entry and entry[0].outputs()[entry[1]] for entry in arguments]
    if "source" in state:
        return _source(state, inputs)
    outer = _core.placement()
    precision = state["precision"] and as_precision(state["precision"])
    _core.set_placement(as_device(state["device"]), precision)
    try:
        node = _call_again(state["recipe"], inputs)
    except WiringError:
        call, kind = state["recipe"][0], state["recipe"][1:2]
        if call not in ("apply", "node") or kind[0] in _core.registry():
            raise
        raise WiringError(
            f'This pickle uses the transformation "{kind[0]}". Call gna.load_plugin for it first.'
        ) from None
    finally:
        _core.set_placement(*outer)
    node.name = state["name"]
    device = dict(node.functions).get(state["function"])
    if state["function"] != node.function and (device == "cpu" or (device and check_gpu())):
        node.switch_function(state["function"])
    if "frozen_at" in state:
        _freeze_at(node, state["frozen_at"])
    return node


def _freeze_at(node: _core.Node, values: list[Any]) -> None:
    given = zip(node.outputs(), values, strict=True)
    node.freeze_at([complex_arrays.pairs_for(x, own) if x.is_complex else own for x, own in given])


def _source(state: dict[str, Any], inputs: list[_core.Output]) -> _core.Node:
    kind, name, values, axes = (state[key] for key in ("source", "name", "values", "axes"))
    if kind == "Parameter":
        sigma, correlation, lower, upper, fixed = state["knowledge"]
        return _core.Parameter(
            name,
            values,
            axes,
            sigma,
            correlation,
            lower,
            upper,
            fixed,
            inputs[0],
            state.get("periodic", False),
            state.get("choices", []),
        )
    if kind == "Number":
        return _core.number(float(values)).node
    if values.dtype.kind == "c":
        visible = [axis for axis in axes if axis.name != complex_arrays.AXIS]
        return complex_arrays.source(
            values, visible, name, values.real.dtype.name, kind == "Variable"
        ).node
    dtype = as_dtype(values.dtype, name)
    if kind == "Column":
        column = _core.column(dtype, axes, name)
        _core.set_rows(column, values)
        return column
    if values.dtype.kind != "f":
        return _core.constant_of(values, dtype, axes, name).node
    return _core.source(values, axes, name, dtype, kind == "Variable").node


def _call_again(recipe: tuple[Any, ...], inputs: list[Any]) -> _core.Node:
    call, *settings = recipe
    if call == "apply":
        return _core.apply(settings[0], inputs, settings[1])[0].node
    if call == "call":
        return _core.call(Callback(*settings), inputs).node
    if call == "stand-in":
        return _core.stand_in(settings[0], settings[1], "").node
    if call == "iterate":
        return _core.iterate(inputs, *settings)[0].node
    if call == "find_root":
        return _core.find_root(inputs, *settings).node
    if call == "pulls":
        return _core.pulls([x.node for x in inputs]).node
    if call == "node":
        node = _core.Node(settings[0], settings[1], "")
        for position, source in enumerate(inputs):
            if source is not None:
                node.bind(position, source)
        return node
    count, *settings = settings
    with _frozen_exactly(inputs[count:], behind=inputs[:count]):
        return _rewrite(call, inputs[0], inputs[1:count], settings).node


def _rewrite(call: str, output: _core.Output, others: list[Any], settings: Any) -> _core.Output:
    if call == "substitute":
        device, dtype = settings
        pairs = list(zip(others[::2], others[1::2], strict=True))
        moved = device and as_device(device), dtype and as_precision(dtype)
        return _core.substitute([output], pairs, *moved)[0]
    if call != "covariance":
        return {"jacobian": _core.jacobian, "gradient": _core.gradient}[call](output, others)
    parameters = [x.node for x in others]
    fixed = [p for p in parameters if p.fixed]
    for parameter in fixed:
        parameter.fixed = False
    result = _core.covariance(output, parameters)
    for parameter in fixed:
        parameter.fixed = True
    return result


@contextmanager
def _frozen_exactly(wanted: list[_core.Output], behind: list[_core.Output]) -> Iterator[None]:
    """A rewrite stops at frozen nodes, so it needs those that were frozen when it was made."""
    held = [x.node for x in wanted if not x.node.frozen]
    for node in held:
        node.freeze_at([np.zeros([a.size for a in x.axes]) for x in node.outputs()])
    kept = {x.node.id for x in wanted}
    thawed = []
    while others := [x.node for x in _core.frozen_behind(behind) if x.node.id not in kept]:
        for node in others:
            thawed.append((node, [x.data() for x in node.outputs()]))
            node.unfreeze()
    yield
    for node in held:
        node.unfreeze()
    for node, values in thawed:
        _freeze_at(node, values)


def restore_result(version: int, kind: type) -> object:
    _require_version(version)
    return object.__new__(kind)

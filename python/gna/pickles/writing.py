"""Graphs as pickles. `reading` reads them.

A node is stored as the call that made it, so a pickle holds names, settings and the sources'
values, and nothing of the engine.
"""

from __future__ import annotations

import copyreg
import threading
from collections.abc import Iterable
from typing import Any
from weakref import WeakValueDictionary

from gna import _core
from gna.base.errors import Error
from gna.base.versions import VERSION
from gna.graph.axes import Axis
from gna.graph.node import Node
from gna.graph.output import Output
from gna.graph.rewrites import Plan
from gna.graph.sources import Parameter, Variable
from gna.pickles.reading import (
    restore_axis,
    restore_node,
    restore_object,
    restore_open_axis,
    restore_result,
)

SOURCES = ("Number", "Constant", "Variable", "Parameter", "Column")

Reduced = tuple[Any, ...]


class Progress(threading.local):
    """Of the pickle that this thread is writing."""

    def __init__(self) -> None:
        self.steps: WeakValueDictionary[int, Step] = WeakValueDictionary()
        self.stored: set[int] = set()
        self.version = Version()


class Version:
    """Pickles as the format's number. A pickler reduces an object only the first time that it meets
    it, so this also tells when another pickle begins."""

    met = False

    def __reduce__(self) -> Reduced:
        _progress.stored = set()
        if self.met:  # so that a return to the earlier pickle is noticed too
            _progress.version = Version()
        self.met = True
        return int, (VERSION,)


_progress = Progress()


class Step:
    """Stands for a node while it is pickled. One object a node, so that a pickle has it once."""

    def __init__(self, node: _core.Node) -> None:
        self.node = node
        _progress.steps[node.id] = self

    @classmethod
    def of(cls, node: _core.Node) -> Step:
        return _progress.steps.get(node.id) or cls(node)

    def __reduce__(self) -> Reduced:
        node = self.node
        state: dict[str, Any] = {"name": node.given_name}
        if node.kind in SOURCES and not node.input_names:
            state |= _source_state(node)
        elif node.recipe is not None:
            state |= {
                "recipe": _stored_recipe(node.recipe),
                "device": node.placement[0].name,
                "precision": node.placement[1] and node.placement[1].name,
                "function": node.function,
            }
        else:
            raise Error(f'Node "{node.name}" is part of another, and cannot be pickled by itself.')
        if node.frozen:
            if any(Output(x)._is_open or "int" in x.dtype for x in node.outputs()):
                raise Error(f'Node "{node.name}" holds frozen columns. Thaw it to pickle it.')
            state["frozen_at"] = [output.data() for output in node.outputs()]
        arguments = [x and (Step.of(x.node), x.key[1]) for x in _arguments(node)]
        return restore_node, (VERSION, state, arguments)


def _arguments(node: _core.Node) -> list[_core.Output | None]:
    if isinstance(node, _core.Parameter):
        return [node.central]
    if not node.input_names:
        return []
    wired_by_hand = node.recipe is not None and node.recipe[0] == "node"
    return node.ports if wired_by_hand else list(node.arguments)


def _stored_recipe(recipe: tuple[Any, ...]) -> tuple[Any, ...]:
    if recipe[0] != "call":
        return recipe
    c = recipe[1]
    return "call", c.function, c.name, c.own, c.result, list(c.derivatives), c.elementwise


def _source_state(node: _core.Node) -> dict[str, Any]:
    (output,) = node.outputs()
    state = {"source": node.kind, "values": output.data(), "axes": output.axes}
    if isinstance(node, _core.Parameter):
        known = node.sigma, node.correlation, node.lower, node.upper, node.fixed
        return state | {"knowledge": known, "periodic": node.periodic, "choices": node.choices}
    return state


class Ancestry:
    """Pickles as a list of the nodes that are not stored yet, ending with the last. Each comes
    after its arguments, so that a long chain does not recurse."""

    def __init__(self, last: _core.Node) -> None:
        self.last = last

    def __reduce__(self) -> Reduced:
        order: list[Step | Parameter] = []
        stored = _progress.stored
        stored.discard(self.last.id)
        waiting = [(self.last, False)]
        while waiting:
            node, ready = waiting.pop()
            if ready:
                order.append(Step.of(node))
                if isinstance(node, _core.Parameter) and node.id != self.last.id:
                    order.append(Parameter._of(node))  # for its label, unit and correlations
            elif node.id not in stored:
                stored.add(node.id)
                waiting.append((node, True))
                waiting += [(x.node, False) for x in _arguments(node) if x]
        return list, (order,)


def _reduce_output(output: Output) -> Reduced:
    arguments = _progress.version, type(output).__name__, Ancestry(output._raw.node), output._key[1]
    if isinstance(output, Parameter):
        notes = {"label": output.label, "unit": output.unit, "_block": output._block}
        return restore_object, arguments, (None, notes)
    return restore_object, arguments


def _reduce_node(node: Node) -> Reduced:
    return restore_object, (_progress.version, "Node", Ancestry(node._raw), 0)


def _refuse_plan(plan: Plan) -> Reduced:
    raise Error("A plan cannot be pickled. Pickle its outputs, and make a new plan of them.")


def _reduce_axis(axis: Axis | _core.Axis) -> Reduced:
    raw = axis._raw if isinstance(axis, Axis) else axis
    if raw.open:
        return restore_open_axis, (VERSION, raw.name)
    return restore_axis, (VERSION, raw is axis, raw.name, raw.size, raw.labels, raw.edges)


def _reduce_result(result: object) -> Reduced:
    state = getattr(result, "__getstate__", lambda: vars(result))()
    return restore_result, (VERSION, type(result)), state


def register(results: Iterable[type]) -> None:
    """results: the classes that pickle as their attributes, which get a version in front."""
    for result in results:
        copyreg.pickle(result, _reduce_result)
    for kind in (Output, Variable, Parameter):
        copyreg.pickle(kind, _reduce_output)
    copyreg.pickle(Node, _reduce_node)
    copyreg.pickle(Plan, _refuse_plan)
    copyreg.pickle(Axis, _reduce_axis)
    copyreg.pickle(_core.Axis, _reduce_axis)

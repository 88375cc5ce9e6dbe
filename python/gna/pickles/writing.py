"""Graphs as pickles. `reading` reads them.

A node is stored as the call that made it, so a pickle holds names, settings and the sources'
values, and nothing of the engine.
"""

from __future__ import annotations

import copyreg
import threading
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from gna import _core
from gna.base.errors import Error
from gna.base.versions import VERSION
from gna.graph.axes import Axis
from gna.graph.output import Node, Output
from gna.graph.rewrites import Plan
from gna.graph.sources import Parameter, Variable
from gna.graph.traversal import SOURCES, arguments_of
from gna.pickles.names import CLASSES
from gna.pickles.reading import restore

Reduced = tuple[Any, ...]


class Progress(threading.local):
    """Of the pickle that this thread is writing."""

    def __init__(self) -> None:
        self.calls: WeakValueDictionary[int, Call] = WeakValueDictionary()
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


class Call:
    """Stands for a node while it is pickled. One object a node, so that a pickle has it once."""

    def __init__(self, node: _core.Node) -> None:
        self.node = node
        _progress.calls[node.id] = self

    @classmethod
    def of(cls, node: _core.Node) -> Call:
        return _progress.calls.get(node.id) or cls(node)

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
        arguments = [x and (Call.of(x.node), x.key[1]) for x in arguments_of(node)]
        return restore, (VERSION, "node", state, arguments)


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
        order: list[Call | Parameter] = []
        stored = _progress.stored
        stored.discard(self.last.id)
        waiting = [(self.last, False)]
        while waiting:
            node, ready = waiting.pop()
            if ready:
                order.append(Call.of(node))
                if isinstance(node, _core.Parameter) and node.id != self.last.id:
                    order.append(Parameter._of(node))  # for its label, unit and correlations
            elif node.id not in stored:
                stored.add(node.id)
                waiting.append((node, True))
                waiting += [(x.node, False) for x in arguments_of(node) if x]
        return list, (order,)


def _reduce_output(output: Output) -> Reduced:
    arguments = (
        _progress.version,
        "object",
        type(output).__name__,
        Ancestry(output._raw.node),
        output._key[1],
    )
    if isinstance(output, Parameter):
        notes: dict[str, Any] = {"label": output.label, "unit": output.unit}
        notes["_block"] = output._block
        notes |= {} if output._partly_fixed is None else {"_partly_fixed": output._partly_fixed}
        return restore, arguments, (None, notes)
    if output.label or output.unit:
        return restore, arguments, (None, {"label": output.label, "unit": output.unit})
    return restore, arguments


def _reduce_node(node: Node) -> Reduced:
    return restore, (_progress.version, "object", "Node", Ancestry(node._raw), 0)


def _refuse_plan(plan: Plan) -> Reduced:
    raise Error("A plan cannot be pickled. Pickle its outputs, and make a new plan of them.")


def _reduce_axis(axis: Axis | _core.Axis) -> Reduced:
    raw = axis._raw if isinstance(axis, Axis) else axis
    if raw.open:
        return restore, (VERSION, "open axis", raw.name)
    fields = raw.name, raw.size, raw.labels, raw.edges, *(raw.caption if any(raw.caption) else ())
    return restore, (VERSION, "axis", raw is axis, *fields)


def _reduce_instance(name: str, instance: Any) -> Reduced:
    """As Python would, but with the class under its lasting name."""
    make, arguments, *rest = instance.__reduce_ex__(2)
    how, arguments = ("call", arguments) if make is type(instance) else ("new", arguments[1:])
    return restore, (VERSION, how, name, *arguments), *rest


def register() -> None:
    for name, kind in CLASSES.items():
        copyreg.pickle(kind, partial(_reduce_instance, name))
    for kind in (Output, Variable, Parameter):
        copyreg.pickle(kind, _reduce_output)
    copyreg.pickle(Node, _reduce_node)
    copyreg.pickle(Plan, _refuse_plan)
    copyreg.pickle(Axis, _reduce_axis)
    copyreg.pickle(_core.Axis, _reduce_axis)

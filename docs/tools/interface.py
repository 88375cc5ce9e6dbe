"""What is public, read from the installed package. Run it to print tests/interface.txt."""

import argparse
import ast
import importlib
import inspect
import re
import textwrap
from collections.abc import Iterator
from functools import cached_property
from inspect import isroutine
from typing import Any, NamedTuple

import gna
from gna import _core, cli
from gna.base import runtime
from gna.cli import applications
from gna.inspection import timing

MODULES = ["gna", "gna.application", "gna.cli", *applications.built_in().values()]
# Classes that only gna's functions make, so that their constructors are not public.
RETURNED = {
    *("AsymmetricErrors", "CLs", "Chunk", "FeldmanCousins", "FitResult", "GoodnessOfFit"),
    *("Impacts", "LazyTable", "Output", "Plan", "RowError", "Samples", "Scan", "Stream"),
    *("ToyFits", "Toys", "Variable", "DigitizerGraph", "Echoes", "Field", "Quality"),
    *("Block", "ByName", "Commands", "Estimate", "Ranking"),
}
# The same, without a name of their own.
UNNAMED = {
    "gpu_memory()": runtime.GpuMemory,
    "profile()": timing.Profile,
    "transfers()": runtime.Transfers,
}
# Members that the package's own modules share, and that may change.
INTERNAL = {
    "ByName": {"kind"},
    "cached_property": {"lock"},
    "Commands": {"parse"},
    "Form": {"columns", "fits", "headings"},
    "Chunk": {"kind"},
    "FileColumns": {"first", "labels"},
    "Echoes": {"error", "read_into", "stretches"},
    "Geometry": {"half", "neighbour_offsets", "neighbours"},
    "Radar": {"check_track", "range_margin", "margin", "reference_range", "shift", "sine"},
}


class Entry(NamedTuple):
    name: str
    arguments: str  # in brackets, or empty for what is not called
    text: str
    members: tuple["Entry", ...] = ()


def python_names(module: str) -> Iterator[Entry]:
    names = vars(importlib.import_module(module))
    public = {name: names[name] for name in names["__all__"]}
    for name, value in (public | (UNNAMED if module == "gna" else {})).items():
        if inspect.isclass(value):
            made = name in RETURNED or name in UNNAMED or issubclass(value, Exception)
            made |= name == "Model" and module != "gna"
            members = tuple(_members(value))
            yield Entry(name, "" if made else _arguments(value), _text(value), members)
        else:
            yield _entry(name, value)


def _entry(name: str, value: Any) -> Entry:
    if isinstance(value, property | cached_property):
        return Entry(name, "", _text(value))
    return Entry(name, _arguments(value), _text(value)) if isroutine(value) else Entry(name, "", "")


def _text(value: Any) -> str:
    text = inspect.cleandoc(value.__doc__ or "")
    generated = text.startswith(("Alias for field", f"{getattr(value, '__name__', '')}("))
    return "" if generated else text


def _arguments(function: Any) -> str:
    def plain(argument: inspect.Parameter) -> inspect.Parameter:
        default = argument.default
        if inspect.isclass(default) and default is not argument.empty:
            default = default.__name__
        elif repr(default).startswith("<") and default is not argument.empty:
            default = "..."  # a function, or what a dataclass makes anew each time
        return argument.replace(annotation=argument.empty, default=default)

    given = inspect.signature(function).parameters.values()
    return str(inspect.Signature([plain(x) for x in given if x.name != "self"]))


def _members(kind: type) -> Iterator[Entry]:
    """Without those that another public class lists."""
    listed = {base for other in kind.__mro__[1:] if _is_exported(other) for base in other.__mro__}
    own = [x for x in kind.__mro__ if x.__module__.startswith("gna") and x not in listed]
    names = {name for x in own for name in (*vars(x), *_attributes(x)) if not name.startswith("_")}
    names -= INTERNAL.get(kind.__name__, set())
    if any("__call__" in vars(x) for x in own):
        names.add("__call__")
    return (_entry(name, getattr(kind, name, None)) for name in sorted(names))


def _is_exported(kind: type) -> bool:
    return getattr(gna, kind.__name__, None) is kind


def _attributes(kind: type) -> Iterator[str]:
    yield from inspect.get_annotations(kind)
    # An error is known by the package that exports it, where `inspect` does not find its class.
    source: Any = vars(kind).get("__init__") if issubclass(kind, Exception) else kind
    for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(source) if source else ""))):
        match node:
            case ast.Attribute(ast.Name("self"), name, ast.Store()):
                yield name


def commands(parser: argparse.ArgumentParser | None = None) -> Iterator[argparse.ArgumentParser]:
    parser = parser or cli.running._all_commands()._parser
    branches = [x for x in parser._actions if isinstance(x, argparse._SubParsersAction)]
    if not branches:
        yield parser
    for branch in branches:
        for child in branch.choices.values():
            yield from commands(child)


def flags(parser: argparse.ArgumentParser) -> Iterator[str]:
    """Each flag, with its choices, and the positional arguments."""
    for action in parser._actions:
        for flag in action.option_strings or [str(action.metavar)]:
            if flag not in ("-h", "--help"):
                yield f"{flag}={'|'.join(action.choices)}" if action.choices else flag


def model_commands() -> dict[str, list[argparse.ArgumentParser]]:
    """By verb, the command for each kind of model."""
    known = cli.running._all_commands()
    return {verb: [x.parser for x in known._commands[verb]] for verb in known._model_verbs}


def shared_flags(parsers: list[argparse.ArgumentParser]) -> list[str]:
    return [x for x in flags(parsers[0]) if all(x in flags(other) for other in parsers)]


class Kind(NamedTuple):
    """node: as its first example makes it; None for the steps of tables and applications."""

    name: str
    summary: str
    node: gna.Node | None
    attributes: list[str]


def transformations() -> Iterator[Kind]:
    for name, (summary, examples) in _core.registry().items():
        public = examples and not re.fullmatch(r"Radar.*|.*Rows|Field", name)
        node = gna.Node._of(_core.Node(name, examples[0][1], "")) if public else None
        yield Kind(name, summary, node, sorted({key for x in examples for key in x[1]}))


def lines() -> Iterator[str]:
    for module in MODULES:
        for entry in python_names(module):
            yield f"{module}.{entry.name}{entry.arguments}"
            yield from (f"{module}.{entry.name}.{x.name}{x.arguments}" for x in entry.members)
    for parser in commands():
        yield f"$ {parser.prog}: {' '.join(flags(parser))}"
    for verb, parsers in model_commands().items():
        yield f"$ gna {verb}: MODEL {' '.join(shared_flags(parsers))}"
    for kind in transformations():
        if kind.node:
            yield f"node {kind.name}: {' '.join([*kind.node.inputs, '->', *kind.node.outputs])}"


if __name__ == "__main__":
    print(*lines(), sep="\n")

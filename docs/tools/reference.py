"""The pages of the reference, as Markdown."""

import argparse
import re
from collections.abc import Iterable, Iterator

import interface
from interface import Entry

_PROMISE = "Later releases keep every name and argument here. What is not listed may change."


def _escaped(text: str) -> str:
    """Outside backticks, a docstring is plain text."""
    parts = text.split("`")
    parts[::2] = [re.sub(r"([*_\[\]|])", r"\\\1", x).replace("<", "&lt;") for x in parts[::2]]
    return "`".join(parts)


def _paragraphs(docstring: str) -> Iterator[str]:
    for block in filter(None, docstring.split("\n\n")):
        if block.startswith((">>>", " ")):
            yield f"```pycon\n{block}\n```"
        elif re.match(r"[\w, ]+: ", block) and block[0].islower():
            items = (" ".join(item.split()) for item in re.split(r"\n(?=[\w, ]+: )", block))
            yield "\n".join(f"- {_escaped(item)}" for item in items)
        else:
            yield _escaped(block)


def _entries(module: str, level: str) -> Iterator[str]:
    for entry in sorted(interface.python_names(module), key=lambda entry: entry.name.lower()):
        yield f"{level} `{entry.name}`"
        yield from _described(f"{module.removeprefix('gna.models.')}.", entry)
        if bare := [f"`{x.name}`" for x in entry.members if not (x.arguments or x.text)]:
            yield f"Attributes: {', '.join(bare)}."
        for member in entry.members:
            if member.arguments or member.text:
                yield from _described(".", member)


def _described(owner: str, entry: Entry) -> Iterator[str]:
    yield f"**`{owner}{entry.name}{entry.arguments}`**"
    yield from _paragraphs(entry.text)


def _table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    heads = list(header)
    return "\n".join(f"| {' | '.join(row)} |" for row in (heads, ["---"] * len(heads), *rows))


def python() -> Iterator[str]:
    yield from ("# Python", _PROMISE)
    yield "[Extending](../extending.md#the-c-names-that-later-releases-keep) lists those of C++."
    yield from _entries("gna", "##")


def applications() -> Iterator[str]:
    yield from ("# Applications in Python", _PROMISE)
    yield "The first two modules are for [writing an application](../applications.md)."
    for module in interface.MODULES[1:]:
        yield f"## {module}"
        yield from _entries(module, "###")


def _option(action: argparse.Action) -> tuple[str, str]:
    value = action.metavar or "|".join(action.choices or ())
    usage = f"{', '.join(action.option_strings)} {value}".strip()
    return f"`{usage}`", _escaped((action.help or "").replace("%%", "%"))


def commands() -> Iterator[str]:
    yield from ("# All commands", "Each also takes the [shared options](../commands.md).")
    shared = {"help", "device", "threads", "precision", "json"}
    for parser in interface.commands():
        yield from (f"## {parser.prog}", _escaped(f"{parser.description}."))
        if own := [_option(action) for action in parser._actions if action.dest not in shared]:
            yield _table(["option", "meaning"], own)


def transformations() -> Iterator[str]:
    def names(given: Iterable[str]) -> str:
        return ", ".join(f"`{name}`" for name in given)

    kinds = list(interface.transformations())
    yield "# Transformations"
    yield (
        "These are the kinds of `gna.Node` and `gna.wire`. Numbered inputs may be more or fewer."
        " The attributes are those of each kind's examples."
    )
    rows = (
        [f"`{name}`", _escaped(summary), names(node.inputs), names(node.outputs), names(attributes)]
        for name, summary, node, attributes in kinds
        if node
    )
    yield _table(["kind", "computes", "inputs", "outputs", "attributes"], rows)
    yield "## Steps of tables and applications"
    yield "These appear in drawings and profiles. Their names and ports may change."
    steps = ([f"`{kind.name}`", _escaped(kind.summary)] for kind in kinds if not kind.node)
    yield _table(["kind", "computes"], steps)


def pages() -> dict[str, str]:
    makers = (python, applications, commands, transformations)
    return {f"reference/{make.__name__}.md": "\n\n".join(make()) + "\n" for make in makers}

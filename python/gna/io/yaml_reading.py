"""YAML documents of plain values. Nothing in one is ever executed."""

import os
import re
from collections.abc import Hashable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from gna.io.reading import blaming, read_text

if TYPE_CHECKING or not yaml.__with_libyaml__:
    from yaml import SafeLoader as _SafeLoader
else:
    from yaml import CSafeLoader as _SafeLoader

MAX_YAML_DEPTH = 32
MAX_YAML_VALUES = 100_000


def read_yaml(path: str | os.PathLike[str], *, spelled: bool = False) -> Any:
    """A YAML document of plain values, in which `1e-3` is a number and no key comes twice.

    spelled: keys are text, and `str` gives a number as it was written, for labels such as 08.
    """
    with blaming(str(path)):
        text = read_text(Path(path))
        try:
            _check_yaml_size(text)
            return yaml.load(text, _SpellingLoader if spelled else _Loader)
        except yaml.MarkedYAMLError as error:
            line = f" on line {error.problem_mark.line + 1}" if error.problem_mark else ""
            raise ValueError(f"bad YAML{line}: {error.problem}") from error


class _Loader(_SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    line = key.start_mark.line + 1
                    raise ValueError(f'line {line} repeats the key "{key.value}"')
                seen.add(key.value)
        return super().construct_mapping(node, deep)


# PyYAML follows YAML 1.1, in which 1e-3 is text, 010 is eight, 1:30 is ninety and NO is false.
_Loader.yaml_implicit_resolvers = {}
for _tag, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?[0-9][0-9_]*",
    "float": r"[-+]?(([0-9][0-9_]*(\.[0-9_]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?|\.(inf|Inf|INF))",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"({_pattern})$"), None)
_Loader.add_constructor("tag:yaml.org,2002:int", lambda _, node: int(node.value.replace("_", "")))


class _Spelled:
    text: str

    def __str__(self) -> str:
        return self.text


class _Int(_Spelled, int):
    pass


class _Float(_Spelled, float):
    pass


class _SpellingLoader(_Loader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        for k, (key, value) in enumerate(node.value):
            if isinstance(key, yaml.ScalarNode) and not key.tag.endswith(":merge"):
                text = yaml.ScalarNode("tag:yaml.org,2002:str", key.value, key.start_mark)
                node.value[k] = text, value
        return super().construct_mapping(node, deep)

    def construct_sequence(self, node: yaml.SequenceNode, deep: bool = False) -> list[Any]:
        """In a list, "true" is a label, as beside "reconstructed"."""
        values = zip(node.value, super().construct_sequence(node, deep), strict=True)
        return [item.value if isinstance(value, bool) else value for item, value in values]

    def construct_number(self, node: yaml.ScalarNode) -> _Int | _Float:
        plain = _Loader.yaml_constructors[node.tag](self, node)
        number = _Int(plain) if isinstance(plain, int) else _Float(plain)
        number.text = node.value
        return number


for _tag in ("int", "float"):
    _SpellingLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", _SpellingLoader.construct_number)


def _check_yaml_size(text: str) -> None:
    """Count on the event stream, since building a document recurses in C and expands aliases."""
    total = 0
    sizes: dict[str | None, int] = {}
    unfinished: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            unfinished.append((event.anchor, total))
            sizes[event.anchor] = MAX_YAML_VALUES  # An alias inside its own anchor never ends.
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = unfinished.pop()
            sizes[anchor] = total - before
        elif isinstance(event, yaml.AliasEvent):
            total += sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.ScalarEvent):
            total += 1
        if len(unfinished) > MAX_YAML_DEPTH:
            raise ValueError(f"nested deeper than the limit of {MAX_YAML_DEPTH} levels")
        if total > MAX_YAML_VALUES:
            raise ValueError(f"more than the limit of {MAX_YAML_VALUES} values, counting aliases")

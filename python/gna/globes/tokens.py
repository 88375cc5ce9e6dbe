"""The words of an AEDL file, with those of the files that it includes in their places."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gna.base.errors import DataError
from gna.io.reading import MAX_TEXT_CHARACTERS, blaming

DEEPEST_INCLUDE, MOST_FILES, MOST_TOKENS = 10, 2000, 10**6

_PATTERN = re.compile(
    r"""(?:\s+|//[^\n]*|/\*.*?\*/|%!GLoBES)*+
    (?:(?P<numbers>\{[-+0-9.eE,\s]++\})
      |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
      |(?P<text>"[^"\n]*")
      |(?P<other>\#[A-Z]+\#|/\*)
      |(?P<word>[$@%\#]?[A-Za-z_][A-Za-z0-9_]*)
      |(?P<sign>[-+*/^(){}<>=:;,@])
      |(?P<end>\Z)
      |(?P<unknown>.))""",
    re.VERBOSE | re.DOTALL,
)


@dataclass(frozen=True)
class File:
    path: Path
    text: str
    main: Path  # the file that the user has named


class Place(NamedTuple):
    file: File
    offset: int

    def error(self, cause: str) -> DataError:
        line = self.file.text.count("\n", 0, self.offset) + 1
        return DataError(f"{self.file.path}, line {line}: {cause}")

    def find(self, name: str) -> Path:
        """A file that is named here: beside the main file or this one, or on GLB_PATH."""
        folders = [self.file.main.parent, self.file.path.parent]
        folders += map(Path, filter(None, os.environ.get("GLB_PATH", "").split(os.pathsep)))
        for folder in folders:
            if os.path.isfile(path := folder / name.replace("\\", "/")):
                return path
        raise self.error(f'there is no file "{name}" in {folders[0].resolve()}, or on GLB_PATH')


class Token(NamedTuple):
    kind: str  # a group of the pattern
    text: str
    place: Place
    value: Any = None

    def __str__(self) -> str:
        return "the end of the file" if self.kind == "end" else f"`{self.text[:40]}`"


class Tokens:
    def __init__(self, path: Path) -> None:
        self._files = self._characters = self._count = 0
        self._stream = self._of(self._read(path, path), (path.resolve(),))
        self.next = next(self._stream)

    def take(self) -> Token:
        token = self.next
        if token.kind != "end":
            self.next = next(self._stream)
        self._count += 1
        if self._count > MOST_TOKENS:
            raise token.place.error(f"the files have more than the limit of {MOST_TOKENS} words")
        return token

    def accept(self, text: str) -> bool:
        return self.next.text == text and bool(self.take())

    def expect(self, text: str) -> None:
        if not self.accept(text):
            raise self.next.place.error(f"expected `{text}`, but found {self.next}")

    def _read(self, path: Path, main: Path) -> File:
        with blaming(str(path)):
            if path.exists() and not path.is_file():
                raise ValueError("it is not a file")
            self._characters += path.stat().st_size
            if self._characters > MAX_TEXT_CHARACTERS:
                raise ValueError(f"the files exceed the limit of {MAX_TEXT_CHARACTERS} characters")
            content = path.read_bytes()
        # Only comments hold more than ASCII, so their encoding does not matter.
        wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = content.decode("utf-16" if wide else "utf-8-sig", "replace")
        return File(path, text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a"), main)

    def _of(self, file: File, within: tuple[Path, ...]) -> Iterator[Token]:
        words = _words(file, 0, len(file.text))
        for token in words:
            if token.text != "include":
                yield token
                continue
            name = next(words, token)
            if name.kind != "text":
                raise token.place.error("`include` needs the name of a file in double quotes")
            path = name.place.find(name.value)
            self._files += 1
            if path.resolve() in within:
                raise name.place.error(f'"{name.value}" includes itself')
            if len(within) > DEEPEST_INCLUDE or self._files > MOST_FILES:
                raise name.place.error(
                    f"the limit is {MOST_FILES} included files, nested {DEEPEST_INCLUDE} deep"
                )
            yield from self._of(self._read(path, file.main), (*within, path.resolve()))
        if len(within) == 1:
            yield Token("end", "", Place(file, len(file.text.rstrip())))


def _words(file: File, start: int, end: int) -> Iterator[Token]:
    for match in _PATTERN.finditer(file.text, start, end):
        kind = str(match.lastgroup)
        text, place = match[kind], Place(file, match.start(kind))
        if kind == "numbers":
            yield from _plain_list(text, place)
        elif kind in ("other", "unknown"):
            raise place.error(_cause(text))
        elif kind != "end":
            yield Token(kind, text, place, float(text) if kind == "number" else text.strip('"'))


def _plain_list(text: str, place: Place) -> Iterator[Token]:
    """Most of a large file is such lists, and so each is one token unless it holds a formula."""
    values = None
    with suppress(ValueError):
        values = np.array(text[1:-1].split(","), np.float64)
    if values is None:
        yield Token("sign", "{", place)
        yield from _words(place.file, place.offset + 1, place.offset + len(text))
    else:
        yield Token("numbers", text, place, values)


def _cause(text: str) -> str:
    if text.startswith("#") and len(text) > 1:
        return f"{text} starts another experiment. Give each its own file, and add their models"
    unclosed = {"/*": "this comment is not closed", '"': "this text is not closed on its line"}
    return unclosed.get(text, f"AEDL has no {text!r}")

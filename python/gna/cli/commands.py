"""The list of commands, the parsing of a command line, and what a command returns."""

import argparse
import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from gna.base.errors import Error
from gna.base.runtime import __version__
from gna.base.spelling import advice
from gna.cli.options import OutputPath, add_shared_options

# The subject of a command that takes the path of any script.
SCRIPT = "SCRIPT.py"


@dataclass(frozen=True)
class Report:
    """What a command found: `text` for people and `content` for `--json`.

    `failure` says why the result cannot be trusted. `afterwards` is slower work, such as a plot,
    that runs once the result is safely out.
    """

    text: str
    content: Mapping[str, Any]
    failure: str | None = None
    afterwards: Callable[[], None] | None = None


Run = Callable[[argparse.Namespace], Report]


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # With abbreviations, every new option could break somebody's script.
        super().__init__(**options, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise Error(f"{message}\nSee `{self.prog} --help`.")

    def _check_value(self, action: argparse.Action, value: Any) -> None:
        if action.choices is not None and value not in action.choices:
            kind = action.option_strings[0] if action.option_strings else action.dest
            raise Error(f'unknown {kind} "{value}". {advice(value, action.choices)}')


class Commands:
    """The commands of `gna`, which read `gna VERB SUBJECT`, as in `gna fit <model>`."""

    def __init__(self) -> None:
        self._parser = _Parser(prog="gna", description="Fits and simulations on dataflow graphs.")
        self._parser.add_argument("--version", action="version", version=f"gna {__version__}")
        self._verbs = self._parser.add_subparsers(dest="command", required=True)
        self._subjects: dict[str, argparse._SubParsersAction[_Parser]] = {}

    def add(
        self, words: str, run: Run, summary: str, *, batch: bool = False
    ) -> argparse.ArgumentParser:
        """Add a command of one or two words; put its own options on the parser returned.

        batch: it does enough work to be worth starting a GPU for.
        """
        verb, _, subject = words.partition(" ")
        if subject and verb not in self._subjects:
            general = f"takes a model; see `gna {verb} --help`"
            parser = self._verbs.add_parser(verb, help=summary if batch else general)
            self._subjects[verb] = parser.add_subparsers(dest="model", required=True)
        siblings = self._subjects[verb] if subject else self._verbs
        parser = siblings.add_parser(subject or verb, help=summary, description=summary)
        add_shared_options(parser, batch)
        parser.set_defaults(run=run, parser=parser, batch=batch)
        return parser

    def parse(self, arguments: Sequence[str] | None) -> argparse.Namespace:
        words, script = list(sys.argv[1:] if arguments is None else arguments), None
        subjects = self._subjects.get(words[0]) if len(words) > 1 else None
        if subjects and SCRIPT in subjects.choices and words[1].endswith(".py"):
            script, words[1] = words[1], SCRIPT
        options, unknown = self._parser.parse_known_args(words)
        if script:
            options.model = script
        if unknown:
            word = unknown[0].partition("=")[0]
            known = re.findall(r"--[\w-]+", options.parser.format_usage())
            raise Error(f'unknown option "{word}". {advice(word, known)}')
        outputs = [v.resolve() for v in vars(options).values() if isinstance(v, OutputPath)]
        if len(set(outputs)) < len(outputs):
            raise Error("two outputs would go to the same file; give each its own")
        existing = [path for path in outputs if path.exists()]
        for text in vars(options).values():
            if type(text) is str and Path(os.path.realpath(text)) in existing:
                raise Error(f"{text} would be overwritten; give the output another file")
        return options

"""The list of commands, the parsing of a command line, and what a command returns."""

import argparse
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from gna.base.errors import Error
from gna.base.runtime import __version__
from gna.base.spelling import advice
from gna.cli import help_text
from gna.cli.options import InputPath, OutputPath, add_shared_options

# The subjects that stand for the path of a model's file.
SCRIPT, WORKSPACE, EXPERIMENT = "SCRIPT.py", "WORKSPACE.json", "EXPERIMENT.glb"
_FILES = {
    SCRIPT: "a Python script that calls its gna.Model `model`",
    WORKSPACE: "a HistFactory workspace of pyhf",
    EXPERIMENT: "an experiment of GLoBES",
}


def file_subject(word: str) -> str | None:
    if word.lower().endswith(".py"):
        return SCRIPT
    if word.lower().endswith(".glb"):
        return EXPERIMENT
    return WORKSPACE if re.search(r"\.(json|xml)(\.\w+)?$", word.lower()) else None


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
        self.help_page: Callable[[], str] = super().format_help

    def format_help(self) -> str:
        return self.help_page()

    def error(self, message: str) -> NoReturn:
        raise Error(f"{message}\nSee `{self.prog} --help`.")

    def _check_value(self, action: argparse.Action, value: Any) -> None:
        if action.choices is not None and value not in action.choices:
            kind = action.option_strings[0] if action.option_strings else action.dest
            raise Error(f'unknown {kind} "{value}". {advice(value, action.choices)}')


@dataclass(frozen=True)
class _Command:
    words: str
    summary: str
    example: str
    parser: _Parser

    def help_page(self) -> str:
        arguments = [
            str(x.metavar) + "..." * (x.nargs == "+") for x in self.parser._get_positional_actions()
        ]
        return help_text.page(
            " ".join(["usage: gna", self.words, *arguments, "[options]"]),
            help_text.paragraph(self.summary),
            help_text.options_of(self.parser),
            help_text.examples([self.example]),
        )


class Commands:
    """The commands of `gna`, which read `gna VERB SUBJECT`, as in `gna fit <model>`."""

    def __init__(self, applications: Mapping[str, ModuleType], verb: str | None = None) -> None:
        """verb: if given, the only one of those for any model that gets its commands."""
        self._applications, self._verb = applications, verb
        self._parser = _Parser(prog="gna")
        self._parser.help_page = self._overview
        self._parser.add_argument("--version", action="version", version=f"gna {__version__}")
        self._verbs = self._parser.add_subparsers(dest="command", required=True, prog="gna")
        self._subjects: dict[str, argparse._SubParsersAction[_Parser]] = {}
        self._model_verbs: dict[str, str] = {}  # with their summaries
        self._commands: dict[str, list[_Command]] = {}  # by verb

    def add(
        self, words: str, run: Run, summary: str, *, batch: bool = False, example: str = ""
    ) -> argparse.ArgumentParser:
        """Add a command of one or two words; put its own options on the parser returned.

        run: takes the parsed options, and gives a `Report`.
        batch: it does enough work to be worth starting a GPU for.
        example: options that `--help` shows after the words.
        """
        verb, _, subject = words.partition(" ")
        if subject and verb not in self._subjects:
            parser = self._verbs.add_parser(verb)
            parser.help_page = partial(self._verb_page, verb)
            self._subjects[verb] = parser.add_subparsers(
                dest="model", required=True, prog=parser.prog
            )
        parser = (self._subjects[verb] if subject else self._verbs).add_parser(
            subject or verb, description=summary
        )
        line = (
            f"gna {words.replace(SCRIPT, 'model.py').replace(WORKSPACE, 'search.json')} {example}"
        )
        command = _Command(words, summary, line.strip(), parser)
        self._commands.setdefault(verb, []).append(command)
        parser.help_page = command.help_page
        add_shared_options(parser, batch)
        parser.set_defaults(run=run, parser=parser, batch=batch)
        return parser

    def _add_model_verb(self, verb: str, summary: str) -> bool:
        """Whether its commands are needed. Making all takes longer than a small fit."""
        self._model_verbs[verb] = summary
        return self._verb in (None, verb)

    def _overview(self) -> str:
        others = [
            x for verb, own in self._commands.items() if verb not in self._model_verbs for x in own
        ]
        models = [x.words.split()[1] for x in self._commands["parameters"]]
        *named, last = [x for x in models if x not in _FILES] + list(_FILES.values())
        return help_text.page(
            "usage: gna COMMAND [MODEL] [options]",
            help_text.listing("for any MODEL", self._model_verbs),
            help_text.paragraph(f"A MODEL is {', '.join(named)}, or {last}."),
            help_text.listing("other commands", {x.words: x.summary for x in others}),
            help_text.examples(
                ["gna fit model.py --plot fit.pdf", "gna fit --help", "gna --version"]
            ),
        )

    def _verb_page(self, verb: str) -> str:
        first, *others = commands = self._commands[verb]
        if not others:
            return first.help_page()
        general = self._model_verbs.get(verb)
        kind = "MODEL" if general else "SUBJECT"
        subjects = {x.words.split()[1]: x.summary for x in commands}
        for name, summary in subjects.items():
            subjects[name] = _FILES.get(name, "" if summary == general else summary)
        return help_text.page(
            f"usage: gna {verb} {kind} [options]",
            *[help_text.paragraph(general)] if general else [],
            help_text.listing(kind, subjects),
            help_text.paragraph(
                f"These are the options of `gna {first.words}`. For the others, see"
                f" `gna {verb} {kind} --help`."
            ),
            help_text.options_of(first.parser),
            help_text.examples(x.example for x in commands),
        )

    def parse(self, arguments: Sequence[str]) -> argparse.Namespace:
        words, path = list(arguments), None
        if len(words) > 1 and (subjects := self._subjects.get(words[0])):
            if words[1].startswith("-") and words[1] not in ("-h", "--help"):
                example = self._commands[words[0]][0].example
                raise Error(f"options come after the model, as in `{example}`")
            if (subject := file_subject(words[1])) in subjects.choices and subject:
                path, words[1] = words[1], subject
        options, unknown = self._parser.parse_known_args(words)
        if path:
            options.model = path
        if unknown:
            word = unknown[0].partition("=")[0]
            known = re.findall(r"--[\w-]+", options.parser.format_usage())
            raise Error(f'unknown option "{word}". {advice(word, known)}')
        outputs = [v.resolve() for v in vars(options).values() if isinstance(v, OutputPath)]
        if len(set(outputs)) < len(outputs):
            raise Error("two outputs would go to the same file; give each its own")
        existing = [path for path in outputs if path.exists()]
        listed = [x for v in vars(options).values() if isinstance(v, list) for x in v]
        for text in [*vars(options).values(), *(x for x in listed if isinstance(x, InputPath))]:
            if type(text) in (str, InputPath) and Path(os.path.realpath(text)) in existing:
                raise Error(f"{text} would be overwritten; give the output another file")
        return options

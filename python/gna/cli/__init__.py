"""The `gna` command: the options, reports and exit statuses that all commands share.

A model adds its own by having a module `commands` with a function `register(commands)`.
"""

import argparse
import json
import math
import os
import re
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

import gna
from gna.base import figures
from gna.base.paths import check_writable, write_atomically
from gna.base.spelling import advice

FAILED = 1
MISTAKE = 2
INTERRUPTED = 130
BROKEN_PIPE = 141
TERMINATED = 143
# The subject of a command that takes the path of any script.
SCRIPT = "SCRIPT.py"

_QUIET_SECONDS = 1.0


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
        raise gna.Error(f"{message}\nSee `{self.prog} --help`.")

    def _check_value(self, action: argparse.Action, value: Any) -> None:
        if action.choices is not None and value not in action.choices:
            kind = action.option_strings[0] if action.option_strings else action.dest
            raise gna.Error(f'unknown {kind} "{value}". {advice(value, action.choices)}')


class Commands:
    """The commands of `gna`, which read `gna VERB SUBJECT`, as in `gna fit <model>`."""

    def __init__(self) -> None:
        self._parser = _Parser(prog="gna", description="Fits and simulations on dataflow graphs.")
        self._parser.add_argument("--version", action="version", version=f"gna {gna.__version__}")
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
        _add_shared_options(parser, batch)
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
            raise gna.Error(f'unknown option "{word}". {advice(word, known)}')
        outputs = [v.resolve() for v in vars(options).values() if isinstance(v, _OutputPath)]
        if len(set(outputs)) < len(outputs):
            raise gna.Error("two outputs would go to the same file; give each its own")
        existing = [path for path in outputs if path.exists()]
        for text in vars(options).values():
            if type(text) is str and Path(os.path.realpath(text)) in existing:
                raise gna.Error(f"{text} would be overwritten; give the output another file")
        return options


class _OutputPath(str):
    def resolve(self) -> Path:
        return Path(self).resolve()


def output_path(text: str) -> str:
    """The type of an option that names a file to write, checked before any work is done."""
    check_writable(text)
    return _OutputPath(text)


def output_of(check_format: Callable[[str], object]) -> Callable[[str], str]:
    """`output_path` for a file that must have one of some formats."""

    def path(text: str) -> str:
        check_format(text)
        return output_path(text)

    return path


def assignment(text: str) -> tuple[str, float]:
    """The type of an option that takes NAME=VALUE."""
    name, _, value = text.partition("=")
    try:
        return name.strip(), float(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f'expected NAME=NUMBER, got "{text}"') from None


def add_plot_option(parser: argparse._ActionsContainer, figure: str, default: str = "") -> None:
    def figure_path(text: str) -> str:
        figures.check_format(text)
        figures.matplotlib()
        return output_path(text)

    summary = f"draw {figure} (.pdf, .png, .svg{default and f'; default: {default}'})"
    parser.add_argument("--plot", metavar="FILE", type=figure_path, help=summary)


@contextmanager
def progress_line() -> Iterator[Callable[[str], None]]:
    """A function that shows a status on the terminal, once the work has taken a second."""
    start, shown = time.monotonic(), False

    def show(status: str) -> None:
        nonlocal shown
        elapsed = time.monotonic() - start
        if elapsed >= _QUIET_SECONDS and sys.stderr.isatty():
            print(f"\r{status} ({elapsed:.0f} s)\033[K", end="", file=sys.stderr, flush=True)
            shown = True

    try:
        yield show
    finally:
        if shown:
            print("\r\033[K", end="", file=sys.stderr, flush=True)


class _Terminated(KeyboardInterrupt):
    pass


@contextmanager
def _orderly_termination() -> Iterator[None]:
    """SIGTERM, with which a batch system ends a job, unwinds as Ctrl-C does."""

    def stop(*_: object) -> NoReturn:
        raise _Terminated

    ours = threading.current_thread() is threading.main_thread()
    if ours := ours and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        if ours:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line and return its exit status."""
    try:
        with warnings.catch_warnings(), _orderly_termination():
            warnings.showwarning = lambda message, *_, **__: _complain(f"warning: {message}")
            return _run(_all_commands().parse(arguments))
    except gna.Error as error:
        _complain(str(error))
        return MISTAKE
    except MemoryError as error:
        _complain(f"out of memory. {error}".strip())
        return MISTAKE
    except KeyboardInterrupt as stop:
        word = "terminated" if isinstance(stop, _Terminated) else "interrupted"
        _complain("; ".join([word, *map(str, stop.args)]))
        return TERMINATED if isinstance(stop, _Terminated) else INTERRUPTED
    except BrokenPipeError:
        _abandon_stdout()
        return BROKEN_PIPE


def _abandon_stdout() -> None:
    """Python flushes it again on exit, which would print the same error."""
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), sys.stdout.fileno())


def _show(text: str) -> None:
    try:
        print(text, flush=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        _abandon_stdout()
        raise gna.Error(f"cannot print the result: {error.strerror}") from error


def _complain(message: str) -> None:
    print(f"gna: {message}", file=sys.stderr)


def _all_commands() -> Commands:
    # They build on this module, as a model's commands do.
    from gna.cli import (
        campaign_commands,
        fc_command,
        model_commands,
        model_options,
        sample_command,
        scan_command,
        toys_command,
    )

    commands = Commands()
    commands.add("info", _info, "show the version, the threads and whether a GPU can be used")
    for module in model_options.command_modules().values():
        module.register(commands)
    model_commands.register(commands)
    toys_command.register(commands)
    scan_command.register(commands)
    fc_command.register(commands)
    sample_command.register(commands)
    campaign_commands.register(commands)
    return commands


def _add_shared_options(parser: argparse.ArgumentParser, batch: bool) -> None:
    auto = "takes a GPU if one can be used" if batch else "runs this command on the CPU"
    group = parser.add_argument_group("options of every command")
    group.add_argument(
        "--device",
        choices=("auto", "cpu", "cuda"),
        default="auto",
        help=f"auto (the default) {auto}; cuda fails if no GPU can be used",
    )
    group.add_argument(
        "--threads",
        type=_thread_count,
        metavar="N",
        help="CPU threads (default: the process's CPU allowance, or OMP_NUM_THREADS)",
    )
    group.add_argument(
        "--precision",
        choices=("float64", "float32"),
        default="float64",
        help="of the large arrays; statistics and the minimiser are always float64",
    )
    group.add_argument(
        "--json",
        type=lambda text: text if text == "-" else output_path(text),
        metavar="FILE",
        help="also write the result as JSON; - prints it instead of the text",
    )


def _thread_count(text: str) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,3}", text):
        raise argparse.ArgumentTypeError(f'expected a whole number from 1 to 9999, got "{text}"')
    return int(text)


def _run(options: argparse.Namespace) -> int:
    if options.threads:
        gna.set_threads(options.threads)
    if not getattr(options, "scheduler", None):  # --device is then about the workers.
        options.device = "cuda" if _takes_gpu(options) else "cpu"
    # A batch moves only what varies, since the rest is computed once and not worth compiling.
    on_gpu = options.device == "cuda" and not options.batch
    with gna.cuda if on_gpu else gna.cpu, gna.precision(options.precision or "float64"):
        began = time.perf_counter()
        report: Report = options.run(options)
        if "settings" in report.content:
            how = {"device": options.device, "seconds": time.perf_counter() - began}
            report = replace(report, content={**how, **report.content})
        _publish(report, options.json)
        if report.afterwards:
            report.afterwards()
    if report.failure:
        _complain(report.failure)
        return FAILED
    return 0


def _takes_gpu(options: argparse.Namespace) -> bool:
    # Starting CUDA takes longer than one fit on the CPU, so for that auto does not look for a GPU.
    if options.device == "cpu" or (options.device == "auto" and not options.batch):
        return False
    facts = gna.info()
    if options.device == "cuda" and not facts["cuda_usable"]:
        raise gna.Error(f"--device cuda: {facts['cuda_reason']}")
    return bool(facts["cuda_usable"])


def _publish(report: Report, json_path: str | None) -> None:
    if json_path is None:
        _show(report.text)
        return
    content = _plain({"version": gna.__version__, **report.content})
    document = json.dumps(content, indent=1, allow_nan=False)
    try:
        _show(document if json_path == "-" else report.text)
    finally:
        if json_path != "-":
            with write_atomically(json_path) as temporary:
                temporary.write_text(document + "\n", encoding="utf-8")


def _plain(value: Any) -> Any:
    """Lists for arrays, and null for the NaN and infinities that JSON lacks."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _info(_: argparse.Namespace) -> Report:
    facts = gna.info()
    lines = {
        "version": facts["version"],
        "threads": facts["threads"],
        "instructions": facts["instructions"],
        "FFT": facts["fft"],
        "CUDA build": "yes" if facts["cuda_build"] else "no",
        "GPU": facts["gpu"] if facts["cuda_usable"] else f"none usable: {facts['cuda_reason']}",
    }
    return Report("\n".join(f"{name:<14}{value}" for name, value in lines.items()), facts)

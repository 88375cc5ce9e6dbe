"""Running a command line: its device, its report, its messages and its exit status."""

import argparse
import json
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from dataclasses import replace
from typing import Any, NoReturn, TextIO, cast

import gna
from gna.base.paths import write_atomically
from gna.cli import (
    applications,
    campaign_commands,
    fc_command,
    model_commands,
    sample_command,
    scan_command,
    sensitivity_command,
    toys_command,
)
from gna.cli.commands import Commands, Report
from gna.io.documents import as_json

FAILED = 1
MISTAKE = 2
INTERRUPTED = 130
BROKEN_PIPE = 141
TERMINATED = 143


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


class _Messages:
    """Standard error, whose reader may go away without ending the work."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except BrokenPipeError:
            _abandon(self._stream)
        return len(text)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line and return its exit status."""
    with redirect_stderr(cast(TextIO, _Messages(sys.stderr))):
        return _status_of(list(sys.argv[1:] if arguments is None else arguments))


def _status_of(words: list[str]) -> int:
    try:
        with warnings.catch_warnings(), _orderly_termination():
            warnings.showwarning = lambda message, *_, **__: _complain(f"warning: {message}")
            return _run(_parse(words))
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
        _abandon(sys.stdout)
        return BROKEN_PIPE


def _abandon(stream: TextIO) -> None:
    """Python flushes it again on exit, which would print the same error."""
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


def _show(text: str) -> None:
    try:
        print(text, flush=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        _abandon(sys.stdout)
        raise gna.Error(f"cannot print the result: {error.strerror}") from error


def _complain(message: str) -> None:
    print(f"gna: {message}", file=sys.stderr)


def _all_commands(subject: str = "", verb: str | None = None) -> Commands:
    """In the order of their importance, in which `--help` lists them."""
    modules = applications.command_modules(applications.packages(subject))
    commands = Commands(modules, verb)
    model_commands.register_fit(commands)
    for general in (scan_command, fc_command, toys_command, sample_command, model_commands):
        general.register(commands)
    sensitivity_command.register(commands)
    for module in modules.values():
        module.register(commands)
    campaign_commands.register(commands)
    commands.add("info", _info, "show the version, the threads and whether a GPU can be used")
    return commands


def _parse(words: list[str]) -> argparse.Namespace:
    if len(words) > 1 and words[0] in (commands := _all_commands(words[1], words[0]))._commands:
        return commands.parse(words)
    return _all_commands().parse(words)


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
        unpublished = None
        try:
            _publish(report, options.json)
        except (BrokenPipeError, gna.Error) as error:
            unpublished = error  # The other files must not be lost with it.
        if report.afterwards:
            report.afterwards()
        if unpublished:
            raise unpublished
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
    content = as_json({"version": gna.__version__, **report.content})
    document = json.dumps(content, indent=1, allow_nan=False)
    try:
        _show(document if json_path == "-" else report.text)
    finally:
        if json_path != "-":
            with write_atomically(json_path) as temporary:
                temporary.write_text(document + "\n", encoding="utf-8")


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

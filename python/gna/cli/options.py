"""The options that many commands have, and the types of their values."""

import argparse
import re
from collections.abc import Callable
from pathlib import Path

from gna.base import figures
from gna.base.errors import Error
from gna.base.paths import check_writable


class InputPath(str):
    """One of several, none of which an output may overwrite."""


class OutputPath(str):
    def resolve(self) -> Path:
        return Path(self).resolve()


def output_path(text: str) -> str:
    """The type of an option that names a file to write, checked before any work is done."""
    check_writable(text)
    return OutputPath(text)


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


def add_assignments(parser: argparse.ArgumentParser, option: str, summary: str) -> None:
    parser.add_argument(
        option,
        metavar="NAME=VALUE",
        type=assignment,
        action="append",
        default=[],
        help=f"{summary}; repeatable",
    )


def assigned(options: argparse.Namespace, option: str) -> dict[str, float]:
    values: dict[str, float] = {}
    for name, value in getattr(options, option):
        if name in values and values[name] != value:
            raise Error(f"--{option} gives {name} two different values")
        values[name] = value
    return values


def add_plot_option(parser: argparse._ActionsContainer, figure: str, default: str = "") -> None:
    """Add --plot FILE. `figure` says in the help what is drawn."""

    def figure_path(text: str) -> str:
        figures.check_format(text)
        figures.matplotlib()
        return output_path(text)

    summary = f"draw {figure} (.pdf, .png, .svg{default and f'; default: {default}'})"
    parser.add_argument("--plot", metavar="FILE", type=figure_path, help=summary)


def add_shared_options(parser: argparse.ArgumentParser, batch: bool) -> None:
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
        help="CPU threads (default: the cores that the process may use, or OMP_NUM_THREADS)",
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

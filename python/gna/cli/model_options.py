"""From a command line to a model: a built-in one with its own options, or a user's script.

The module `commands` of a built-in model describes them once, as `RECIPE`.
"""

import argparse
import importlib
import pkgutil
import runpy
import sys
import time
import traceback
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from numpy.typing import ArrayLike

from gna.base.errors import Error
from gna.base.spelling import advice
from gna.cli import fit_command
from gna.cli.commands import SCRIPT, Commands, Report
from gna.fitting.model import Model

AddOptions = Callable[[argparse.ArgumentParser], object]
ModelRun = Callable[[Model, argparse.Namespace], Report]


@dataclass(frozen=True)
class Recipe:
    """How a command line makes a model.

    settings: what the JSON of a command says of the model's options.
    grid: the parameters and values that a command maps when it is not given any.
    """

    add_options: AddOptions
    build: Callable[[argparse.Namespace], Model]
    settings: Callable[[Any, argparse.Namespace], Mapping[str, Any]]
    grid: Callable[[Any, argparse.Namespace], Mapping[str, ArrayLike | None]] = lambda *_: {}


_SCRIPT = Recipe(
    add_options=lambda _: None,
    build=lambda options: load(options.model),
    settings=lambda _, options: {"script": options.model},
)


def add_model_command(
    commands: Commands, verb: str, run: ModelRun, summary: str, add_options: AddOptions
) -> None:
    """Add `gna VERB MODEL` for every built-in model and for scripts. It prefers a GPU.

    `run` gets the model on the CPU, with --fix applied, and passes `options.device` on. That is
    "cpu" or "cuda", or with --scheduler perhaps "auto".
    """
    recipes = {name: m.RECIPE for name, m in command_modules().items() if hasattr(m, "RECIPE")}
    for name, recipe in (recipes | {SCRIPT: _SCRIPT}).items():
        parser = commands.add(f"{verb} {name}", partial(_run, run), summary, batch=True)
        parser.set_defaults(recipe=recipe)
        add_options(parser)
        recipe.add_options(parser)
        fit_command.add_fix_option(parser)


def _run(run: ModelRun, options: argparse.Namespace) -> Report:
    options.began = time.perf_counter()
    fix = fit_command.fixed_values(options)
    model = options.recipe.build(options)
    model.fixed = model.fixed | fit_command.hold(model, fix)
    return run(model, options)


def model_settings(model: Model, options: argparse.Namespace) -> dict[str, Any]:
    """For the entry "settings" of a command's JSON."""
    shared = {"fix": fit_command.fixed_values(options), "precision": options.precision}
    return {**options.recipe.settings(model, options), **shared}


def default_grid(model: Model, options: argparse.Namespace) -> dict[str, ArrayLike | None]:
    """Values by name, or None for an automatic range; empty if the model suggests none."""
    return dict(options.recipe.grid(model, options))


def command_modules() -> dict[str, ModuleType]:
    return {name: importlib.import_module(f"gna.models.{name}.commands") for name in built_in()}


def built_in() -> list[str]:
    """The packages of `gna.models` that have commands. Any other holds what several share."""
    (folder,) = importlib.import_module("gna.models").__path__
    return [
        package.name
        for package in pkgutil.iter_modules([folder])
        if any(x.name == "commands" for x in pkgutil.iter_modules([f"{folder}/{package.name}"]))
    ]


def load(name: str) -> Model:
    if name.endswith(".py"):
        model = _run_script(name)
    elif name in built_in():
        model = getattr(importlib.import_module(f"gna.models.{name}"), "build", lambda: None)()
    else:
        raise Error(f'unknown model "{name}". {advice(name, built_in())} A script ends in .py.')
    if not isinstance(model, Model):
        raise Error(f"{name} has no `model` that is a gna.Model")
    return model


def _run_script(path: str) -> object:
    if not Path(path).is_file():
        raise Error(f"{path}: no such file")
    arguments, sys.argv = sys.argv, [path]
    sys.path.insert(0, folder := str(Path(path).resolve().parent))
    try:
        # What the script prints must not get into the DOT or JSON that the command prints.
        with redirect_stdout(sys.stderr):
            return runpy.run_path(path, run_name="__model__").get("model")
    except (Exception, SystemExit) as error:
        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == path]
        where = f"{path}, line {lines[-1]}" if lines else path
        cause = str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"
        raise Error(f"{where}: {' '.join(cause.split())}") from error
    finally:
        sys.argv = arguments
        if folder in sys.path:
            sys.path.remove(folder)

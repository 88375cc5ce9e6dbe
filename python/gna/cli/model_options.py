"""From a command line to a model: an application's, with its own options, or that of a file.

The module `commands` of an application describes them once, as `RECIPE`.
"""

import argparse
import importlib
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any

from numpy.typing import ArrayLike

from gna.base.errors import Error
from gna.cli import fit_command, model_files
from gna.cli.commands import EXPERIMENT, SCRIPT, WORKSPACE, Commands, Report
from gna.fitting.model import Model

AddOptions = Callable[[argparse.ArgumentParser], object]
ModelRun = Callable[[Model, argparse.Namespace], Report]


@dataclass(frozen=True)
class Recipe:
    """How a command line makes a model.

    add_options: takes a parser, and adds the model's options to it.
    build: takes the parsed options, and gives the model.
    settings: what the JSON of a command says of the model's options.
    grid: the parameters and values that a command maps when it is not given any.
    """

    add_options: AddOptions
    build: Callable[[argparse.Namespace], Model]
    settings: Callable[[Any, argparse.Namespace], Mapping[str, Any]]
    grid: Callable[[Any, argparse.Namespace], Mapping[str, ArrayLike | None]] = lambda *_: {}


FILES = {
    SCRIPT: Recipe(
        model_files.add_value_options,
        model_files.script_model,
        lambda _, options: {"script": options.model, **model_files.value_settings(options)},
    ),
    WORKSPACE: Recipe(
        model_files.add_workspace_options,
        model_files.workspace_model,
        lambda _, options: model_files.workspace_settings(options),
        lambda model, _: {model.poi: None} if model.poi else {},
    ),
    EXPERIMENT: Recipe(
        model_files.add_experiment_options,
        model_files.experiment_model,
        lambda _, options: model_files.experiment_settings(options),
    ),
}


def _recipe_of(commands: ModuleType) -> Recipe | None:
    """An application without a `RECIPE` may have a `build`, and so a model without options."""
    if hasattr(commands, "RECIPE"):
        return commands.RECIPE  # type: ignore[no-any-return]
    package = importlib.import_module(commands.__name__.rpartition(".")[0])
    if not hasattr(package, "build"):
        return None
    return Recipe(lambda _: None, lambda _: package.build(), lambda *_: {})


def recipes(commands: Commands) -> dict[str, Recipe]:
    found = {name: _recipe_of(module) for name, module in commands._applications.items()}
    return FILES | {name: recipe for name, recipe in found.items() if recipe}


def add_model_command(
    commands: Commands,
    verb: str,
    run: ModelRun,
    summary: str,
    add_options: AddOptions,
    example: str,
    *,
    batch: bool = True,
) -> None:
    """Add `gna VERB MODEL` for files and every application. `example` follows those words.

    `run` gets the model with --fix applied. For a `batch`, that is on the CPU, and `run` passes
    `options.device` on: "cpu" or "cuda", or with --scheduler perhaps "auto".
    """
    if not commands._add_model_verb(verb, summary):
        return
    for name, recipe in recipes(commands).items():
        words = f"{verb} {name}"
        parser = commands.add(words, partial(_run, run), summary, batch=batch, example=example)
        add_options(parser)
        add_model_options(parser, recipe)


def add_model_options(parser: argparse.ArgumentParser, recipe: Recipe) -> None:
    parser.set_defaults(recipe=recipe)
    recipe.add_options(parser)
    fit_command.add_fix_option(parser)


def _run(run: ModelRun, options: argparse.Namespace) -> Report:
    options.began = time.perf_counter()
    fix = fit_command.fixed_values(options)
    if not isinstance(model := options.recipe.build(options), Model):
        raise Error(f"{options.model} has no `model` that is a gna.Model")
    model.fixed = model.fixed | fit_command.hold(model, fix)
    return run(model, options)


def model_settings(model: Model, options: argparse.Namespace) -> dict[str, Any]:
    """For the entry "settings" of a command's JSON."""
    shared = {"fix": fit_command.fixed_values(options), "precision": options.precision}
    return {**options.recipe.settings(model, options), **shared}


def default_grid(model: Model, options: argparse.Namespace) -> dict[str, ArrayLike | None]:
    """Values by name, or None for an automatic range; empty if the model suggests none."""
    return dict(options.recipe.grid(model, options))

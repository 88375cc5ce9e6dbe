"""Models that a command line names by their file: a script, a workspace or an AEDL file."""

import argparse
import runpy
import sys
import traceback
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from gna.base.errors import Error
from gna.cli.options import InputPath, add_assignments, assigned
from gna.fitting.model import Model
from gna.fitting.oscillation_parameters import OscillationParameters
from gna.fitting.parameters import locate
from gna.globes.model import load_globes
from gna.histfactory.model import load_histfactory


def add_value_options(parser: argparse.ArgumentParser) -> None:
    add_assignments(parser, "--set", "give a parameter another value, which toys take as true")
    parser.add_argument(
        "--asimov", action="store_true", help="replace the data by the prediction, after --set"
    )
    add_assignments(parser, "--start", "start fits from this value")


def value_settings(options: argparse.Namespace) -> dict[str, Any]:
    given = {name: assigned(options, name) for name in ("set", "start")}
    return given | {"asimov": options.asimov}


def _with_values(model: Model, options: argparse.Namespace) -> Model:
    model.parameters.assign(values := assigned(options, "set"))
    model.fixed |= {name: x for name, x in values.items() if name in model.fixed}
    if options.asimov:
        model = model.asimov()
    start = assigned(options, "start")
    for name in start:
        p = model.parameters[locate(name, model.parameters)[0]]
        if p.fixed or p not in model.free or name in model._held_elements:
            raise Error(f'"{name}" is not fitted, so it takes --set and no --start')
    if not getattr(options, "throws_at_values", False) or options.goodness:
        model.parameters.assign(start)
    elif start:
        model.starts = [*(model.starts or []), start]
    return model


def script_model(options: argparse.Namespace) -> Model:
    if not isinstance(model := _run_script(options.model), Model):
        raise Error(f"{options.model} has no `model` that is a gna.Model")
    return _with_values(model, options)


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


def add_workspace_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--measurement", metavar="NAME", help="one of the workspace's (default: the first)")
    add(
        "--patch",
        metavar="FILE",
        type=InputPath,
        action="append",
        help="a JSON patch to apply; repeatable. With --patchset, the name of one of its patches",
    )
    add("--patchset", metavar="FILE", help="a set of patches, such as a grid of signals")
    add_value_options(parser)


def workspace_settings(options: argparse.Namespace) -> dict[str, Any]:
    given = {name: getattr(options, name) for name in ("measurement", "patch", "patchset")}
    return {"workspace": options.model, **given, **value_settings(options)}


def workspace_model(options: argparse.Namespace) -> Model:
    patch = options.patch
    if patch and options.patchset:
        if len(patch) > 1:
            raise Error("with --patchset, give one --patch")
        patch = patch[0]
    given = {"measurement": options.measurement, "patch": patch, "patchset": options.patchset}
    return _with_values(load_histfactory(options.model, **given), options)


def add_aedl_options(parser: argparse.ArgumentParser) -> None:
    add_assignments(parser, "--define", "give a variable that the AEDL file leaves to the program")
    summary = "take each rule's @sys_off_function"
    parser.add_argument("--no-systematics", action="store_true", help=summary)


def aedl_settings(options: argparse.Namespace) -> dict[str, Any]:
    return {"define": assigned(options, "define"), "systematics": not options.no_systematics}


def aedl_model(
    path: str, options: argparse.Namespace, parameters: OscillationParameters | None = None
) -> Model:
    variables, systematics = aedl_settings(options).values()
    return load_globes(path, parameters, systematics=systematics, variables=variables)


def add_experiment_options(parser: argparse.ArgumentParser) -> None:
    add_aedl_options(parser)
    add_value_options(parser)
    parser.set_defaults(asimov=True)  # The file has no data of its own.


def experiment_settings(options: argparse.Namespace) -> dict[str, Any]:
    return {"experiment": options.model, **aedl_settings(options), **value_settings(options)}


def experiment_model(options: argparse.Namespace) -> Model:
    return _with_values(aedl_model(options.model, options), options)

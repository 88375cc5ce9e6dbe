"""`gna merge`, and the options of every command that throws toys."""

import argparse
from collections.abc import Mapping
from functools import partial
from os.path import realpath
from pathlib import Path
from typing import Any

from gna.base.errors import Error
from gna.cli.commands import Commands, Report
from gna.cli.options import add_plot_option, output_path
from gna.inference.merge import merged
from gna.runs.header import Shard


def register(commands: Commands) -> None:
    summary = "report on the files of a run's shards, and join them"
    parser = commands.add("merge", _merge, summary, example="part0.h5 part1.h5 --out all.h5")
    parser.add_argument("files", metavar="FILE", nargs="+", help="from --out")
    parser.add_argument("--out", metavar="FILE", type=output_path, help="write them as one")
    add_plot_option(parser, "what the run itself would")


def add_campaign_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("toys, and where they are fitted").add_argument
    add("--seed", metavar="S", type=int, default=0, help="of the toys (default: 0)")
    add("--toy-data", choices=("poisson", "gaussian", "mean"), help="how the data are drawn")
    add(
        "--nuisances",
        choices=("centres", "parameters", "none"),
        help="draw the centres of the pulls, the parameters themselves, or neither",
    )
    add(
        "--out",
        metavar="FILE",
        type=output_path,
        help="an HDF5 file that takes the fits as they finish; the same command resumes it",
    )
    add(
        "--shard",
        metavar="I/N",
        type=_shard,
        help="do part I of N, counted from 0 or from 1, for `gna merge` to join",
    )
    add(
        "--scheduler",
        metavar="ADDRESS",
        help="of a Dask cluster, whose workers do the fits; --device is then theirs",
    )


def _shard(text: str) -> str:
    try:
        Shard.parse(text)
    except Error as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return text


def campaign_arguments(options: argparse.Namespace) -> dict[str, Any]:
    return {
        "seed": options.seed,
        "out": options.out,
        "shard": options.shard,
        "client": options.scheduler,
        "device": None if options.device == "auto" else options.device,
    }


def report(result: Any, options: argparse.Namespace, settings: Mapping[str, Any]) -> Report:
    content = {**result._content(), "settings": settings}
    plot = partial(result.plot, options.plot) if options.plot else None
    return Report(repr(result), content, result._failure(), plot)


def _merge(options: argparse.Namespace) -> Report:
    # --out may be one of the files, since it keeps their toys.
    if options.json and realpath(options.json) in map(realpath, options.files):
        raise Error(f"{options.json} would be overwritten; give the output another file")
    written = {Path(path).resolve() for path in (options.json, options.plot) if path}
    if lost := [path for path in options.files if Path(path).resolve() in written]:
        raise Error(f"{lost[0]} would be overwritten; give the output another file")
    return report(merged(options.files, options.out, keep=False), options, {"files": options.files})

"""`gna sample MODEL`."""

import argparse

from gna.base.errors import Error
from gna.base.optional import optional_module
from gna.cli.commands import Commands, Report
from gna.cli.model_options import add_model_command, model_settings
from gna.cli.options import add_plot_option, output_path
from gna.fitting.model import Model
from gna.sampling import sample
from gna.sampling.corner import MOST
from gna.sampling.export import file_format


def register(commands: Commands) -> None:
    summary = "draw from the posterior, by Hamiltonian Monte Carlo with many chains"
    add_model_command(
        commands, "sample", _run, summary, _add_options, "--out draws.npz --plot corner.pdf"
    )


def _add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    for option, default, summary in (
        ("--chains", sample.CHAINS, "which run as one batch; a GPU wants 1000 or more"),
        ("--draws", sample.DRAWS, "that each chain keeps"),
        ("--warmup", sample.WARMUP, "draws of each chain before those, which tune the sampler"),
        ("--seed", 0, "of all random numbers"),
    ):
        add(option, metavar="N", type=int, default=default, help=f"{summary} (default: {default})")
    add("--out", metavar="FILE", type=_out, help="write the draws (.npz, .h5, .csv, .tsv, .root)")
    add_plot_option(parser, "a corner plot")
    add(
        "--show",
        metavar="NAME",
        action="append",
        help="a parameter or an element for the plot; repeatable (default: the first 6 numbers)",
    )


def _out(text: str) -> str:
    if needs := {".h5": "h5py", ".hdf5": "h5py", ".root": "uproot"}.get(file_format(text)):
        optional_module(needs, "--out")
    return output_path(text)


def _run(model: Model, options: argparse.Namespace) -> Report:
    if options.show:
        fitter = model._fitter()
        shown = sum((~fitter.fixed[fitter.elements.locate(name)[0]]).sum() for name in options.show)
        if not (options.plot and 0 < shown <= MOST):
            raise Error(f"--show takes 1 to {MOST} values that are not fixed, and needs --plot")
    samples = sample.run(
        model, options.seed, options.chains, options.draws, options.warmup, None, True
    )

    def write() -> None:
        if options.out:
            samples.save(options.out)
        if options.plot:
            samples.plot(options.plot, options.show)

    content = {**samples._content(), "settings": model_settings(model, options)}
    return Report(repr(samples), content, samples._failure(), write)

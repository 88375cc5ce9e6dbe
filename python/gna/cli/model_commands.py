"""`gna fit` of a file, and the commands that show any model."""

import argparse
from dataclasses import asdict
from functools import partial

from gna.base.errors import Error
from gna.base.spelling import advice
from gna.cli import fit_command
from gna.cli.commands import Commands, Report
from gna.cli.model_options import FILES, add_model_command, add_model_options
from gna.cli.options import add_plot_option, output_of
from gna.fitting.model import Model
from gna.fitting.parameters import ELEMENTS_PRINTED, elements, table
from gna.graph.output import Output
from gna.graph.traversal import given_name, reach
from gna.inspection.draw import check_format, draw
from gna.inspection.timing import profile


def register_fit(commands: Commands) -> None:
    summary = "find the parameters that describe the data best, with their errors"
    commands._add_model_verb("fit", summary)
    for name, recipe in FILES.items():
        parser = commands.add(
            f"fit {name}", _fit, summary, example="--plot fit.pdf --json fit.json"
        )
        add_plot_option(parser, "the data and the best fit")
        add_model_options(parser, recipe)


def register(commands: Commands) -> None:
    add = partial(add_model_command, commands, batch=False)
    summary = "list the parameters, with their values and constraints"
    add("parameters", _parameters, summary, _add_parameters_options, "--latex")
    add("graph", _graph, "draw the graph of the computation", _add_graph_options, "--out graph.svg")
    add("profile", _profile, "time each node of the graph", _add_profile_options, "--repeat 100")


def _add_graph_options(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option(
        "--out",
        metavar="FILE",
        type=output_of(check_format),
        help="a .svg, .png, .pdf or .dot file (default: print DOT)",
    )
    option("--node", metavar="NAME", help="draw what is behind this node, not the statistic")
    option("--around", metavar="STEPS", type=int, help="draw only the node's neighbourhood")
    option("--unfold", metavar="GROUP", action="append", default=[], help="open a group, or all")
    option("--times", action="store_true", help="colour the nodes by the time that they take")


def _add_profile_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--repeat", metavar="N", type=int, default=10, help="evaluations (default: 10)"
    )


def _add_parameters_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--latex", action="store_true", help="print a LaTeX table")


def _graph(model: Model, options: argparse.Namespace) -> Report:
    subject = model.statistic
    if options.node is not None:
        nodes = {given_name(node): node for node in reach([subject._raw.node]).values()}
        if options.node not in (names := sorted(filter(None, nodes))):
            raise Error(f'unknown node "{options.node}". {advice(options.node, names)}')
        subject = Output(nodes[options.node].outputs()[0])
    drawing = draw(
        subject,
        options.out,
        around=options.around,
        unfold="all" in options.unfold or options.unfold,
        times=profile(model.statistic, model.free) if options.times else None,
    )
    text = f"drew {drawing.boxes} boxes in {options.out}" if options.out else drawing.dot
    return Report(text.rstrip(), {"dot": drawing.dot})


def _profile(model: Model, options: argparse.Namespace) -> Report:
    result = profile(model.statistic, model.free, options.repeat)
    content = {
        "repeat": options.repeat,
        "nodes": [
            {"name": node.name, "kind": node.kind, "device": node.device, **asdict(cost)}
            for node, cost in result.nodes.items()
        ],
        "kinds": {kind: asdict(cost) for kind, cost in result.kinds.items()},
        "total": asdict(result.total),
    }
    heading = f"{model.name}: {options.repeat} evaluations, node by node, with new free parameters"
    return Report(f"{heading}\n\n{result}", content)


def _parameters(model: Model, options: argparse.Namespace) -> Report:
    held = model._held_elements
    rows = [
        {**row, "fitted": p in model.free and not p.fixed and row["name"] not in held}
        for p in model.parameters.values()
        for row in elements(p)
    ]
    text = table(model.parameters, ELEMENTS_PRINTED).text()
    text += f"\n\na fit varies {sum(row['fitted'] for row in rows)} of these {len(rows)} values"
    latex = model.parameters.to_latex().rstrip()
    return Report(latex if options.latex else text, {"parameters": rows})


def _fit(options: argparse.Namespace) -> Report:
    model = options.recipe.build(options)
    result, content = fit_command.run_fit(model, options, options.recipe.settings(model, options))
    heading = f"{model.name}, on {content['device']} in {options.precision}"
    lines = [heading, "", fit_command.value_table(model, content)]
    afterwards = partial(model.plot, options.plot, result) if options.plot else None
    return fit_command.fit_report(lines, content, afterwards)

"""From a workspace's file to its model."""

from __future__ import annotations

from typing import Any

from gna.base.spelling import advice
from gna.fitting.model import Model
from gna.fitting.terms import total
from gna.graph.axes import Axis
from gna.graph.sources import constant, variable
from gna.histfactory.parameters import BIN, WorkspaceParameters
from gna.histfactory.patches import Document, Patch, patched, read_json, source_of
from gna.histfactory.workspace import Workspace, checked_workspace
from gna.histfactory.yields import Yields
from gna.io.reading import blaming
from gna.ops.statistics import poisson


class HistFactory(Model):
    """A `Model` whose statistic is -2 ln L with all constants. Made by `load_histfactory`.

    The prediction and the data have one axis "bin". It holds the channels in the order of their
    names, with labels like "signal[0]".

    poi: the name of the parameter of interest, or None.
    channels: for each channel, its slice of that axis.
    components: the prediction of each sample, along one more axis "sample".
    """

    poi: str | None
    channels: dict[str, slice]


def load_histfactory(
    workspace: Document,
    *,
    measurement: str | None = None,
    patch: Patch | None = None,
    patchset: Document | None = None,
) -> HistFactory:
    """The model of a pyhf workspace: a JSON file, which may be compressed, or a dict.

    measurement: the name of one of the workspace's. By default the first.
    patch: a JSON patch, as a file or a list of operations, or a list of patches to apply in turn.
        With a `patchset`, the name or the values of one of its patches.

    >>> mu = {"name": "mu", "type": "normfactor"}
    >>> signal = {"name": "signal", "data": [10.0], "modifiers": [mu]}
    >>> background = {"name": "background", "data": [50.0], "modifiers": []}
    >>> model = load_histfactory({
    ...     "channels": [{"name": "search", "samples": [signal, background]}],
    ...     "observations": [{"name": "search", "data": [65]}],
    ...     "measurements": [{"name": "limit", "config": {"poi": "mu", "parameters": []}}],
    ... })
    >>> round(model.fit().values[model.poi], 4)
    1.5
    """
    document: Any = patched(read_json(workspace, "workspace"), patch, patchset)
    is_patched = patch is not None or patchset is not None
    with blaming(source_of(workspace, "workspace") + " with its patch" * is_patched):
        return _model(checked_workspace(document, measurement))


def _model(workspace: Workspace) -> HistFactory:
    parameters = WorkspaceParameters(workspace)
    if workspace.poi is not None and workspace.poi not in parameters.named:
        raise ValueError(
            f'no modifier is named like the parameter of interest, "{workspace.poi}". If the'
            f" workspace has backgrounds alone, give a signal's patch. "
            + advice(workspace.poi, parameters.named)
        )
    labels: list[str] = []
    channels = {}
    for name, counts in workspace.observed.items():
        channels[name] = slice(len(labels), len(labels) + len(counts))
        labels += [f"{name}[{k}]" for k in range(len(counts))]
    bins, yields = Axis(BIN, labels=labels), Yields(workspace, parameters)
    prediction = yields.total(bins).named("expected", label="Events")
    seen = [float(count) for counts in workspace.observed.values() for count in counts]
    data = variable(seen, bins, "observed", label="Events")
    terms = [poisson(prediction, data, full=True), *parameters.constraints()]
    model = HistFactory(
        prediction,
        data,
        total([*terms, constant(parameters.normalisation, name="normalisation")]),
        list(parameters.named.values()),
        fix=parameters.held,
        name=workspace.measurement,
        components=yields.by_sample(bins),
    )
    model.poi, model.channels = workspace.poi, channels
    return model

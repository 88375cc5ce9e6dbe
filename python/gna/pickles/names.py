"""The names under which pickles know our classes. These stay when the code moves.

A pickle that is written now names `gna.restore` alone, and gives it a key of `CLASSES`. One of
release 0.1.0 names modules of that release, such as `gna._grid` for the key "grid.Interval".
"""

from __future__ import annotations

import pkgutil
import sys
from collections.abc import Mapping
from functools import partial
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from gna.base import errors, runtime, spelling
from gna.fitting import cost, model, oscillation_parameters, parameters, result, toys
from gna.fitting.events import sample
from gna.fitting.reports import propagation
from gna.globes.sensitivity import Sensitivity
from gna.graph import output, sources
from gna.histfactory.model import HistFactory
from gna.inference.limits import cls, feldman_cousins, interval_ends, tally
from gna.inference.profiles import asymmetric, grid, impacts, levels, ranking, scan
from gna.inference.toy_studies import fits, goodness, summary
from gna.inspection import place, timing
from gna.ops import quadrature
from gna.ops.propagation import atmosphere, earth, layers
from gna.runs import header
from gna.sampling import marginals, samples
from gna.tables import lazy_table, stream, table

CLASSES: dict[str, type] = {
    "asymmetric.AsymmetricErrors": asymmetric.AsymmetricErrors,
    "atmosphere.AtmosphericFlux": atmosphere.AtmosphericFlux,
    "cls.CLs": cls.CLs,
    "correlations.Block": sources.Block,
    "cost.Cost": cost.Cost,
    "earth.Earth": earth.Earth,
    "ends.UncertainInterval": interval_ends.UncertainInterval,
    "errors.UnknownName": errors.UnknownName,
    "events.Events": sample.Events,
    "feldman_cousins.FeldmanCousins": feldman_cousins.FeldmanCousins,
    "goodness.GoodnessOfFit": goodness.GoodnessOfFit,
    "grid.Grid": grid.Grid,
    "grid.GridAxis": grid.GridAxis,
    "grid.Interval": grid.Interval,
    "histfactory.HistFactory": HistFactory,
    "impacts.ByGroup": impacts.ByGroup,
    "impacts.Impacts": impacts.Impacts,
    "layers.Layers": layers.Layers,
    "lazy_table.LazyTable": lazy_table.LazyTable,
    "lazy_table._Columns": lazy_table._Columns,
    "levels.Level": levels.Level,
    "marginals.Element": marginals.Element,
    "model.Asimov": model.Asimov,
    "model.Model": model.Model,
    "node.Ports": output.Ports,
    "oscillation.OscillationParameters": oscillation_parameters.OscillationParameters,
    "parameters.Parameters": parameters.Parameters,
    "place.Placement": place.Placement,
    "profile.Cost": timing.Cost,
    "profile.Profile": timing.Profile,
    "propagation.Estimate": propagation.Estimate,
    "quadrature.Quadrature": quadrature.Quadrature,
    "ranking.Ranking": ranking.Ranking,
    "result.ByParameter": result.ByParameter,
    "result.BySample": result.BySample,
    "result.FitResult": result.FitResult,
    "result.PValue": result.PValue,
    "run_header.Shard": header.Shard,
    "runtime.GpuMemory": runtime.GpuMemory,
    "runtime.Transfers": runtime.Transfers,
    "samples.Run": samples.Run,
    "samples.Samples": samples.Samples,
    "scan.Scan": scan.Scan,
    "sensitivity.Sensitivity": Sensitivity,
    "spelling.ByName": spelling.ByName,
    "stream.Chunk": stream.Chunk,
    "table.Table": table.Table,
    "tally.Design": tally.Design,
    "tally.HypothesesTally": tally.HypothesesTally,
    "tally.RatioTally": tally.RatioTally,
    "toy_fits.ToyFits": fits.ToyFits,
    "toy_summary.Histograms": summary.Histograms,
    "toy_summary.Moments": summary.Moments,
    "toy_summary.Tally": summary.Outcomes,
    "toys.Toys": toys.Toys,
}

# The other modules that release 0.1.0 had, with where their contents are now. Most held public
# functions, which a pickle names if a user's object refers to one.
_MOVED = {
    "unpickling": "gna.pickles.reading",
    "found": "gna.models.tracking.found",
    "truth": "gna.models.tracking.truth",
    "quality": "gna.models.tracking.quality",
    **dict.fromkeys(
        (
            *("algebra", "array_stream", "axes", "calculus", "constraints", "detector"),
            *("elementary", "fit", "function", "grid_filter", "histogram", "loading", "matrices"),
            *("merge", "neutrino", "oscillation", "output", "parameter_files", "plugins", "random"),
            *("rewrites", "sampling", "saving", "selection", "signals", "sources", "statistics"),
        ),
        "gna",
    ),
}


def _stored(module: str, name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    found = CLASSES.get(f"{module}.{name}")
    return found or pkgutil.resolve_name(f"{_MOVED.get(module, 'gna')}:{name}")


class _OldModules(MetaPathFinder, Loader):
    """Answers the imports by which `pickle.load` looks for the modules of release 0.1.0."""

    def __init__(self, classes: Mapping[str, type]) -> None:
        self._names = {f"gna._{key.partition('.')[0]}" for key in (*classes, *_MOVED)}

    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in self._names else None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(_stored, module.__name__.removeprefix("gna._"))


sys.meta_path.append(_OldModules(CLASSES))

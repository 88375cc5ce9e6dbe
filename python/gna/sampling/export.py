"""Draws for files and for ArviZ."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from gna.base.optional import optional_module
from gna.base.paths import PathLike, known_suffix
from gna.base.runtime import cpu, precision
from gna.fitting.fitter import Mask
from gna.graph.axes import Array, Axis
from gna.graph.sources import constant
from gna.io.archives import SUFFIXES
from gna.io.saving import SEPARATORS, save

_BOTH = ("chain", "draw")


def file_format(path: PathLike) -> str:
    return known_suffix(path, (*SEPARATORS, *SUFFIXES), "save")


def save_draws(
    path: PathLike, points: Array, names: list[str], statistic: Array, diverged: Mask
) -> None:
    with cpu, precision("float64"):
        outputs = {"draws": constant(points, [*_BOTH, Axis("parameter", labels=names)])}
        if file_format(path) not in SEPARATORS:
            outputs["statistic"] = constant(statistic, _BOTH)
            outputs["diverged"] = constant(diverged * 1.0, _BOTH)
        save(path, outputs)


def _variable_names(parameters: Collection[str]) -> dict[str, str]:
    """In a DataTree and in NetCDF, "/" separates groups."""
    names = {name: name for name in parameters if "/" not in name and name not in _BOTH}
    for name in (name for name in parameters if name not in names):
        own = name.replace("/", "_")
        while own in (*_BOTH, *names.values()):
            own += "_"
        names[name] = own
    return names


def to_arviz(
    parameters: Mapping[str, tuple[list[Axis], Array]], statistic: Array, diverged: Mask
) -> Any:
    arviz, xarray = (optional_module(x, "to_arviz") for x in ("arviz", "xarray"))
    numbers = dict(zip(_BOTH, map(np.arange, statistic.shape), strict=True))
    variables, coordinates, known = {}, dict[str, Any](numbers), dict[str, Axis]()
    names = _variable_names(parameters)
    for name, (axes, draws) in parameters.items():
        dimensions = []
        for axis in axes:
            # In xarray a name stands for one axis, and for no variable.
            own = axis.name.replace("/", "_")
            while own in (*_BOTH, *names.values()) or known.setdefault(own, axis) != axis:
                own += "_"
            dimensions.append(own)
            coordinates[own] = list(axis.labels or range(axis.size))
        variables[names[name]] = (*_BOTH, *dimensions), draws
    statistics = {"lp": (_BOTH, -statistic / 2), "diverging": (_BOTH, diverged)}
    groups = {
        "posterior": xarray.Dataset(variables, coordinates),
        "sample_stats": xarray.Dataset(statistics, numbers),
    }
    if arviz.__version__.startswith("0."):
        return arviz.InferenceData(**groups)
    return xarray.DataTree.from_dict(groups)

"""The parameters that modifiers stand for, with pyhf's defaults, and their constraints."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Any

import numpy as np

from gna.graph.axes import Array, Axis
from gna.graph.output import Output
from gna.graph.sources import Parameter
from gna.histfactory.fields import listed, numbers, record
from gna.histfactory.workspace import Modifier, Sample, Workspace
from gna.ops.constraints import poisson_pull
from gna.ops.correlations import pulls

BIN = "bin"
BINNED = ("shapefactor", "shapesys", "staterror")

# What a measurement may set for each kind, with the value of each element if it does not.
DEFAULTS: dict[str, dict[str, Any]] = {
    "normfactor": {"inits": 1, "bounds": (0, 10)},
    "shapefactor": {"inits": 1, "bounds": (0, 10)},
    "normsys": {"inits": 0, "bounds": (-5, 5), "auxdata": 0},
    "histosys": {"inits": 0, "bounds": (-5, 5), "auxdata": 0},
    "staterror": {"inits": 1, "bounds": (1e-10, 10), "auxdata": 1, "sigmas": 1},
    "shapesys": {"inits": 1, "bounds": (1e-10, 10), "auxdata": 1, "factors": 1},
    "lumi": dict.fromkeys(("inits", "bounds", "auxdata", "sigmas")),
}
# In a plan, the parameters of one rank are one array. In this order they need no sorting for it.
RANKS = {
    "normfactor": 0,
    "lumi": 1,
    "normsys": 2,
    "histosys": 2,
    "shapefactor": 3,
    "staterror": 4,
    "shapesys": 5,
}

Uses = list[tuple[Sample, Modifier]]


class WorkspaceParameters:
    """The parameters of all modifiers.

    named: each by its name, with the one of interest first.
    held: the values of elements that have no uncertainty, and so stay where they are.
    offsets: for a parameter and a channel, the element that belongs to its first bin.
    normalisation: -2 ln of the constraints' densities where their pulls are 0.
    """

    def __init__(self, workspace: Workspace) -> None:
        self.named: dict[str, Parameter] = {}
        self.held: dict[str, float] = {}
        self.offsets: dict[tuple[str, str], int] = {}
        self.normalisation = 0.0
        self._counted: list[Output] = []
        uses: dict[str, Uses] = defaultdict(list)
        for sample in workspace.samples:
            for modifier in sample.modifiers:
                uses[modifier.name].append((sample, modifier))
        for name in sorted(
            uses, key=lambda name: (name != workspace.poi, RANKS[uses[name][0][1].kind], name)
        ):
            self._add(name, uses[name], workspace.settings.get(name, {"name": name}))

    def constraints(self) -> list[Output]:
        gaussian = [p for p in self.named.values() if p.sigma is not None]
        return [pulls(gaussian)] + self._counted if gaussian else self._counted

    def _add(self, name: str, uses: Uses, given: dict[str, Any]) -> None:
        kinds = sorted({modifier.kind for _, modifier in uses})
        if len(kinds) > 1 and kinds != ["histosys", "normsys"]:
            raise ValueError(f'"{name}" is both a {kinds[0]} and a {kinds[-1]}. Rename one')
        kind, size, defaults = kinds[0], 1, dict(DEFAULTS[kinds[0]])
        certain = np.zeros(1, bool)
        if kind == "shapefactor":
            size = _common_size(name, uses)
        elif kind in BINNED:
            errors = self._staterror(name, uses) if kind == "staterror" else _shapesys(name, uses)
            size, certain = errors.size, errors == 0
            errors[certain] = 1
            counts = dict.fromkeys(("auxdata", "factors"), errors**-2)
            defaults |= {"sigmas": errors} if kind == "staterror" else counts
        own = _settings(given, defaults, size, f'the {kind} "{name}"')
        shape = (size,) if kind in BINNED else ()
        sigma = (
            own.get("sigmas", np.ones(size)) if "auxdata" in own and kind != "shapesys" else None
        )
        p = self.named[name] = Parameter(
            name,
            own["inits"].reshape(shape),
            sigma=None if sigma is None else sigma.reshape(shape),
            bounds=(own["bounds"][:, 0].reshape(shape), own["bounds"][:, 1].reshape(shape)),
            fixed=given.get("fixed", bool(certain.all())),
            axes=[Axis(BIN, size)] * len(shape),
        )
        if "fixed" not in given and certain.any() and not p.fixed:
            self.held |= {p.element_names[k]: own["inits"][k] for k in np.flatnonzero(certain)}
        if sigma is not None:
            if (own["auxdata"] != own["inits"]).any():
                p.central = own["auxdata"].reshape(shape)
            self.normalisation += sum(math.log(2 * math.pi) + 2 * math.log(x) for x in sigma)
        elif kind == "shapesys":
            p.central = own["auxdata"] / own["factors"]
            self._counted.append(poisson_pull(p, own["factors"]))
            for n in own["auxdata"][own["auxdata"] > 0]:
                self.normalisation += 2 * (n - n * math.log(n) + math.lgamma(n + 1))

    def _staterror(self, name: str, uses: Uses) -> Array:
        """The relative errors of the sum of the samples, for one channel after another."""
        channels: dict[str, Uses] = defaultdict(list)
        for sample, modifier in uses:
            channels[sample.channel].append((sample, modifier))
        errors: list[float] = []
        for channel, own in channels.items():
            self.offsets[name, channel] = len(errors)
            totals = map(sum, zip(*(sample.yields for sample, _ in own), strict=True))
            each = zip(totals, *(modifier.errors for _, modifier in own), strict=True)
            errors += [math.hypot(*parts) / total if total > 0 else 0 for total, *parts in each]
        return np.array(errors, float)


def _shapesys(name: str, uses: Uses) -> Array:
    """The relative errors of its one sample."""
    (sample, modifier), *others = uses
    if others:
        raise ValueError(f'the shapesys "{name}" of {sample} is in {others[0][0]} too. Rename one')
    pairs = zip(modifier.errors, sample.yields, strict=True)
    return np.array([error / mean if min(error, mean) > 0 else 0 for error, mean in pairs], float)


def _common_size(name: str, uses: Uses) -> int:
    sizes = sorted({len(sample.yields) for sample, _ in uses})
    if len(sizes) > 1:
        raise ValueError(
            f'the shapefactor "{name}" is in channels of {sizes[0]} and {sizes[1]} bins'
        )
    return sizes[0]


def _settings(
    given: dict[str, Any], defaults: dict[str, Any], size: int, what: str
) -> dict[str, Array]:
    """An array for each setting, with a row for each element."""
    needed = [key for key, default in defaults.items() if default is None]
    record(
        given, f"the measurement's entry for {what}", "name", *needed, optional=[*defaults, "fixed"]
    )
    if not isinstance(given.get("fixed", False), bool):
        raise ValueError(f'"fixed" of {what} must be true or false')
    found = {}
    for key, default in defaults.items():
        where = f'"{key}" of {what}'
        if key not in given:
            found[key] = np.full((size, 2) if key == "bounds" else size, default, float)
        elif key != "bounds":
            found[key] = np.array(numbers(given[key], where, size), float)
        elif len(listed(given[key], where)) == size:
            pairs = [numbers(pair, f"each of the {where}", 2, finite=False) for pair in given[key]]
            found[key] = np.array(pairs, float)
        else:
            raise ValueError(f"{where} has {len(given[key])} pairs, but must have {size}")
    return found

"""Each channel's events in each bin, as a linear function of its oscillation probabilities."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gna.base.runtime import cpu, precision
from gna.globes import sources
from gna.globes.definitions import Experiment, Group, Name, centres
from gna.globes.tokens import Token
from gna.graph.axes import Array
from gna.graph.sources import constant
from gna.ops.elementary import erf

MOST_ELEMENTS = 10**8  # of the matrices of all rules' terms together
FLAVOURS = {"e": 0, "electron": 0, "m": 1, "mu": 1, "muon": 1, "t": 2, "tau": 2}
UNOSCILLATED = "nosc_"


class Transition(NamedTuple):
    lepton_number: int
    initial: int
    final: int


class Channel(NamedTuple):
    """Its events are `fixed`, and `response` times the probabilities at the sampling points."""

    transition: Transition | None
    response: Array
    fixed: Array


class Channels:
    def __init__(self, experiment: Experiment, baseline: float) -> None:
        self._experiment = experiment
        self.edges, sampling = experiment.edges(), experiment.sampling_edges()
        self.energies = centres(sampling)
        self._exposure = experiment.number("$target_mass") * np.diff(sampling) / np.square(baseline)
        self._tables: dict[str, Array] = {}
        self._elements = 0

    def of(self, group: Group) -> Channel:
        form = "flux : + or - : flavour : flavour : cross section : energy resolution"
        flux, sign, first, last, cross, energy = group.items("@channel", Token, form, 6)
        if sign.text not in ("+", "-"):
            raise sign.place.error(f"expected + or - in @channel, but found {sign}")
        transition = Transition(1 if sign.text == "+" else -1, _flavour(first), _flavour(last))
        bins, points = len(self.edges) - 1, len(self.energies)
        self._elements += bins * points
        if self._elements > MOST_ELEMENTS:
            raise group.place.error(
                f"the rules exceed the limit of {MOST_ELEMENTS} matrix elements"
            )

        def listed(key: str, count: int, default: float) -> Array:
            return group.numbers(key, count) if key in group else np.full(count, default)

        column = 0 if sign.text == "+" else 3
        with np.errstate(all="ignore"):
            rates = self._exposure * listed("@pre_smearing_efficiencies", points, 1)
            rates *= self._table(flux, "nuflux", "flux")[column + transition.initial]
            rates *= self._table(cross, "cross")[column + transition.final]
            efficiencies = listed("@post_smearing_efficiencies", bins, 1)
            seen = efficiencies[:, None] * self._table(energy, "energy")
            fixed = seen @ listed("@pre_smearing_background", points, 0)
            fixed += listed("@post_smearing_background", bins, 0)
            response = seen * rates
        if not np.isfinite(response.sum() + fixed.sum()):
            raise group.place.error(f"the events of {group.name} overflow; check its flux")
        if any(x.text.lower().startswith(UNOSCILLATED) for x in (first, last)):
            return Channel(None, 0 * response, fixed + response.sum(axis=1))
        return Channel(transition, response, fixed)

    def _table(self, name: Token, *kinds: str) -> Array:
        group = self._experiment.named(name.text, name.place, *kinds)
        if name.text not in self._tables:
            makers = {"cross": sources.cross_section, "energy": self._smearing}
            self._tables[name.text] = makers.get(group.kind, sources.flux)(group, self.energies)
        return self._tables[name.text]

    def _smearing(self, group: Group, energies: Array) -> Array:
        """By bin and sampling point."""
        if "@energy" in group:
            return _listed_matrix(group, len(self.edges) - 1, len(energies))
        sigmas = _resolution(group, energies)
        if group.whole("@type", 1, 2) == 2:  # The filter has done a part of the smearing.
            variances = sigmas**2 - np.square(self._experiment.number("$filter_value", 0.0))
            if (variances <= 0).any():
                cause = (
                    f"$filter_value exceeds this resolution at {energies[variances <= 0][0]:g} GeV"
                )
                raise group.error("@sigma_e", cause)
            sigmas = np.sqrt(variances)
        if not (sigmas > 0).all():
            raise group.error("@sigma_e", "@sigma_e must give a positive resolution")
        distances = (self.edges[:, None] - energies) / (np.sqrt(2) * sigmas)
        with cpu, precision("float64"):
            return np.diff(erf(constant(distances, ["edge", "point"])).data, axis=0) / 2


def _flavour(token: Token) -> int:
    flavour = FLAVOURS.get(token.text.lower().removeprefix(UNOSCILLATED))
    if flavour is None:
        raise token.place.error(f"a flavour is e, m or t, perhaps after NOSC_, and not {token}")
    return flavour


def _resolution(group: Group, energies: Array) -> Array:
    function = "#standard"
    if "@sigma_function" in group:
        (function,) = group.items("@sigma_function", Name, "#standard or #inverse_beta", 1)
    if function == "#inverse_beta":
        visible = np.maximum(1000 * energies - 0.8, 1)  # in MeV
        return np.asarray(group.numbers("@sigma_e")[0] * np.sqrt(visible) / 1000)
    if function != "#standard":
        raise group.error("@sigma_function", "@sigma_function must be #standard or #inverse_beta")
    a, b, c = group.numbers("@sigma_e", 3)
    return np.asarray(a * energies + b * np.sqrt(energies) + c)


def _listed_matrix(group: Group, bins: int, points: int) -> Array:
    rows = group.items("@energy", np.ndarray, "lists of numbers, {first, last, ...} : {...}")
    if len(rows) != bins:
        raise group.error("@energy", f"@energy has {len(rows)} rows, but there are {bins} bins")
    matrix = np.zeros((bins, points))
    for k, row in enumerate(rows):
        if len(row) < 3 or row[0] % 1 or row[1] - row[0] != len(row) - 3:
            cause = "must be {first, last, ...}, with a value for each point from first to last"
            raise group.error("@energy", f"row {k + 1} of @energy {cause}")
        if row[0] < 0 or row[1] >= points:
            cause = f"reaches beyond the sampling points 0 to {points - 1}"
            raise group.error("@energy", f"row {k + 1} of @energy {cause}")
        matrix[k, int(row[0]) : int(row[1]) + 1] = row[2:]
    return matrix

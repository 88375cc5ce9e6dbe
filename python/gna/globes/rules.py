"""A rule's prediction, with the nuisance parameters of its chi-square function."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gna.base.spelling import advice
from gna.globes.channels import Channel, Channels, Transition
from gna.globes.definitions import Experiment, Group, Term, centres
from gna.graph.axes import Array, Axis
from gna.graph.output import Output
from gna.graph.sources import Parameter, constant
from gna.ops.algebra import contract, take
from gna.ops.calculus import interpolate
from gna.ops.selection import stack

MEV_PER_GEV = 1000.0
ENERGY, TRUE_ENERGY = "energy", "true energy"
ERROR_DIMENSIONS = {0: "chiSpectrumTilt", 2: "chiNoSysSpectrum", 4: "chiTotalRatesTilt"}
ERROR_DIMENSIONS |= {7: "chiSpectrumOnly", 8: "chiNoSysTotalRates", 9: "chiSpectrumCalib"}
FUNCTIONS = (*ERROR_DIMENSIONS.values(), "chiMultiExp", "chiZero")
PARTS = {"signal": "sig", "background": "bg"}  # with the ending of their lists of errors

Errors = tuple[str, ...]  # the names of the nuisance parameters of a channel


class Rule(NamedTuple):
    """Over the bins of its energy window. The statistic compares its "bins", "total" or "none"."""

    parts: dict[str, Output]
    compared: str


class Rules:
    """probabilities: gives those of some transitions, along "term" and "true energy"."""

    def __init__(
        self,
        experiment: Experiment,
        channels: Channels,
        probabilities: Callable[[Sequence[Transition]], Output],
        name: str,
        systematics: bool,
    ) -> None:
        self._experiment, self._channels, self._probabilities = experiment, channels, probabilities
        self._name, self._state = name, "on" if systematics else "off"
        self.nuisances: dict[str, Parameter] = {}

    def wire(self, rules: dict[str, Group]) -> dict[str, Rule]:
        """All rules' channels are one array, so that a fit has few and large steps."""
        functions = {name: self._function(rule) for name, rule in rules.items()}
        windows = {name: self._window(rule) for name, rule in rules.items()}
        bins = slice(min(x.start for x in windows.values()), max(x.stop for x in windows.values()))
        if "chiSpectrumCalib" in functions.values():
            bins = slice(0, len(self._channels.edges) - 1)
        listed = []
        for name, part in itertools.product(rules, PARTS):
            terms = self._terms(rules[name], part)
            shared = functions[name] == "chiMultiExp"
            errors = self._factors(rules[name], part, len(terms)) if shared else [()] * len(terms)
            listed.append(list(zip(terms, errors, strict=True)))
        spectra, rows = self._spectra(listed, bins), itertools.count()

        wired = {}
        for name, rule in rules.items():
            function, window = functions[name], windows[name]
            parts = {}
            for part in PARTS:
                spectrum = spectra.sel(part=next(rows))
                if function == "chiSpectrumCalib":
                    parts[part] = self._calibrated(rule, part, spectrum, window)
                    continue
                if window != bins:
                    spectrum = spectrum[window.start - bins.start : window.stop - bins.start]
                tilts = function.endswith("Tilt")
                parts[part] = spectrum * self._tilted(rule, part, window) if tilts else spectrum
            if function == "chiSpectrumOnly":
                parts["signal"] *= 1 + self._nuisance(f"{rule.name[1:]}.signal_norm", None)
            compared = "total" if "TotalRates" in function else "bins"
            wired[name] = Rule(parts, "none" if function == "chiZero" else compared)
        return wired

    def _function(self, rule: Group) -> str:
        if (key := "@backgroundcenter") in rule and list(rule.pair(key)) != [1, 0]:
            raise rule.error(key, f"cannot read a {key} other than 1 : 0")
        key, numbered = f"@sys_{self._state}_function", f"@errordim_sys_{self._state}"
        if key not in rule and numbered in rule:
            if (number := rule.number(numbered)) not in ERROR_DIMENSIONS:
                raise rule.error(numbered, f"{numbered} must be one of {list(ERROR_DIMENSIONS)}")
            return ERROR_DIMENSIONS[int(number)]
        if (function := rule.text(key)) not in FUNCTIONS:
            cause = f'"{function}" is not built into GLoBES, so the file does not say what it is'
            raise rule.error(key, f"{cause}. {advice(function, FUNCTIONS)}")
        return function

    def _window(self, rule: Group) -> slice:
        key, middles = "@energy_window", centres(self._channels.edges)
        low, high = sorted(rule.pair(key)) if key in rule else (0, np.inf)
        high = min(high, self._experiment.number("$emax"))
        inside = np.flatnonzero((low < middles) & (middles < high))
        if not inside.size:
            raise rule.error(key, f"no bin has its centre between {low:g} and {high:g} GeV")
        return slice(inside[0], inside[-1] + 1)

    def _axis(self, bins: slice) -> Axis:
        edges = MEV_PER_GEV * self._channels.edges[bins.start : bins.stop + 1]
        return Axis(ENERGY, edges=edges, label="Reconstructed energy", unit="MeV")

    def _terms(self, rule: Group, part: str) -> list[Channel]:
        if (key := f"@{part}") not in rule and part == "background":
            return []
        terms = []
        for coefficient, name in rule.items(key, Term, "terms like 0.5@#one : 1@#two"):
            if coefficient < 0:
                raise rule.error(key, f"the coefficient of {name} must not be negative")
            group = self._experiment.named(name, rule.settings[key].place, "channel")
            transition, response, fixed = self._channels.of(group)
            terms.append(Channel(transition, coefficient * response, coefficient * fixed))
        return terms

    def _spectra(self, parts: list[list[tuple[Channel, Errors]]], bins: slice) -> Output:
        """Along "part": the sum of its channels, each times 1 + the sum of its nuisances."""
        responses: dict[tuple[int, Errors, Transition], Array] = {}
        fixed: dict[tuple[int, Errors], Array] = {}
        for k, terms in enumerate(parts):
            for term, errors in terms:
                if term.fixed[bins].any():
                    fixed[k, errors] = fixed.get((k, errors), 0) + term.fixed[bins]
                if term.transition and term.response[bins].any():
                    key = k, errors, term.transition
                    responses[key] = responses.get(key, 0) + term.response[bins]
        axis, names = self._axis(bins), list(self.nuisances)
        nuisances = [stack(list(self.nuisances.values()), "error")] if names else []

        def summed(events: Output, keys: list[Any]) -> Output:
            owners = constant(np.eye(len(parts))[[key[0] for key in keys]], ["term", "part"])
            counts = [[key[1].count(name) for name in names] for key in keys]
            factors = [
                1 + contract(constant(counts, ["term", "error"]), x, over="error")
                for x in nuisances
            ]
            return contract(owners, *factors, events, over="term")

        sums = []
        if responses:
            matrices = constant(np.array([*responses.values()]), ["term", axis, TRUE_ENERGY])
            probabilities = self._probabilities([key[2] for key in responses])
            sums.append(summed(contract(matrices, probabilities, over=TRUE_ENERGY), [*responses]))
        if fixed:
            sums.append(summed(constant(np.array([*fixed.values()]), ["term", axis]), [*fixed]))
        if not sums:
            raise self._experiment.place.error("no rule has any events; check the energies' units")
        return sum(sums[1:], sums[0])

    def _nuisance(self, name: str, sigma: float | None) -> Parameter:
        if name not in self.nuisances:
            constraint: dict[str, Any] = {"fixed": True} if sigma == 0 else {"sigma": sigma}
            self.nuisances[name] = Parameter(f"{self._name}.{name}", 0.0, **constraint)
        return self.nuisances[name]

    def _factors(self, rule: Group, part: str, count: int) -> list[Errors]:
        """The names of each term's nuisance parameters."""
        key = f"@sys_{self._state}_multiex_errors_{PARTS[part]}"
        form = f"{count} lists of names, one for each term of @{part}, as in {{#one, #two}} : {{}}"
        names = []
        for listed in rule.items(key, tuple | np.ndarray, form, count) if count else []:
            if len(listed) and not isinstance(listed, tuple):
                raise rule.error(key, f"{key} must be {form}")
            for name in listed:
                error = self._experiment.named(name, rule.settings[key].place, "sys")
                self._nuisance(name[1:], error.number("@error"))
            names.append(tuple(sorted(name[1:] for name in listed)))
        return names

    def _errors(self, rule: Group, part: str) -> Array:
        """Of the normalisation, and of the tilt or the energy scale."""
        if (key := f"@sys_{self._state}_errors") in rule:
            return np.asarray(rule.numbers(key, 4).reshape(2, 2)[list(PARTS).index(part)])
        return rule.pair(f"@{part}error") if f"@{part}" in rule else np.zeros(2)

    def _tilted(self, rule: Group, part: str, window: slice) -> Output:
        low, high = self._experiment.number("$emin"), self._experiment.number("$emax")
        norm, tilt = self._errors(rule, part)
        if part == "background":  # GLoBES constrains this slope for each GeV, and not the other.
            tilt *= high - low
        stem = f"{rule.name[1:]}.{part}"
        lever = (centres(self._channels.edges)[window] - (low + high) / 2) / (high - low)
        level = 1 + self._nuisance(f"{stem}_norm", norm)
        return level + self._nuisance(f"{stem}_tilt", tilt) * constant(lever, self._axis(window))

    def _calibrated(self, rule: Group, part: str, spectrum: Output, window: slice) -> Output:
        """(1 + x) S((1 + x) E), with an empty bin beyond each end. Bins count as equally wide."""
        stem, count = f"{rule.name[1:]}.{part}", len(self._channels.edges) - 1
        norm, scale = self._errors(rule, part)
        level, shift = self._nuisance(f"{stem}_norm", norm), self._nuisance(f"{stem}_scale", scale)
        low, high = self._experiment.number("$emin"), self._experiment.number("$emax")
        places = np.arange(-1, count + 1) + 0.5 + count * low / (high - low)  # in widths of a bin
        padded = take(spectrum, ENERGY, constant(np.r_[-1, :count, -1], "knot"))
        moved = (1 + shift) * constant(places[1:-1][window], self._axis(window))
        shifted = interpolate(moved, constant(places, "knot"), padded, "knot", outside="zero")
        return (1 + level) * (1 + shift) * shifted

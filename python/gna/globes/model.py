"""From an AEDL file to its model."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gna.base.errors import WiringError
from gna.base.paths import PathLike, as_path
from gna.fitting.model import Model
from gna.fitting.oscillation_parameters import WORLD, OscillationParameters
from gna.fitting.parameters import Parameters
from gna.fitting.terms import total
from gna.globes.channels import Channels, Transition
from gna.globes.definitions import Experiment
from gna.globes.parser import parse
from gna.globes.rules import MEV_PER_GEV, TRUE_ENERGY, Rules
from gna.globes.sources import profile
from gna.graph.axes import Array, as_numbers
from gna.graph.output import Output, apply
from gna.graph.sources import Parameter, constant, variable
from gna.ops.algebra import take
from gna.ops.correlations import pulls
from gna.ops.oscillation import oscillation
from gna.ops.propagation.layers import ELECTRON_FRACTION, Layers
from gna.ops.propagation.probability import channel_ports
from gna.ops.statistics import poisson

METRES_PER_KM = 1000.0


def load_globes(
    path: PathLike,
    parameters: Mapping[str, Parameter] | None = None,
    *,
    systematics: bool = True,
    variables: Mapping[str, Any] | None = None,
    name: str | None = None,
) -> Model:
    """The model of an experiment that a file describes in AEDL, the language of GLoBES.

    Its prediction and data are dicts by rule, over the bins of each rule's energy window, in MeV.
    The data are the prediction at the parameters' present values. The systematics are pulls.

    parameters: the `OscillationParameters`, by default new ones.
    systematics: with False, each rule takes its @sys_off_function.
    variables: numbers that the file leaves to the program, and lists under names like "%x".
    name: the group of the model's own parameters, by default the file's name.
    """
    file = as_path(path)
    mixing = OscillationParameters() if parameters is None else parameters
    if not isinstance(mixing, Mapping) or not all(key in mixing for key in WORLD):
        raise WiringError(f"Expected gna.OscillationParameters, but got {parameters!r}.")
    name = re.sub(r"[^\w-]", "_", file.stem) if name is None else name
    experiment = parse(file, _checked_variables(variables or {}))
    if not (defined := experiment.of_kind("rule")):
        raise experiment.place.error("the file has no rule. Is it the main file of the experiment?")

    lengths, densities = profile(experiment)
    channels = Channels(experiment, lengths.sum())
    density = Parameter(f"{name}.density", 1.0, fixed=True, label="factor on the matter density")
    standard = {key: mixing[key] for key in WORLD}
    matter = lengths, densities, density
    probabilities = _Probabilities(experiment, channels.energies, standard, *matter)
    rules = Rules(experiment, channels, probabilities, name, systematics)

    prediction, data, components, terms = {}, {}, {}, []
    for key, (parts, compared) in rules.wire(defined).items():
        expected = (parts["signal"] + parts["background"]).named(
            f"{name}.{key[1:]}", label="Events"
        )
        if (expected.data < 0).any():
            raise defined[key].place.error(f"{key} has a negative number of events in a bin")
        seen = variable(expected.data, expected.axis("energy"), f"{expected.name} data")
        prediction[key[1:]], data[key[1:]], components[key[1:]] = expected, seen, parts
        if compared != "none":
            terms.append(
                poisson(expected, seen)
                if compared == "bins"
                else poisson(expected.sum(), seen.sum())
            )
    nuisances = list(rules.nuisances.values())
    if constrained := [p for p in nuisances if p.sigma is not None]:
        terms.append(pulls(constrained))
    own = Parameters(list(standard.values()), density, nuisances)
    statistic = total(terms or [constant(0.0)])
    return Model(prediction, data, statistic, own, name=name, components=components)


def _checked_variables(given: Mapping[str, Any]) -> dict[str, Any]:
    checked = {}
    for name, value in given.items():
        numbers = np.array(as_numbers(value, f'The variable "{name}"'), np.float64)
        if numbers.ndim != str(name).startswith("%") or not np.isfinite(numbers).all():
            raise WiringError(f'The variable "{name}" must be a finite number, or with a % a list.')
        checked[name] = numbers if numbers.ndim else float(numbers)
    return checked


class _Probabilities:
    """At the sampling points."""

    def __init__(
        self,
        experiment: Experiment,
        energies: Array,
        mixing: dict[str, Any],
        lengths: Array,
        densities: Array,
        factor: Parameter,
    ) -> None:
        self._energy = constant(MEV_PER_GEV * energies, TRUE_ENERGY, "true energy")
        self._mixing = mixing
        self._matter: dict[str, Any] = {"baseline": METRES_PER_KM * float(lengths[0])}
        self._matter["density"] = factor * float(densities[0])
        if len(lengths) > 1:
            layers = Layers(METRES_PER_KM * lengths, factor * constant(densities, "layer"))
            self._matter = {"baseline": layers}
        filtered = experiment.whole("$filter_state", 0, 1, 1)
        self._filter = filtered * MEV_PER_GEV * experiment.number("$filter_value", 0.0)
        if self._filter and len(lengths) > 1:
            raise experiment.error("$filter_value", "the filter works only in a single layer")

    def __call__(self, transitions: Sequence[Transition]) -> Output:
        signs = sorted({x.lepton_number for x in transitions})
        ports = {"energy": self._energy, **self._matter, **self._mixing}
        ports["lepton_number"] = constant(signs, "sign")
        if self._filter:
            ports |= {"electron_fraction": ELECTRON_FRACTION, "filter": self._filter / self._energy}
            ports |= channel_ports(None, None, self._energy)
            chosen = apply("AveragedOscillation", *ports.values(), ports=list(ports))
        else:
            chosen = oscillation(**ports)
        positions = [(signs.index(x.lepton_number), x.initial, x.final) for x in transitions]
        for axis, column in zip(("sign", "initial", "final"), np.transpose(positions), strict=True):
            chosen = take(chosen, axis, constant(column, "term"))
        return chosen

"""The prediction for every detector, period and energy bin, and its comparison with the data."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

import gna
from gna import Output
from gna.application import Array, PathLike, advice, cached_property
from gna.models.dayabay import backgrounds, detector, fourth, interactions, standard
from gna.models.dayabay.dataset import Dataset
from gna.models.dayabay.folder import Folder
from gna.models.dayabay.parameters import (
    GROUPS,
    ORDERINGS,
    Parameters,
    check_fixed,
    read_parameters,
)

STATISTICS = ("profiled", "cnp", "pearson", "neyman", "poisson")
COVARIANCES = ("follows", "frozen")


class Model(gna.Model):
    """Daya Bay as a graph. Spectra are events, with axes (pair, energy)."""

    prediction: Output
    signal: Output
    background: Output
    unoscillated: Output  # The signal if every antineutrino survived.
    neutrino_energy: Output  # The mean over each bin's unoscillated signal, in MeV.
    data: Output  # A variable: set its value to fit other counts.
    ordering: str
    groups: dict[str, list[gna.Parameter]]  # The constrained parameters.
    pulls: tuple[str, ...]  # The groups that a fit varies; the others are in the covariance.
    _nominal: Mapping[str, Array]
    _covariance: Output | None
    _choices: tuple[str, str]  # The statistic and the covariance.
    _chosen_ordering: str | None
    _marginal_names: list[str]
    _held_values: Mapping[str, Array]
    _left_out: Mapping[str, float]

    @cached_property
    def covariance(self) -> Output | None:
        """The systematic covariance, computed at the nominal point on first use and then held."""
        if self._covariance is not None:
            with self.parameters.temporarily(self._nominal):
                self._covariance.node.freeze()
        return self._covariance

    @property
    def statistic(self) -> Output:
        _ = self.covariance
        return super().statistic

    def standardized(self, oscillation: gna.OscillationParameters | None = None) -> gna.Model:
        """The same on `gna.OscillationParameters`: these, or new ones at the present values.

        The solar parameters leave the covariance. Their constraints become outside values, which
        give way in a sum with an experiment that measures them.
        """
        forms = [self.parameters[name] for name in standard.FORMS]
        held = {x.name: x.value for x in forms if x.fixed} | {**self._left_out, **self.fixed}
        if oscillation is None:
            oscillation = standard.parameters_like(self, held, self._chosen_ordering)
        model = self._with_solar_pulled().replace({x.name: oscillation.form(x.name) for x in forms})
        constrained = [x for x in forms if x.sigma is not None and x.name not in held]
        with gna.precision("float64"):
            terms = [oscillation.outside(x.name, x.central, x.sigma) for x in constrained]
            total = sum(terms, model.statistic)
        starts = self.starts and standard.in_each_ordering(self.starts, oscillation)
        return self._like(model, total, model.free, starts)

    def _with_solar_pulled(self) -> gna.Model:
        p, marginal = self.parameters, self._marginal_names
        solar = [p[name] for name in GROUPS["solar"] if name in marginal]
        if not solar:
            return self
        with gna.precision("float64"), p.temporarily(self._nominal):
            others = {name: p[name] for name in marginal if name not in GROUPS["solar"]}
            systematic = _covariance(self.prediction, others, self._held_values)
            if systematic is not None:
                systematic.node.freeze()
            total = _compare(self.prediction, self.data, *self._choices, systematic)
            total = total + gna.pulls([x for x in self.free if x.sigma is not None] + solar)
        return self._like(self, total, self.free + solar, self.starts)

    def _like(self, model: gna.Model, total: Output, free: Any, starts: Any) -> gna.Model:
        given = {"free": free, "fix": model.fixed, "starts": starts, "certain": self._left_out}
        parts = model.prediction, model.data, total, model.parameters
        return gna.Model(*parts, name=self.name, **given)


def build(
    data: PathLike | None = None,
    *,
    ordering: str | None = None,
    statistic: str = "profiled",
    pulls: str | Iterable[str] = (),
    covariance: str = "follows",
    asimov: bool = False,
    sterile: bool = False,
    fix: Mapping[str, float] | None = None,
) -> Model:
    """Wire the model on the present device and precision.

    data: the folder of one format of the data release; by default the installed package.
    ordering: "normal" or "inverted"; by default that of the data, which is normal.
    statistic: "profiled", the Poisson likelihood with the covariance as a shift of the prediction;
        the collaboration's "cnp"; "pearson"; "neyman"; or "poisson", which pulls every group.
    pulls: the groups of nuisance parameters to fit, or "all". The others enter the covariance.
    covariance: whether the statistical variance "follows" the prediction or is "frozen" at the
        nominal one. Neyman's is the data in either case.
    asimov: fit the nominal prediction in place of the observed counts.
    sterile: add a fourth neutrino, with the free `sin2_2theta14` and `dm2_41`. The nominal point
        has no mixing.
    fix: values for parameters or elements, like {"power[R1]": 1.01}, which are then neither
        fitted nor in the covariance. They do not move the nominal point.

    >>> build().prediction.shape
    (21, 26)
    """
    if ordering is not None:
        _check_choice("ordering", ordering, ORDERINGS)
    _check_choice("statistic", statistic, STATISTICS)
    _check_choice("covariance", covariance, COVARIANCES)
    pulled = _pulled_groups(pulls, statistic, covariance)

    # Cross sections of 1e-43 cm^2 meet 1e30 protons here, far outside the range of float32.
    with gna.precision("float64"):
        folder = Folder(data)
        tables = Dataset(folder)
        p = gna.Parameters(read_parameters(folder, tables, ordering, sterile).values())
        energy, rate = interactions.unoscillated_rate(tables, p)
        response = detector.response(tables, p)
        background = backgrounds.background(tables, p)

    def detected(*weights: Output) -> Output:
        deposited = interactions.deposited_spectrum(*weights, rate)
        return detector.reconstruct(deposited, response, tables, p)

    signal = detected(interactions.survival(energy, p)).named("signal")
    prediction = (signal + background).named("prediction")
    unoscillated = detected().named("unoscillated signal")
    mean_energy = (detected(energy) / unoscillated).named("mean neutrino energy")

    check_fixed(fix or {}, p)
    held = p.resolve(fix or {})
    nominal = {name: np.array(parameter.value) for name, parameter in p.items()}
    constrained = [name for name in p if p[name].sigma is not None]
    groups = {group: [p[n] for n in names if n in constrained] for group, names in GROUPS.items()}
    marginal = [x.name for group in GROUPS if group not in pulled for x in groups[group]]
    free = [name for name in p if not p[name].fixed and name not in marginal]

    with gna.precision("float64"):
        observed = gna.rebin(tables.observed, over="energy", edges=tables.final_edges)
        counts = _snapshot(gna.variable, prediction if asimov else observed, "data")
        systematic = _covariance(prediction, {name: p[name] for name in marginal}, held)
        total = _compare(prediction, counts, statistic, covariance, systematic)
        if penalized := [p[name] for name in free if name in constrained]:
            total = total + gna.pulls(penalized)

    p.assign(fix or {})
    fixed: dict[str, float] = {}
    certain: dict[str, float] = {}
    for name, values in held.items():
        pairs = zip(p[name].element_names, values.ravel().tolist(), strict=True)
        (fixed if name in free else certain).update((k, x) for k, x in pairs if not np.isnan(x))
    total.named("statistic")
    starts = fourth.starts() if sterile else None
    model = Model(
        prediction,
        counts,
        total,
        p,
        free=free,
        fix=fixed,
        starts=starts,
        name="Daya Bay",
        certain=certain,
    )
    model.signal, model.background = signal, background
    model.unoscillated, model.neutrino_energy = unoscillated, mean_energy
    model.ordering = "normal" if nominal["dm2_32"] > 0 else "inverted"
    model.groups, model.pulls = groups, pulled
    model._nominal, model._covariance = nominal, systematic
    model._choices, model._chosen_ordering = (statistic, covariance), ordering
    model._marginal_names, model._held_values, model._left_out = marginal, held, certain
    return model


def _compare(
    prediction: Output, counts: Output, statistic: str, covariance: str, systematic: Output | None
) -> Output:
    if statistic == "poisson":
        return gna.poisson(prediction, counts)
    variance: str | Output = statistic
    if covariance == "frozen" and statistic != "neyman":
        variance = _snapshot(gna.constant, prediction, "nominal prediction")
    return gna.chi2(prediction, counts, variance=variance, covariance=systematic)


def _covariance(
    prediction: Output, parameters: Parameters, held: Mapping[str, Array]
) -> Output | None:
    """J C J^T, without the columns of J that belong to fixed elements."""
    varied, masked = [], {}
    for name, parameter in parameters.items():
        loose = np.isnan(held.get(name, np.nan))
        if loose.any():
            varied.append(parameter)
        if loose.any() and not loose.all():
            axes = [parameter.axis(axis) for axis in parameter.axes]
            central = gna.constant(np.where(loose, 0.0, parameter.central), axes)
            masked[parameter] = central + gna.constant(loose.astype(float), axes) * parameter
    if not varied:
        return None
    if masked:
        prediction = gna.substitute(prediction, masked)
    return gna.covariance(prediction, varied).named("systematic covariance")


def _snapshot(source: Callable[..., Any], output: Output, name: str) -> Any:
    values = output.data.astype(np.float64)
    return source(values, [output.axis(axis) for axis in output.axes], name)


def _pulled_groups(pulls: str | Iterable[str], statistic: str, covariance: str) -> tuple[str, ...]:
    given = pulls.split(",") if isinstance(pulls, str) else pulls
    names = [name.strip() for name in given if name.strip()]
    for name in names:
        _check_choice("group", name, (*GROUPS, "all"))
    everything = "all" in names or (statistic == "poisson" and not names)
    pulled = tuple(group for group in GROUPS if everything or group in names)
    if statistic == "poisson" and len(pulled) < len(GROUPS):
        raise gna.Error("the Poisson statistic has no covariance to hold other groups: pull all")
    if statistic == "poisson" and covariance == "frozen":
        raise gna.Error("the Poisson statistic has no covariance to freeze")
    return pulled


def _check_choice(kind: str, value: str, known: tuple[str, ...]) -> None:
    if value not in known:
        raise gna.Error(f'unknown {kind} "{value}". {advice(str(value), known)}')

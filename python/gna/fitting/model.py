"""The object that stands for an experiment, and joint fits of several."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, cast

from numpy.typing import ArrayLike

from gna.base.errors import WiringError
from gna.base.paths import PathLike
from gna.fitting import toys as _toys
from gna.fitting.asimov import asimov
from gna.fitting.auxiliary import auxiliary_size
from gna.fitting.definition import Definition
from gna.fitting.fit import Settings
from gna.fitting.joining import joint_terms, measured_by
from gna.fitting.oscillation_parameters import is_standard
from gna.fitting.parameters import Parameters, parameters_behind
from gna.fitting.reports.comparison import Components, Options, compare, components_of
from gna.fitting.result import FitResult
from gna.fitting.sharing import common_parameters, joint_starts, require_one_form
from gna.fitting.tabulated import without_tables
from gna.fitting.terms import in_role_of, total
from gna.graph.output import Output
from gna.graph.sources import Parameter, as_output
from gna.ops.constraints import KINDS, pulled
from gna.ops.correlations import pulls
from gna.ops.data_terms import replaced_in
from gna.ops.random import ToyNumbers


class Model(Definition):
    """An experiment: what it predicts, what it saw, and how the two are compared.

    prediction, data: an output each, or a dict of them with an entry for each sample.
    statistic: all that a fit minimises, with the pull terms.
    parameters: become a `Parameters`.
    free: those to fit, as parameters or names. By default all that are not fixed.
    fix: values at which fits hold parameters, or elements like "power[far]".
    starts: for a statistic with several minima, as for `gna.fit`. Every fit uses them, a toy's too.
    certain: elements that the statistic's covariance leaves out, although their parameter is in
        it. Toys do not draw them.
    components: the parts of the prediction that `plot` stacks by default.

    `a + b` is the joint model.

    >>> import gna
    >>> rate = gna.Parameter("rate", 1.0, sigma=1.0)
    >>> def counting(name, seen):
    ...     data = gna.variable(seen)
    ...     chi2 = gna.chi2(rate, data, variance=1.0) + gna.pulls(rate)
    ...     return Model(rate, data, chi2, [rate], name=name)
    >>> round((counting("near", 2.0) + counting("far", 6.0)).fit().values["rate"], 6)
    3.0
    """

    @property
    def degrees_of_freedom(self) -> int:
        """The bins and the constraints, less the values that a fit varies. 0 if it is unbinned."""
        return degrees_of_freedom(self)

    def fit(
        self,
        *,
        start: Settings | None = None,
        fix: Settings | None = None,
        progress: Callable[[int, int, int, float], None] | None = None,
    ) -> FitResult:
        """`gna.fit` of the statistic in the free parameters."""
        return self._fit(self.statistic, start, fix, progress)

    def plot(
        self,
        path: PathLike | FitResult | None = None,
        result: FitResult | None = None,
        *,
        ax: Any = None,
        samples: str | Iterable[str] | None = None,
        components: Components = None,
        panel: str | None = "auto",
        band: bool = True,
        per_width: bool = True,
        x: Output | None = None,
        logx: bool = False,
        logy: bool = False,
    ) -> Any:
        """Draw each sample's data and prediction, at a fit's result if there is one.

        It returns matplotlib's Axes, in an array if there are several. The result may come first.

        samples: the names of those to draw, by default all.
        components: parts of the prediction to stack, as a dict of outputs or as one output with a
            further axis. For several samples, a dict of those by sample.
        panel: what goes under each: the "ratio", the "pull", the "residual", or None. With "auto",
            counts get the ratio and other data their pulls.
        band: shade the error of the prediction that follows from the fit.
        per_width: divide by the widths of the bins, if they differ.
        x: where the data lie, as an output along their axis, if that has no edges.
        """
        if isinstance(path, FitResult) and result is None:
            path, result = None, path
        if result is not None and not (isinstance(result, FitResult) and not result._batch):
            raise WiringError(f"Expected the result of a single fit, but got {result!r}.")
        options = Options(samples, components, panel, band, per_width, x, logx, logy)
        with self.parameters.temporarily(None if result is None else result.values):
            return compare(self, result, cast("PathLike | None", path), ax, options)

    def asimov(self, *, nuisances: str = "centres") -> Asimov:
        """The model with its prediction as data, and each constraint centred on the present values.

        nuisances: with "none", the pulls and auxiliary measurements stay as they are.
        """
        changes, copy = asimov(without_tables(self), nuisances), object.__new__(Asimov)
        vars(copy).update(vars(self), fixed=dict(self.fixed), **changes)
        return copy

    def toys(
        self,
        toys: ToyNumbers,
        *,
        seed: int | Output,
        point: int | Output = 0,
        data: str | None = None,
        nuisances: str = "centres",
        sigma: _toys.PerSample = None,
        covariance: _toys.PerSample = None,
        device: str | None = None,
    ) -> _toys.Toys:
        """Pseudo-experiments at the parameters' present values, which `.fit()` fits as a batch.

        toys, seed, point: as for `gna.poisson_toys`.
        data: "poisson", "gaussian", or the "mean" itself. By default they are what the statistic
            takes them for: Gaussian where `gna.chi2` is given a variance, and else counts.
            Gaussian data take a `sigma`, by default the root of that variance or of the mean, or
            a whole `covariance`; for several samples, a dict of them.
        nuisances: with "centres", the centres of the pulls are drawn around the parameters, and
            the mean is drawn from the statistic's covariance. With "parameters", all constrained
            parameters are drawn around their centres and go through the model. Either throws the
            auxiliary measurements too, and "none" only the data.
        device: "cpu" or "cuda", for throwing and fitting; by default where the model is.
        """
        options = {"data": data, "nuisances": nuisances, "sigma": sigma, "covariance": covariance}
        return _toys.throw(
            without_tables(self), toys, {"seed": seed, "point": point}, device, **options
        )

    def without_tables(self) -> Model:
        """The model as its toys have it: without any `gna.tabulated_term`, of which it warns."""
        return without_tables(self)

    def replace(self, replacements: Mapping[str, Output]) -> Model:
        """A copy in which parameters give way to those of another model, or to formulas of them.

        A parameter that goes takes its pull term along, and one that comes brings its own.
        """
        new = {self.parameters[name]: output for name, output in replacements.items()}
        new = {old: output for old, output in new.items() if old != output}
        terms = self._binned_terms
        for old, output in new.items():
            as_output(output, f'replacement of "{old.name}"')
            self._require_fitted(old, "replaced")
            if set(output.axes) != set(old.axes):
                raise WiringError(
                    f'"{old.name}" has the axes {old.axes}, but its replacement {output.axes}.'
                )
        for term in list(terms):
            if gone := pulled(term, new):
                if term.node.kind not in KINDS or len(pulled(term, self.parameters.values())) > 1:
                    raise WiringError(
                        f'"{gone[0].name}" cannot be replaced: its pull is not a term of its own.'
                    )
                terms.remove(term)
        staying = [p for p in self.parameters.values() if p not in new]
        coming = [p for p in parameters_behind(new.values()) if p not in staying]
        if returning := [p.name for p in coming if p in new]:
            raise WiringError(f'"{returning[0]}" is replaced, so no replacement can use it.')

        def rewired(given: Any) -> Any:
            if isinstance(given, Mapping):
                return {name: rewired(output) for name, output in given.items()}
            return given if given is None else replaced_in(given, new)

        events = {name: sample.rewired(rewired) for name, sample in self._events.items()}
        terms = [in_role_of(term, rewired(term)) for term in terms]
        terms = [sample.term for sample in events.values()] + terms
        if constrained := [p for p in coming if p.sigma is not None and not p.fixed]:
            terms.append(pulls(constrained))
        gone = [p for p, output in new.items() if not _stands_for(output, p)]
        model = Model(
            rewired(self.prediction),
            rewired(self.data),
            total(terms),
            Parameters(staying, coming),
            free=[p for p in self._fitted() if p not in new] + [p for p in coming if not p.fixed],
            fix={k: v for k, v in self.fixed.items() if self._owner(k) not in gone},
            starts=self._starts
            and [
                {k: v for k, v in start.items() if self._owner(k) not in gone}
                for start in self.starts
                if not any(_excludes(new.get(self._owner(k)), v) for k, v in start.items())
            ],
            name=self.name,
            certain=self._certain,
            components=rewired(self.components),
        )
        model._events, model.taken_from_data = events, self.taken_from_data
        return model

    def _require_fitted(self, p: Parameter, action: str) -> None:
        """An uncertainty in a covariance matrix can neither be taken out nor be shared."""
        if p.sigma is not None and not p.fixed and p not in self.free:
            raise WiringError(
                f'"{p.name}" cannot be {action}: {self.name} does not fit it, so its uncertainty'
                " may be in a covariance. Fit it there with a pull term, or fix it."
            )

    def standardized(self) -> Model:
        """The model on `gna.OscillationParameters`, which `+` asks for if the other model has them.

        A subclass whose own parameters are other forms of those overrides it.
        """
        return self

    def __add__(self, other: Model) -> Model:
        if not isinstance(other, Model):
            return NotImplemented
        first, second = self, other
        if not set(first.parameters.values()) & set(second.parameters.values()):
            if any(map(is_standard, other.parameters.values())):
                first = first.standardized()
            if any(map(is_standard, self.parameters.values())):
                second = second.standardized()
        common = common_parameters(first, second)
        measured = measured_by(first) | measured_by(second)
        first, second = (
            x.replace(common) if any(x.parameters[k] != p for k, p in common.items()) else x
            for x in (first, second)
        )
        require_one_form(first, second)
        return first._joined(second, measured)

    def _joined(self, other: Model, measured: set[str]) -> Model:
        names = [name for name in self.parameters if name in other.parameters]
        if clashes := [n for n in names if self.parameters[n] != other.parameters[n]]:
            raise WiringError(
                f"{self.name} and {other.name} have different parameters named"
                f' {", ".join(clashes)}. Share each, as in a + b.replace({{"{clashes[0]}":'
                f' a.parameters["{clashes[0]}"]}}), or replace it by one with another name.'
            )
        shared = [self.parameters[name] for name in names]
        for p in shared:
            self._require_fitted(p, "shared")
            other._require_fitted(p, "shared")
        for name in self.fixed.keys() & other.fixed.keys():
            if self.fixed[name] != other.fixed[name]:
                raise WiringError(f'The two models fix "{name}" at different values.')
        data = _merged(self._data, other._data)
        if len(set(data.values())) < len(data):
            raise WiringError("The two models have the same data, which would count twice.")
        parameters = Parameters(self.parameters, other.parameters)
        joint = Model(
            _merged(self._prediction, other._prediction),
            data,
            total(joint_terms(self, other, list(parameters.values()), measured)),
            parameters,
            free=self._fitted() + other._fitted(),
            fix=self.fixed | other.fixed,
            starts=joint_starts(self, other),
            name=f"{self.name} + {other.name}",
            certain=self._certain | other._certain,
        )
        owners = [(model, name) for model in (self, other) for name in model._data]
        renamed = dict(zip(data, owners, strict=True))
        joint._events = {
            k: x._events[name] for k, (x, name) in renamed.items() if name in x._events
        }
        joint.taken_from_data = self.taken_from_data + other.taken_from_data
        joint.components = {k: components_of(x, name) for k, (x, name) in renamed.items()}
        return joint

    def __repr__(self) -> str:
        sizes = [f"{_bins(self)} bins"] * (len(self._data) > len(self._events))
        for sample in self._events.values():
            count = sample.data.size if sample.weights is None else sample.weights.data.sum()
            sizes.append(f"{count:.10g} events")
        sizes.append(f"{_varied_count(self)} values to fit")
        return f"<{type(self).__name__} {self.name!r}: {', '.join(sizes)}>"


class Asimov(Model):
    """A model whose data are its own prediction. Made by `Model.asimov`.

    model: the one that it was made from, with which it shares its parameters.
    truth, centres: by name, the parameters' values behind the data, and those of the pulled ones.
    """

    model: Model
    truth: dict[str, Output]
    centres: dict[str, Output]


def as_model(model: Model, fix: Mapping[Any, ArrayLike] | None = None) -> Model:
    """Or a copy of it, whose fits hold the values in `fix` too."""
    if not isinstance(model, Model):
        raise WiringError(f"Expected a gna.Model, but got {type(model).__name__}.")
    return model._holding(fix)


def _bins(model: Model) -> int:
    return sum(output.size for name, output in model._data.items() if name not in model._events)


def _varied_count(model: Model) -> int:
    """The number of elements that a fit varies."""
    loose = {name for p in model.free if not p.fixed for name in p.element_names}
    return len(loose - model._held_elements.keys())


def measured_count(model: Model) -> int:
    """The numbers that the statistic compares, beside its pulls."""
    return _bins(model) + auxiliary_size(model) - model.taken_from_data


def degrees_of_freedom(model: Model) -> int:
    """A constraint is one more measurement, so a constrained parameter costs none."""
    pulls = sum(p.size for p in pulled(model.statistic, model._fitted()))
    return 0 if model._events else measured_count(model) + pulls - _varied_count(model)


def _stands_for(output: Output, p: Parameter) -> bool:
    """Whether it is the same oscillation parameter, to which starts and held values pass."""
    is_same = isinstance(output, Parameter) and output.name == p.name and not output.fixed
    return is_same and is_standard(p) and is_standard(cast(Parameter, output))


def _excludes(output: Output | None, start: Any) -> bool:
    """Whether a start lies in the ordering or the octant that a new parameter leaves out."""
    if not (isinstance(output, Parameter) and is_standard(output)) or output.periodic:
        return False
    return not output.bounds[0] <= start <= output.bounds[1]


def _merged(first: dict[str, Output], second: dict[str, Output]) -> dict[str, Output]:
    merged = dict(first)
    for name, output in second.items():
        keys = (name, *(f"{name} {k}" for k in range(2, len(merged) + 2)))
        merged[next(key for key in keys if key not in merged)] = output
    return merged

"""What a model consists of, and which of its parameters a fit varies."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from gna.base.errors import WiringError, warn
from gna.fitting.events.sample import Events
from gna.fitting.fit import Settings, fit
from gna.fitting.fitter import Fitter
from gna.fitting.oscillation_parameters import orderings_and_octants
from gna.fitting.parameters import Parameters, as_values, element_values, locate, resolve
from gna.fitting.result import FitResult
from gna.fitting.starts import Elements, Starts, around_the_circles, listed_starts, start_rows
from gna.fitting.terms import require_each_constraint_once, terms_of, total
from gna.graph.complex_arrays import require_real
from gna.graph.output import Output
from gna.graph.rewrites import moved
from gna.graph.sources import Parameter, as_output, as_parameters, constant
from gna.graph.traversal import reach
from gna.ops.constraints import in_covariances, pulled
from gna.ops.densities import require_accuracy

Defined = TypeVar("Defined", bound="Definition")


class Definition:
    """The part of a `Model` that toys and fitters read. `Model` describes the arguments."""

    components: Mapping[str, Any] | Output | None = None
    # How many numbers the statistic takes from the data themselves, such as a normalisation to
    # their total. Each costs a degree of freedom.
    taken_from_data = 0
    # Whether each start leads into a valley of its own, which moves smoothly while any parameter is
    # held. Fits then skip their checks for saddles, and profiles follow those valleys.
    follows_valleys = False
    _events: Mapping[str, Events] = {}  # the unbinned samples

    def __init__(
        self,
        prediction: Output | Mapping[str, Output],
        data: Output | Mapping[str, Output],
        statistic: Output,
        parameters: Parameter | Iterable[Parameter] | Parameters,
        *,
        free: Iterable[Parameter | str] | None = None,
        fix: Mapping[str, ArrayLike] | None = None,
        starts: Starts | None = None,
        name: str = "model",
        certain: Iterable[str] = (),
        components: Mapping[str, Any] | Output | None = None,
    ) -> None:
        for role, given in (("prediction", prediction), ("data", data)):
            for output in _samples(given, name).values():
                require_real(as_output(output, role)._raw, f"A model's {role}")
        require_real(as_output(statistic, "statistic")._raw, "A model's statistic")
        self.name = name
        self.prediction: Any = prediction
        self.data: Any = data
        self._statistic = statistic
        self.parameters = Parameters(parameters)
        if free is None:
            free = [p for p in self.parameters.values() if not p.fixed]
            self._require_pulls(free, "list those to fit as `free` if it is in a covariance")
        self.free = free
        self.fixed = self._held(fix or {})
        self.starts = starts
        self._certain = set(certain)
        self.components = components
        require_each_constraint_once(statistic, list(self.parameters.values()))
        if not self._varies(self._prediction) and self._varies(self._data):
            warn("The data follow the free parameters, and the prediction does not. It goes first.")

    @property
    def free(self) -> list[Parameter]:
        """The parameters to fit. It follows later changes of their `fixed`."""
        held = {name.partition("[")[0] for name in self.fixed} | self.fixed.keys() | self._named
        return [p for p in self._fitted() if not p.fixed or p.name in held]

    @free.setter
    def free(self, free: Iterable[Parameter | str]) -> None:
        self._listed = self._chosen(free)
        self._named = {p.name for p in self._listed if p.fixed}  # asked for although fixed
        listed = set(self._listed)
        others = [p for p in self.parameters.values() if p not in listed]
        self._resting = [p for p in others if p.fixed]
        self._marginal = [p for p in others if not p.fixed and p.sigma is not None]

    def _fitted(self) -> list[Parameter]:
        """Those that were to be fitted at first, and those that have been released since."""
        if fixed := [p for p in self._marginal if p.fixed]:
            for p in in_covariances(self._statistic, fixed):
                raise WiringError(
                    f'"{p.name}" was fixed after its uncertainty went into a covariance, which'
                    " still has it. Fix it before the covariance is wired."
                )
        if released := [p for p in self._resting if not p.fixed]:
            self._require_pulls(released, "fix it again")
        return self._listed + released

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "free" in state:  # as some pickles of version 1 have it
            self.free = vars(self).pop("free")

    @property
    def starts(self) -> Any:
        """A list of dicts, or None. They leave out what is fixed now.

        Unless they were given, they are the orderings and octants of `gna.OscillationParameters`.
        """
        if self._starts is None and any(sides := orderings_and_octants(self.free)):
            circles = around_the_circles([p for p in self.free if not p.fixed]) or [{}]
            return listed_starts([a | b for a in sides for b in circles])
        if not self._starts or len(free := self.free) == len(self._listed + self._resting):
            return self._starts
        names = {p.name for p in free}
        return [
            {key: x for key, x in start.items() if self._owner(key).name in names}
            for start in self._starts
        ]

    @starts.setter
    def starts(self, starts: Starts | None) -> None:
        listed = listed_starts(starts)
        start_rows(Elements(self._fitted()), listed)  # which checks them
        self._starts = listed

    @property
    def _prediction(self) -> dict[str, Output]:
        return _samples(self.prediction, self.name)

    @property
    def _data(self) -> dict[str, Output]:
        return _samples(self.data, self.name)

    def _paired(self) -> dict[str, tuple[Output, Output]]:
        """The prediction and the data of each sample that is binned."""
        if self._prediction.keys() != self._data.keys():
            raise WiringError("Each sample needs a prediction and data under the same name.")
        binned = [name for name in self._data if name not in self._events]
        return {name: (self._prediction[name], self._data[name]) for name in binned}

    @property
    def _binned_terms(self) -> list[Output]:
        """All but those of unbinned samples."""
        unbinned = {sample.term for sample in self._events.values()}
        return [term for term in terms_of(self.statistic) if term not in unbinned]

    @property
    def _binned_statistic(self) -> Output:
        return total(self._binned_terms or [constant(0.0)]) if self._events else self.statistic

    @property
    def _held_elements(self) -> dict[str, float]:
        """Those of `fixed`, and those that are fixed in an array of which the rest is not."""
        held: dict[str, float] = {}
        for p in self.parameters.values():
            if p._partly_fixed is not None:
                held |= element_values(p, np.where(p._partly_fixed, p.data, np.nan))
        return held | self.fixed

    def _holding(self: Defined, fix: Mapping[Any, ArrayLike] | None) -> Defined:
        """A copy whose fits hold these values too."""
        if fix is None:
            return self
        named = {getattr(key, "name", key): value for key, value in as_values(fix).items()}
        copy = object.__new__(type(self))
        vars(copy).update(vars(self), fixed=self.fixed | self._held(named))
        return copy

    def _require_normalised(self, values: Mapping[str, Any]) -> None:
        """A fit may have narrowed a density under the spacing of its numerical integral."""
        for error in (error for sample in self._events.values() for error in sample.errors):
            with self.parameters.temporarily(values):
                require_accuracy(error, "at the best fit")

    def _varies(self, samples: Mapping[str, Output]) -> bool:
        behind = reach(output._raw.node for output in samples.values())
        return any(p._parameter.id in behind for p in self.free)

    def _require_pulls(self, varied: list[Any], otherwise: str) -> None:
        penalized = set(pulled(self._statistic, varied))
        if loose := [p.name for p in varied if p.sigma is not None and p not in penalized]:
            raise WiringError(
                f'"{loose[0]}" has a sigma, but the statistic has no pull term for it. Add'
                f" gna.pulls(parameters), or {otherwise}."
            )

    def _chosen(self, free: Iterable[Parameter | str]) -> list[Parameter]:
        listed: Any = [free] if isinstance(free, str | Output) else free
        chosen = as_parameters(self.parameters[p] if isinstance(p, str) else p for p in listed)
        for p in chosen:
            if self.parameters.get(p.name) is not p:
                raise WiringError(f'"{p.name}" is in `free`, but not among the parameters.')
        return list(dict.fromkeys(chosen))

    def _held(self, fix: Mapping[str, ArrayLike]) -> dict[str, float]:
        held: dict[str, float] = {}
        fitted = set(self._fitted())
        for name, values in resolve(fix, self.parameters).items():
            if self.parameters[name] not in fitted:
                raise WiringError(f'"{name}" is not fitted, so set its value instead of fixing it.')
            held |= element_values(self.parameters[name], values)
        return held

    @property
    def statistic(self) -> Output:
        return self._statistic

    def _fit(
        self, statistic: Output, start: Settings | None, fix: Settings | None, progress: Any
    ) -> FitResult:
        held = {**self.fixed, **as_values(fix or {})}
        result = fit(
            statistic,
            self._fitted(),
            start=start,
            starts=self.starts,
            fix=held,
            checked=not self.follows_valleys,
            progress=progress,
        )
        if statistic is self.statistic or statistic.axes:  # The second are its toys.
            result._model = self
        if self._events and not result.axes:
            self._require_normalised(result.values)
        return result

    def _fitter(self, device: str | None = None) -> Fitter:
        fitter = Fitter(
            moved(self.statistic, self.free, device), self.free, self.fixed, self.starts
        )
        fitter.checked = not self.follows_valleys
        return fitter

    def _owner(self, element: str) -> Parameter:
        return self.parameters[locate(element, self.parameters)[0]]


def _samples(given: Output | Mapping[str, Output], name: str) -> dict[str, Output]:
    return dict(given) if isinstance(given, Mapping) else {name: given}

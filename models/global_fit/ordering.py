"""Which mass ordering the data prefer, and how significantly."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

import gna
from gna import Output
from gna.application import Array, Progress, progress_bar, require_number
from gna.models.global_fit.model import SPLITTINGS, starts


def ordering_of(result: gna.FitResult) -> str:
    return "normal" if result.values["dm2_31"] > 0 else "inverted"


def has_both_orderings(model: gna.Model) -> bool:
    splitting = model.parameters.get("dm2_31")
    if splitting is None or splitting.fixed or splitting.name in model.fixed:
        return False
    return bool(splitting.bounds[0] < 0 < splitting.bounds[1])


def fit_ordering(
    model: gna.Model, ordering: str, near: gna.FitResult | None = None
) -> gna.FitResult:
    """The best fit in the "normal" or the "inverted" ordering.

    near: a fit in either one, from which the other parameters start.
    """
    _require_both_orderings(model)
    if ordering not in SPLITTINGS:
        raise gna.Error(f'the ordering is "normal" or "inverted", not {ordering!r}')
    return _fit(model, model.statistic, ordering, near.values if near else {})


def _fit(
    model: gna.Model, statistic: Output, ordering: str, near: Mapping[str, Any], **options: Any
) -> gna.FitResult:
    """A search stays in its ordering, since chi-square rises by thousands towards the other."""
    first, *others = starts(model, [ordering])
    free = [p for p in model.free if not p.fixed]
    loose = {p.name for p in free}
    start = {name: x for name, x in {**near, **first}.items() if name in loose}
    others = [{name: x for name, x in each.items() if name in loose} for each in others]
    return gna.fit(
        statistic, free, start=start, starts=others, fix=model.fixed, checked=False, **options
    )


@dataclass(frozen=True)
class OrderingTest:
    """Made by `ordering_test`. Each difference is the inverted ordering's chi2 less the normal's.

    observed: that of the data.
    toys: by true ordering, those of the toys whose fits converged.
    failed: how many did not.
    """

    observed: float
    toys: Mapping[str, Array]
    failed: int

    @property
    def disfavoured(self) -> str:
        return "inverted" if self.observed >= 0 else "normal"

    def p_value(self, ordering: str) -> tuple[float, float]:
        """The share of its toys that disfavour it as much as the data do, and the error of that."""
        sign, found = (1 if ordering == "inverted" else -1), self.toys[ordering]
        p = float(np.mean(sign * found >= sign * self.observed))
        return p, math.sqrt(p * (1 - p) / found.size)

    @property
    def sigma(self) -> float:
        """The one-sided significance against the disfavoured ordering.

        If no toy reaches the data, it is the lower limit at 95% CL.
        """
        p, count = self.p_value(self.disfavoured)[0], self.toys[self.disfavoured].size
        limit = 1 - 0.05 ** (1 / count)
        return -NormalDist().inv_cdf(limit if p == 0 else 1 - limit if p == 1 else p)


def ordering_test(
    model: gna.Model, toys: int, *, seed: int, device: str | None = None, progress: Progress = True
) -> OrderingTest:
    """Throw half of the toys at the best fit of each ordering, and fit each toy in both.

    Wilks' theorem does not hold for a choice between two orderings, and so only toys give its
    significance. ORCA's table cannot be thrown, and is left out of the data's fits too.

    device: "cpu" or "cuda", for the toys; by default where the model is.
    """
    require_number("the number of toys", toys, 2, 10**7, whole=True)
    _require_both_orderings(model)
    model = model.without_tables()
    best = {ordering: fit_ordering(model, ordering) for ordering in SPLITTINGS}
    if failed := [x for x, result in best.items() if not result.converged]:
        raise gna.EvaluationError(f"The fit of the data in the {failed[0]} ordering has failed.")
    differences, done = {}, 0
    with progress_bar(progress, "toys", "fits") as show:
        for point, truth in enumerate(SPLITTINGS):
            count = (toys + point) // 2
            with model.parameters.temporarily(best[truth].values):
                thrown = model.toys(count, seed=seed, point=point, device=device)
            minima = {}
            for x in SPLITTINGS:
                report = lambda now, *_, before=done: show(before + now, 2 * toys)  # noqa: E731
                fits = _fit(model, thrown.statistic, x, best[truth].values, progress=report)
                minima[x], done = np.where(fits.converged, fits.statistic, np.nan), done + count
            difference = minima["inverted"] - minima["normal"]
            differences[truth] = difference[np.isfinite(difference)]
    if not all(x.size for x in differences.values()):
        raise gna.EvaluationError("None of the toys' fits in one ordering has converged.")
    observed = best["inverted"].statistic - best["normal"].statistic
    return OrderingTest(observed, differences, toys - sum(x.size for x in differences.values()))


def _require_both_orderings(model: gna.Model) -> None:
    if not has_both_orderings(model):
        raise gna.Error(
            f"{model.name} does not fit dm2_31 in both orderings, so it cannot compare them"
        )

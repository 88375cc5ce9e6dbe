"""Whether a model fits its data: the minimum, against those of toys at the best fit."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any

from gna.base.errors import EvaluationError, WiringError
from gna.base.paths import PathLike
from gna.base.progress import Progress
from gna.fitting.fitter import STATUSES
from gna.fitting.model import Model, as_model
from gna.fitting.tabulated import without_tables
from gna.inference.toy_studies import plots
from gna.inference.toy_studies.fit_each_toy import (
    FitEachToy,
    ToyResult,
    described,
    rows_of,
    toy_settings,
)
from gna.inference.toy_studies.summary import even_blocks
from gna.runs.campaign import Campaign
from gna.runs.header import Rows, Shard, ShardLike
from gna.runs.stored_run import StoredRun

# Minima that differ by less are equal. It is well above the minimiser's tolerance.
TIE = 1e-4


def goodness_of_fit(
    model: Model,
    toys: int,
    *,
    seed: int,
    data: str | None = None,
    nuisances: str | None = None,
    out: PathLike | None = None,
    client: Any = None,
    shard: ShardLike = None,
    device: str | None = None,
    progress: Progress = True,
) -> GoodnessOfFit:
    """How often toys at the best fit, fitted in turn, end no lower than the data did.

    The options are those of `fit_toys`.

    >>> import gna
    >>> rate = gna.Parameter("rate", 100.0)
    >>> mean, seen = rate * gna.constant([1, 1], "run"), gna.variable([385.0, 415.0], "run")
    >>> model = gna.Model(mean, seen, gna.poisson(mean, seen), [rate])
    >>> round(goodness_of_fit(model, 4000, seed=1).p, 1)
    0.3
    """
    model = without_tables(as_model(model))
    settings, notes = toy_settings(model, seed, data, nuisances), described(model)
    if model._events:
        raise WiringError(
            "The minimum of an unbinned likelihood says nothing about the goodness of its fit. Fill"
            " a histogram for that test."
        )
    where: dict[str, Any] = {"out": out, "client": client, "shard": shard, "device": device}
    with Campaign("goodness", model, settings, count=toys, notes=notes, **where) as campaign:
        best = campaign.remember(lambda: _best_fit(model))
        job = FitEachToy(model, settings, best["values"], toys, errors=False)
        result = GoodnessOfFit(notes, float(best["statistic"]), seed, toys, campaign.shard)
        result._read(rows_of(campaign, job, progress))
    result._time(campaign)
    return result


def _best_fit(model: Model) -> dict[str, Any]:
    fitter = model._fitter()
    fits = fitter.run(fitter.start, fitter.fixed)
    if not fits.converged[0]:
        raise EvaluationError(f"The fit of the data did not converge: {STATUSES[fits.status[0]]}.")
    return {"values": fits.values[0], "statistic": fits.statistic[0]}


def restore(run: StoredRun) -> GoodnessOfFit:
    header = run.header
    observed, seed = float(header.arrays["statistic"]), header.settings["seed"]
    result = GoodnessOfFit(header.notes, observed, seed, header.count, header.shard)
    result._read(run.rows())
    result._warn_if_incomplete(run)
    return result


class GoodnessOfFit(ToyResult):
    """The result of `goodness_of_fit`.

    statistic: the minimum on the data.
    p, error: the share of converged toys whose minimum is at least that, and its binomial error.

    count, failed, failures, fits_per_second and setup_seconds are as in `ToyFits`.
    """

    def __init__(
        self, notes: Mapping[str, Any], statistic: float, seed: int, asked: int, shard: Shard
    ) -> None:
        super().__init__(notes, seed, asked, shard)
        self.statistic = statistic

    def _read(self, stream: Iterable[Rows]) -> None:
        above = 0
        for rows in even_blocks(stream):
            above += int((self._tally.add(rows)["statistic"] >= self.statistic - TIE).sum())
        converged = (self.count - self.failed) or math.nan
        self.p = above / converged
        self.error = math.sqrt(self.p * (1 - self.p) / converged)

    def _verdict(self) -> str:
        if self.p == 0:
            # No toy in N is expected 5% of the time at this p.
            return f"p < {1 - 0.05 ** (1 / (self.count - self.failed)):.2g} at 95% CL"
        return f"p = {self.p:.3g} +/- {self.error:.2g}"

    def plot(self, path: PathLike | None = None, *, ax: Any = None) -> Any:
        """Draw the toys' minima, with that of the data."""
        observed = self.statistic, self._verdict().replace("+/-", "±")
        return plots.goodness(
            path, ax, self._title(), self._tally.statistic, self._freedom, observed
        )

    def _content(self) -> dict[str, Any]:
        own = {"statistic": self.statistic, "degrees_of_freedom": self._freedom}
        return super()._content() | own | {"p": self.p, "error": self.error}

    def __repr__(self) -> str:
        found = f"chi2 = {self.statistic:.3f} for {self._freedom} degrees of freedom"
        return "\n".join([*self._heading(), "", f"{found}: {self._verdict()}", *self._speed()])

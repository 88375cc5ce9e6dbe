"""What `fit_toys` and `goodness_of_fit` share: fitting each toy of one point once."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gna.base.errors import WiringError, warn
from gna.base.progress import Progress, progress_bar
from gna.fitting.model import Model, as_model, degrees_of_freedom
from gna.graph.axes import Array
from gna.inference.toy_studies.summary import Outcomes
from gna.inference.toy_studies.throw_and_fit import ToyFitter
from gna.runs.campaign import Campaign
from gna.runs.header import Rows, Shard
from gna.runs.jobs import Numbers, Work
from gna.runs.stored_run import StoredRun


@dataclass(frozen=True)
class FitEachToy:
    """Each fit starts from the truth.

    settings: the seed, and the options of `Model.toys`. count: the toys that it is meant for.
    """

    model: Model
    settings: dict[str, Any]
    truth: Array
    count: int
    errors: bool

    @property
    def dtype(self) -> np.dtype[Any]:
        each = self.truth.shape
        columns: list[Any] = [("status", "u1"), ("evaluations", "<u4"), ("statistic", "<f8")]
        columns += [("values", "<f8", each), ("at_bound", "u1", each)]
        columns += [("errors", "<f8", each)] * self.errors
        columns += [("truth", "<f8", each)] * (self.settings["nuisances"] == "parameters")
        return np.dtype(columns)

    def prepare(self, device: str | None) -> tuple[Work, int]:
        fitter = ToyFitter(self.model, device=device, **self.settings)
        fitter.campaign = self.count
        names = self.dtype.names or ()

        def work(points: Numbers, toys: Numbers) -> dict[str, Any]:
            fitter.throw(toys, points, self.truth)
            fits = fitter.run(self.truth, fitter.fixed, errors=self.errors)
            return {name: getattr(fitter if name == "truth" else fits, name) for name in names}

        # Enough fits to compile what the first chunk needs, so that this counts as setting up.
        size = min(self.count, fitter.chunk)
        fitter.throw(np.arange(size), 0, self.truth)
        fitter.run(self.truth, fitter.fixed, np.arange(size // 16 + 1), errors=self.errors)
        return work, fitter.chunk


def toy_settings(
    model: Model, seed: int, data: str | None, nuisances: str | None
) -> dict[str, Any]:
    if as_model(model).statistic.axes:
        raise WiringError(
            f"The statistic must be one number, but has the axes {model.statistic.axes}."
        )
    return {"seed": seed, "data": data, "nuisances": "centres" if nuisances is None else nuisances}


def described(model: Model) -> dict[str, Any]:
    return {"model": str(model.name), "degrees_of_freedom": degrees_of_freedom(model)}


def rows_of(campaign: Campaign, job: FitEachToy, progress: Progress) -> Iterator[Rows]:
    done, total = 0, len(campaign.shard.share(0, range(job.count)))
    with progress_bar(progress, "toys", "fits") as show:
        show(done, total)
        for rows in campaign.run(job, [(0, range(job.count))]):
            show(done := done + len(rows), total)
            yield rows


class ToyResult:
    def __init__(self, notes: Mapping[str, Any], seed: int, asked: int, shard: Shard) -> None:
        self.seed, self._shard = int(seed), shard
        self._name, self._freedom = str(notes["model"]), int(notes["degrees_of_freedom"])
        self._expected = len(shard.share(0, range(asked)))
        self._tally = Outcomes()
        self.fits_per_second: float | None = None
        self.setup_seconds = 0.0
        self.device: str | None = None
        self._computed = 0

    @property
    def count(self) -> int:
        return self._tally.count

    @property
    def failed(self) -> int:
        return self._tally.failed

    @property
    def failures(self) -> dict[int, str]:
        return self._tally.failures

    def _time(self, campaign: Campaign) -> None:
        self._computed, self.device = campaign.computed, campaign.device
        self.setup_seconds = campaign.setup_seconds
        if campaign.computed:
            self.fits_per_second = campaign.computed / campaign.seconds

    def _warn_if_incomplete(self, run: StoredRun) -> None:
        if self.count < self._expected:
            holders = f"{run.paths[0]} has" if len(run.paths) == 1 else "these files have"
            warn(f"{holders} only {self.count} of the {self._expected} toys that were asked for")

    def _title(self) -> str:
        return f"{self._name}: {self.count} toys" + f", {self.failed} failed" * bool(self.failed)

    def _heading(self) -> list[str]:
        count = f"{self.count}" + f" of {self._expected}" * (self.count < self._expected)
        shard = f", {self._shard}" * (self._shard.of > 1)
        return [f"{self._name}: {count} toys with seed {self.seed}{shard}", self._tally.describe()]

    def _speed(self) -> list[str]:
        if self.fits_per_second is None:
            return []
        stored = self.count - self._computed
        return [
            "",
            f"{self.fits_per_second:,.{0 if self.fits_per_second >= 100 else 2}f} fits a second on"
            f" {self.device}, after {self.setup_seconds:.1f} s to set up"
            + f"; {stored} toys were in the file"
            * bool(stored),
        ]

    def _content(self) -> dict[str, Any]:
        return {
            "count": self.count,
            "missing": self._expected - self.count,
            "failed": self.failed,
            "failures": [{"toy": toy, "status": why} for toy, why in self.failures.items()],
            "seed": self.seed,
            "computed": self._computed,
            "fits_per_second": self.fits_per_second or 0.0,
            "setup_seconds": self.setup_seconds,
            "device": self.device,
        }

    def _failure(self) -> str | None:
        return "the fit of every toy failed" if 0 < self.count == self.failed else None

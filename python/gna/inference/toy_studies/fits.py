"""Fitting many toys of a model, and what the fits say about its errors."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gna.base.errors import Error
from gna.base.paths import PathLike
from gna.base.progress import Progress
from gna.base.text import TextTable, amount, printable
from gna.fitting.fitter import STATUSES
from gna.fitting.model import Model
from gna.fitting.result import ROWS_PRINTED, ByParameter
from gna.fitting.tabulated import without_tables
from gna.graph.axes import Array, plain
from gna.inference.toy_studies import plots
from gna.inference.toy_studies.fit_each_toy import (
    FitEachToy,
    ToyResult,
    described,
    rows_of,
    toy_settings,
)
from gna.inference.toy_studies.summary import Histograms, Moments, digest
from gna.runs.campaign import Campaign
from gna.runs.header import Rows, Shard, ShardLike, row_type
from gna.runs.stored_run import StoredRun

KEPT_BYTES = 10**9


def fit_toys(
    model: Model,
    count: int,
    *,
    seed: int,
    data: str | None = None,
    nuisances: str | None = None,
    out: PathLike | None = None,
    client: Any = None,
    shard: ShardLike = None,
    device: str | None = None,
    progress: Progress = True,
) -> ToyFits:
    """Throw toys at the parameters' present values, and fit each.

    data, nuisances: as for `Model.toys`, whose toys these are.
    out: an HDF5 file that takes the fits as they finish. The same call resumes it.
    client: a `distributed.Client`, or the address of a scheduler, whose workers do the fits.
    shard: "I/N" or (I, N), for every Nth toy from number I on. See `gna.merge`.
    device: "cpu" or "cuda". By default the model's; a worker takes a GPU if it has one.

    >>> import gna
    >>> rate = gna.Parameter("rate", 200.0)
    >>> mean, seen = rate * gna.constant([1, 1], "run"), gna.variable([190.0, 215.0], "run")
    >>> model = gna.Model(mean, seen, gna.poisson(mean, seen), [rate])
    >>> fits = fit_toys(model, 2000, seed=1)
    >>> fits.failed, round(fits.std["rate"]), round(fits.pull_width["rate"], 1)
    (0, 10, 1.0)
    """
    where = {"out": out, "client": client, "shard": shard, "device": device}
    return run(
        model, count, toy_settings(model, seed, data, nuisances), where, progress, KEPT_BYTES
    )


def run(
    model: Model,
    count: int,
    settings: dict[str, Any],
    where: Mapping[str, Any],
    progress: Progress,
    kept_bytes: int,
) -> ToyFits:
    model = without_tables(model)
    fitter = model._fitter()
    notes = described(model) | {
        "names": fitter.names,
        "shapes": {p.name: p.shape for p in model.free},
    }
    with Campaign("toys", model, settings, count=count, notes=notes, **where) as campaign:
        known = ("start", "fixed", "lower", "upper", "periodic")
        arrays = campaign.remember(lambda: {name: getattr(fitter, name) for name in known})
        job = FitEachToy(model, settings, arrays["start"], count, errors=True)
        result = ToyFits(notes, arrays, settings["seed"], count, campaign.shard)
        result._read(rows_of(campaign, job, progress), row_type(job.dtype), kept_bytes)
    result._time(campaign)
    return result


def restore(run: StoredRun) -> ToyFits:
    header = run.header
    result = ToyFits(
        header.notes, header.arrays, header.settings["seed"], header.count, header.shard
    )
    result._read(run.rows(), run.dtype, KEPT_BYTES if run.keep else 0, run.size)
    result._warn_if_incomplete(run)
    return result


class ToyFits(ToyResult):
    """The result of `fit_toys`.

    By parameter, over the fits that converged:
        mean, std: of the fitted values. A periodic one counts as lying next to its truth.
        pull_mean, pull_width: of (fitted - true) / error. NaN where there are no errors.
    For each toy, as long as that takes no more than 1 GB:
        toys, statistic, status, converged; and by parameter values, errors, truth, at_bound.

    count, failed: the toys, and those among them whose fit did not converge.
    failures: the status of each failed fit, by the toy's number, up to 10,000 of them.
    fits_per_second: of the fits that this very run did, with the time to throw and store them.
    setup_seconds: before that, to compile and to reach the first worker.
    """

    def __init__(
        self,
        notes: Mapping[str, Any],
        arrays: Mapping[str, NDArray[Any]],
        seed: int,
        asked: int,
        shard: Shard,
    ) -> None:
        super().__init__(notes, seed, asked, shard)
        self._names: list[str] = list(notes["names"])
        self._shapes = {name: tuple(shape) for name, shape in notes["shapes"].items()}
        self._truth, self._fixed = arrays["start"], arrays["fixed"].astype(bool)
        self._periodic = np.flatnonzero(arrays["periodic"])
        self._lower = arrays["lower"][self._periodic]
        self._period = arrays["upper"][self._periodic] - self._lower
        size = len(self._names)
        self._shifts, self._pulls = Moments(size), Moments(size)
        self._histograms = Histograms(size, -5, 5, 50)
        self._bounded = np.zeros(size, np.int64)

    def _read(
        self, stream: Iterable[Rows], dtype: np.dtype[Any], kept_bytes: int, size: int | None = None
    ) -> None:
        size = self._expected if size is None else size
        self._bytes = size * dtype.itemsize
        self._kept: Rows | None = np.empty(size, dtype) if self._bytes <= kept_bytes else None
        digest(stream, self._add)
        mean = self._truth + self._shifts.mean
        mean[self._periodic] = (mean[self._periodic] - self._lower) % self._period + self._lower
        self._mean = mean
        self.mean, self.std = self._by_name(mean), self._by_name(self._shifts.std)
        self.pull_mean = self._by_name(self._pulls.mean)
        self.pull_width = self._by_name(self._pulls.std)

    def _add(self, rows: Rows) -> None:
        if self._kept is not None:
            self._kept[self.count : self.count + len(rows)] = rows
        good = self._tally.add(rows)
        errors = good["errors"]
        errors = np.where((errors > 0) & np.isfinite(errors), errors, np.nan)
        pulls = self._wrapped(good["values"] - self._truths(good)) / errors
        self._shifts.add(self._wrapped(good["values"] - self._truth))
        self._pulls.add(pulls)
        self._histograms.add(pulls)
        self._bounded += np.count_nonzero(good["at_bound"], axis=0)

    def _truths(self, rows: Rows) -> Array:
        if "truth" in (rows.dtype.names or ()):
            return np.asarray(rows["truth"])
        return np.broadcast_to(self._truth, rows["values"].shape)

    def _wrapped(self, differences: Array) -> Array:
        own = differences[:, self._periodic]
        differences[:, self._periodic] = own - self._period * np.round(own / self._period)
        return differences

    def _by_name(self, elements: NDArray[Any]) -> dict[str, Any]:
        named: dict[str, Any] = ByParameter()
        offset = 0
        for name, shape in self._shapes.items():
            own = elements[..., offset : (offset := offset + math.prod(shape))]
            named[name] = plain(own.reshape(elements.shape[:-1] + shape))
        return named

    @property
    def _rows(self) -> Rows:
        if self._kept is None:
            raise Error(
                f"The fits of {self.count} toys would take {amount(self._bytes)}, so only their"
                ' summary was kept. With out=, h5py reads them from the dataset "toys".'
            )
        return self._kept

    @property
    def toys(self) -> NDArray[np.int64]:
        return self._rows["toy"].astype(np.int64)

    @property
    def statistic(self) -> Array:
        return np.asarray(self._rows["statistic"])

    @property
    def converged(self) -> NDArray[np.bool_]:
        return np.asarray(self._rows["status"] == 0)

    @property
    def status(self) -> NDArray[np.str_]:
        return np.asarray(STATUSES[self._rows["status"]])

    @property
    def values(self) -> dict[str, Any]:
        return self._by_name(self._rows["values"])

    @property
    def errors(self) -> dict[str, Any]:
        return self._by_name(self._rows["errors"])

    @property
    def truth(self) -> dict[str, Any]:
        return self._by_name(self._truths(self._rows))

    @property
    def at_bound(self) -> dict[str, Any]:
        return self._by_name(self._rows["at_bound"].view(bool))

    def plot(self, path: PathLike | None = None, *, ax: Any = None) -> Any:
        """Draw the pulls and the statistic at the minimum."""
        shown = np.flatnonzero(np.isfinite(self._pulls.std))
        pulls = plots.Pulls(
            [self._names[k] for k in shown],
            self._pulls.mean[shown],
            self._pulls.std[shown],
            self._histograms.edges,
            self._histograms.counts[shown],
        )
        return plots.toy_fits(path, ax, self._title(), pulls, self._tally.statistic, self._freedom)

    def _content(self) -> dict[str, Any]:
        named = {name: getattr(self, name) for name in ("mean", "std", "pull_mean", "pull_width")}
        counted = {"truth": self._by_name(self._truth), "at_bound": self._by_name(self._bounded)}
        return super()._content() | named | counted

    def __repr__(self) -> str:
        header = ("name", "true", "mean", "std", "pull mean", "pull width", "at a bound")
        columns = self._truth, self._mean, self._shifts.std, self._pulls.mean, self._pulls.std
        forms = ".6g", ".6g", ".3g", "+.3f", ".3f"
        rows = []
        for k, name in enumerate(self._names[:ROWS_PRINTED]):
            cells = [
                f"{x[k]:{form}}" if np.isfinite(x[k]) else "-"
                for x, form in zip(columns, forms, strict=True)
            ]
            if self._fixed[k]:
                cells[1:] = "fixed", "", "", ""
            rows.append([name, *cells, str(self._bounded[k] or "")])
        more = len(self._names) - ROWS_PRINTED
        table = [TextTable(header, rows, header[1:]).text(), *[f"and {more} more"] * (more > 0)]
        return "\n".join([*self._heading(), "", *table, *self._outliers(), *self._speed()])

    def _outliers(self) -> list[str]:
        """A few fits in another minimum are enough to make a mean and a width mislead."""
        beyond = self._histograms.counts[:, [0, -1]].sum(1)
        wide = np.flatnonzero((beyond > 1e-5 * self.count) & (self._pulls.std > 1.5))
        listed = ", ".join(f"{beyond[k]} in {printable(self._names[k])}" for k in wide[:6])
        return [f"Fits over 5 errors from the truth, perhaps in another minimum: {listed}"] * bool(
            listed
        )

"""Mapping a grid with toys: the fits of the data, the rounds of toys, and their file."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from gna.base.errors import EvaluationError, WiringError, warn
from gna.base.integers import whole_number
from gna.base.progress import Progress, progress_bar
from gna.fitting.model import Model
from gna.graph.axes import as_numbers
from gna.graph.output import Output
from gna.inference.limits.tally import Design, Tally
from gna.inference.limits.toy_map import ToyMap
from gna.inference.profiles.grid import Flags, Grid, GridAxis
from gna.inference.profiles.grid_options import GridLike, grid_pairs, make_grid
from gna.inference.profiles.levels import Level
from gna.inference.profiles.minima import Minima
from gna.inference.profiles.profile_likelihood import ProfileLikelihood
from gna.ops.constraints import pulled
from gna.runs.campaign import Campaign
from gna.runs.jobs import Job
from gna.runs.stored_run import StoredRun

MaskLike = bool | ArrayLike | Output | None
Result = TypeVar("Result", bound=ToyMap)

MAX_TOYS = 10**8
DEFAULT_RISK = 1e-3


@dataclass(frozen=True)
class Request:
    """The arguments of a map. options: those of the method, which must match in a file."""

    model: Model
    grid: GridLike
    levels: list[Level]
    toys: int
    seed: int
    risk: float
    mask: MaskLike
    options: Mapping[str, Any]
    progress: Progress
    widen: Callable[[ProfileLikelihood, Grid], Grid] | None = None  # an automatic grid

    def __post_init__(self) -> None:
        if not (isinstance(self.risk, Real) and 0 <= self.risk <= 0.5):
            raise WiringError(f"The risk must be from 0 to 0.5, not {self.risk!r}.")

    def settings(self) -> dict[str, Any]:
        grid = {
            getattr(name, "name", str(name)): None
            if x is None
            else as_numbers(x, "A grid").tolist()
            for name, x in grid_pairs(self.grid)
        }
        mask = None if self.mask is None else self.given_mask().astype(int).tolist()
        levels = [at.alpha for at in self.levels]
        shared = {"seed": self.seed, "levels": levels, "risk": float(self.risk), "mask": mask}
        return {"grid": grid, **shared, **self.options}

    def given_mask(self) -> Flags:
        given = self.mask.data if isinstance(self.mask, Output) else self.mask
        return np.array(as_numbers(given, "The mask") != 0)


# From the profile on a grid, the method's arrays for a `Design`.
Observe = Callable[[ProfileLikelihood, Grid, Minima], dict[str, Any]]


def design_of(request: Request, kind: type[ToyMap], observe: Observe, device: str | None) -> Design:
    with progress_bar(request.progress, "profile", "fits") as show:
        likelihood = ProfileLikelihood(request.model, device, show)
        grid = make_grid(likelihood, request.grid)
        if request.widen and request.mask is None and grid_pairs(request.grid)[0][1] is None:
            grid = request.widen(likelihood, grid)
        if request.mask is not None and (shape := request.given_mask().shape) not in (
            (),
            grid.shape,
        ):
            raise WiringError(f"The mask must have the grid's shape {grid.shape}, not {shape}.")
        drawn = pulled(request.model.statistic, [likelihood.owners[k] for k in grid.indices])
        if drawn and request.options["nuisances"] == "parameters":
            raise WiringError(f'nuisances="parameters" would draw "{drawn[0].name}" off the grid.')
        minima = likelihood.profile(grid)
        if why := likelihood.why_no_minimum():
            raise EvaluationError(f"There is no map: {why}.")
        if why := likelihood.why_too_coarse(grid, minima):
            warn(f"Regions will be missing: {why}.")
        arrays = {"truths": minima.values, "failed": minima.failed} | observe(
            likelihood, grid, minima
        )
    arrays |= {"best": likelihood.best.values[0, grid.indices], "fits": likelihood.fits}
    arrays["best_failed"] = likelihood.best.failed[0] | arrays.get("best_failed", False)
    design = Design(request.model.name, grid, request.levels, request.toys, request.risk, arrays)
    arrays["mask"] = _first_mask(request, kind._TALLY(design))
    arrays["mask"] = kind._mask(design) & (request.toys > 0)
    return design


def _first_mask(request: Request, tally: Tally) -> Flags:
    grid = tally.grid
    mask = np.ones(grid.size, bool)
    if request.mask is not None:
        mask = np.broadcast_to(request.given_mask(), grid.shape).ravel()
    # Without an asymptotic contour on the grid, nothing says where to look.
    elif grid.continuous == 2 and (near := tally.near_contours()).any():
        mask = near
    return mask


def run_map(
    request: Request,
    kind: type[Result],
    observe: Observe,
    job: Callable[[Design], Job],
    **where: Any,
) -> Result:
    """where: out, client, shard and device."""
    began = time.perf_counter()
    count = whole_number("number of toys", request.toys, 1, MAX_TOYS)
    if "toys" not in request.options:
        _require_enough(count, request.levels)
    if request.mask is not None and not request.given_mask().any():
        raise WiringError("The mask is empty, so no point would get toys.")

    def stored() -> dict[str, Any]:
        here = where["device"] if where["client"] is None else None
        return _stored(design_of(request, kind, observe, here))

    notes = {"name": getattr(request.model, "name", ""), "levels": [x.text for x in request.levels]}
    settings = request.settings()
    with Campaign(
        kind._KIND, request.model, settings, count=count, notes=notes, shard_by="point", **where
    ) as campaign:
        design = _restored(settings, notes, count, campaign.remember(stored))
        if design.arrays["mask"].any():
            _require_enough(count, request.levels)
        tally = kind._TALLY(design)
        _spend(tally, campaign, job(design), request.progress)
    shard = str(campaign.shard) if campaign.shard.of > 1 else None
    return kind(tally, time.perf_counter() - began, shard)


def _require_enough(count: int, levels: list[Level]) -> None:
    for at in levels:
        if count * at.alpha < 1 - 1e-9:
            raise WiringError(f"{at.text} needs {1 / at.alpha:,.0f} toys or more, not {count}.")


def _spend(tally: Tally, campaign: Campaign, job: Job, progress: Progress) -> None:
    # A shard does not see the other points, so it cannot tell where the mask must grow, or where
    # an end lies.
    index, shards = campaign.shard.index, campaign.shard.of
    done = 0
    with progress_bar(progress, "toys", "toys") as show:
        while True:
            points = tally.pending(grow=shards == 1)
            points = points[points % shards == index]
            if shards == 1 and not points.size:
                points = tally.further()
            most = done + int(np.sum(tally.most(points) - tally.toys[points]))
            # Even an empty round is run, so that a shard without points writes its file.
            for rows in campaign.run(job, tally.next_round(points)):
                tally.add(rows)
                show(done := done + len(rows), most)
            if not points.size:
                return show(done, done)


def _stored(design: Design) -> dict[str, Any]:
    """As numbers only. The names are in the settings."""
    arrays = dict(design.arrays)
    for k, axis in enumerate(design.grid.axes):
        arrays[f"axis{k}"] = axis.values
        arrays[f"kind{k}"] = [axis.index, *axis.bounds, axis.periodic, axis.discrete]
        for key, text in (("unit", axis.unit), ("label", axis.label)):
            arrays[f"{key}{k}"] = np.frombuffer(text.encode(errors="replace"), np.uint8)
    return arrays


def _restored(
    settings: Mapping[str, Any], notes: Mapping[str, Any], count: int, arrays: Mapping[str, Any]
) -> Design:
    axes = []
    for k, name in enumerate(settings["grid"]):
        index, lower, upper, periodic, discrete = arrays[f"kind{k}"].tolist()
        kind = (lower, upper), bool(periodic), bool(discrete)
        unit, label = (bytes(arrays.get(f"{key}{k}", b"")).decode() for key in ("unit", "label"))
        axes.append(GridAxis(name, int(index), arrays[f"axis{k}"], *kind, unit, label=label))
    levels = [Level(*pair) for pair in zip(settings["levels"], notes["levels"], strict=True)]
    return Design(notes["name"], Grid(axes), levels, count, settings["risk"], arrays)


def restore_map(run: StoredRun, kind: type[Result]) -> Result:
    header = run.header
    tally = kind._TALLY(_restored(header.settings, header.notes, header.count, header.arrays))
    for rows in run.rows():
        tally.add(rows)
    return kind(tally, None, str(header.shard) if header.shard.of > 1 else None)

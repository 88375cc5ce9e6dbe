"""The contours of each experiment and of all, and the toys of the two orderings."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

import gna
from gna.application import BLUE, GREEN, RED, Array, PathLike, paper_figure
from gna.models.global_fit.model import Model
from gna.models.global_fit.ordering import OrderingTest

# For two parameters at 1 and 2 sigma.
LEVELS = (2.296, 6.180)
COLOURS = {
    **{"dayabay": GREEN, "juno": BLUE, "kamland": GREEN},
    **{"solar": "#E69F00", "minos": "#CC79A7", "orca": "#56B4E9"},
}
# By parameter, the title of its axis and the unit on it.
AXES = {
    "sin2_theta12": (r"$\sin^2\theta_{12}$", 1),
    "sin2_theta13": (r"$\sin^2\theta_{13}$", 1),
    "sin2_theta23": (r"$\sin^2\theta_{23}$", 1),
    "dm2_21": (r"$\Delta m^2_{21}$ [$10^{-5}$ eV$^2$]", 1e-5),
    "dm2_31": (r"$\Delta m^2_{31}$ [$10^{-3}$ eV$^2$]", 1e-3),
}
# Where a profile is close to a parabola, so few points along each axis give it.
POINTS_NEAR_MINIMUM = 7


@dataclass(frozen=True)
class Plane:
    """ranges: by parameter, what is shown in the normal ordering. points: of a scan of all that."""

    ranges: Mapping[str, tuple[float, float]]
    points: tuple[int, int]
    experiments: tuple[str, ...]

    def grid(self, sign: float) -> dict[str, Array]:
        """sign: that of dm2_31."""
        return {
            name: np.sort(np.linspace(low, high, count) * (sign if name == "dm2_31" else 1))
            for (name, (low, high)), count in zip(self.ranges.items(), self.points, strict=True)
        }


PLANES = (
    Plane(
        {"sin2_theta12": (0.22, 0.40), "dm2_21": (3e-5, 13e-5)},
        (13, 21),
        ("solar", "kamland", "juno"),
    ),
    Plane({"sin2_theta13": (0.0195, 0.0245), "dm2_31": (2.3e-3, 2.8e-3)}, (9, 9), ("dayabay",)),
    Plane({"sin2_theta23": (0.25, 0.75), "dm2_31": (1.5e-3, 3.2e-3)}, (21, 18), ("minos", "orca")),
)
# Where an experiment's contour is small and round, it is scanned around its own minimum.
_NARROW = {"juno", "kamland", "dayabay"}


def contours(model: Model, result: gna.FitResult, path: PathLike) -> None:
    """In the ordering of the best fit. Each experiment has outside values for what it lacks."""
    loose = {p.name for p in model.free if not p.fixed} - model.fixed.keys()
    planes = [x for x in PLANES if loose >= x.ranges.keys()]
    if not planes:
        raise gna.Error("there is no figure, since this fit varies no pair of parameters to draw")
    sign = np.sign(result.values.get("dm2_31", 1.0))
    with paper_figure(path, (3.7 * len(planes), 3.9)) as figure:
        for ax, plane in zip(
            figure.subplots(1, len(planes), squeeze=False)[0], planes, strict=True
        ):
            whole = plane.grid(sign)
            with model.parameters.temporarily(result.values):
                for name in (x for x in plane.experiments if x in model.experiments):
                    own = _in_one_valley(model.experiments[name], model.fixed)
                    grid = _around(own, own.fit(), whole) if name in _NARROW else whole
                    _draw(ax, own, grid, COLOURS[name], own.name, filled=False)
                if list(model.experiments) not in ([x] for x in plane.experiments):
                    joint = _in_one_valley(model, model.fixed)
                    _draw(ax, joint, _around(joint, result, whole), RED, "All", filled=True)
            _frame(ax, whole)
        ordering = f", {'normal' if sign > 0 else 'inverted'} ordering" * ("dm2_31" in loose)
        figure.suptitle(f"Regions at 1 and 2 σ{ordering}", size=10)


def _in_one_valley(model: gna.Model, fixed: Mapping[str, float]) -> gna.Model:
    """A copy whose fits keep to the ordering and the octant in which they start."""
    held = {name: x for name, x in fixed.items() if name.split("[")[0] in model.parameters}
    parts = model.prediction, model.data, model.statistic, model.parameters
    copy = gna.Model(*parts, free=model.free, fix=held, starts=[], name=model.name)
    copy.follows_valleys = True
    return copy


def _around(
    model: gna.Model, result: gna.FitResult, whole: Mapping[str, Array]
) -> dict[str, Array]:
    """Three errors to each side, or else the whole range."""
    grid = {}
    for name, values in whole.items():
        centre, reach = result.values[name], 3.3 * result.errors[name]
        low, high = model.parameters[name].bounds
        is_narrow = name != "sin2_theta23" and low < centre - reach and centre + reach < high
        near = centre + reach * np.linspace(-1, 1, POINTS_NEAR_MINIMUM)
        grid[name] = near if is_narrow else values
    return grid


def _draw(
    ax: Any, model: gna.Model, grid: Mapping[str, Array], colour: str, label: str, filled: bool
) -> None:
    """A cubic spline smooths the scan."""
    rise = gna.constant(gna.scan(model, dict(grid)).delta_chi2, list(grid))
    fine = {name: np.linspace(x[0], x[-1], 120) for name, x in grid.items()}
    for name in grid:
        rise = gna.spline(fine[name], grid[name], rise, name, f"fine {name}")
    x, y = (values / AXES[name][1] for name, values in fine.items())
    heights = rise.transpose(*(f"fine {name}" for name in reversed(list(grid)))).data
    if filled:
        ax.contourf(x, y, heights, [-1, *LEVELS], colors=[colour, "#F2C1A0"], zorder=1)
        ax.fill([], [], color=colour, label=label)
    else:
        ax.contour(x, y, heights, LEVELS, colors=colour, linestyles=["-", "--"], linewidths=1)
        ax.plot([], [], color=colour, label=label)


def _frame(ax: Any, whole: Mapping[str, Array]) -> None:
    for axis, (name, values) in zip("xy", whole.items(), strict=True):
        title, unit = AXES[name]
        ax.set(**{f"{axis}label": title, f"{axis}lim": values[[0, -1]] / unit})
    ax.legend(
        loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, columnspacing=1, handlelength=1.2
    )


def toys(test: OrderingTest, path: PathLike) -> None:
    every = np.hstack([*test.toys.values(), test.observed])
    edges = np.histogram_bin_edges(every, min(round(every.size**0.5), 60))
    with paper_figure(path, (5.5, 3.8)) as figure:
        ax = figure.subplots()
        for (name, found), colour in zip(test.toys.items(), (BLUE, RED), strict=True):
            ax.stairs(
                np.histogram(found, edges)[0], edges, color=colour, label=f"True ordering {name}"
            )
        ax.axvline(test.observed, color="k", label="Data")
        ax.set(xlabel=r"$\chi^2$(inverted) $-$ $\chi^2$(normal)", ylabel="Toys")
        ax.set_ylim(0, 1.3 * ax.get_ylim()[1])
        ax.legend()

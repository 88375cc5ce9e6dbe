"""Draws from a posterior, with their summaries."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from gna.base.cached import cached_property
from gna.base.errors import WiringError
from gna.base.paths import PathLike
from gna.base.resources import in_threads
from gna.base.spelling import ByName
from gna.base.text import TextTable, printable
from gna.fitting.fitter import Mask
from gna.fitting.result import ROWS_PRINTED, ByParameter
from gna.graph.axes import Array, is_several, plain
from gna.sampling import export
from gna.sampling.marginals import Marginal, elements_of
from gna.sampling.posterior import Posterior

ONE_SIGMA = math.erf(math.sqrt(0.5))
# The diagnostics of an element take a dozen copies of its draws.
DRAWS_IN_DIAGNOSIS = 10**7


@dataclass(frozen=True)
class Run:
    name: str
    seed: int
    warmup: int
    device: str
    acceptance: float
    refused: int
    evaluations: int
    seconds: float
    doubtful: list[str]


class Samples:
    """The result of `sample`.

    By parameter:
        draws: with the axes (chain, draw) in front of its own.
        mean, std: on the circle for a periodic one.
        r_hat, ess_bulk, ess_tail: the rank-normalised split R-hat, and the effective numbers of
            draws for the centre and for the 5% tails. NaN for an element that never moved.
        probabilities: of each choice, for the discrete ones.

    statistic: at each draw.
    converged: whether every R-hat is at most 1.01, every effective number at least 400, and at most
        one trajectory in 200 diverged.
    acceptance: the trajectories' mean probability of being accepted.
    divergences, refused: trajectories rejected because their energy ran away, and because they met
        a point at which the statistic is not finite or that the graph refuses.
    evaluations, seconds: of the statistic with its gradient, and in all; with the warm-up.
    """

    def __init__(
        self, posterior: Posterior, points: Array, statistic: Array, diverged: Mask, run: Run
    ) -> None:
        fitter = posterior.fitter
        self._run, self._points, self._diverged = run, points, diverged
        self._columns, self._elements = posterior.columns, elements_of(fitter)
        self._axes = {p.name: [p.axis(a) for a in p.axes] for p in fitter.elements.parameters}
        self.statistic, self.divergences = statistic, int(diverged.sum())
        self.acceptance, self.refused, self.device = run.acceptance, run.refused, run.device
        self.evaluations, self.seconds = run.evaluations, run.seconds
        self.mean = self._by_name([m.mean for m in self._marginals])
        self.std = self._by_name([m.std for m in self._marginals])
        self.probabilities = ByParameter(
            {m.name: m.probabilities() for m in self._marginals if m.choices}
        )
        self._checks = self._diagnose()
        self.r_hat, self.ess_bulk, self.ess_tail = map(self._by_name, self._checks.T)
        self.converged = self._failure() is None

    @cached_property
    def _marginals(self) -> list[Marginal]:
        places = {int(k): column for column, k in enumerate(self._columns)}
        return [
            Marginal(
                **vars(element),
                draws=np.broadcast_to(element.start, self.statistic.shape)
                if element.fixed
                else self._points[..., places[k]],
            )
            for k, element in enumerate(self._elements)
        ]

    def _diagnose(self) -> Array:
        from gna.sampling.convergence import Convergence

        check = Convergence(*self.statistic.shape)
        checks = np.full((len(self._elements), 3), np.nan)
        checks[self._columns] = in_threads(
            lambda k: check(self._marginals[k].unrolled()),
            self._columns,
            DRAWS_IN_DIAGNOSIS // self.statistic.size,
        )
        return checks

    def _places(self) -> Iterable[tuple[str, slice, tuple[int, ...]]]:
        end = 0
        for name, axes in self._axes.items():
            shape = tuple(axis.size for axis in axes)
            yield name, slice(end, end := end + math.prod(shape)), shape

    def _by_name(self, row: Any) -> dict[str, Any]:
        return ByParameter(
            {k: plain(np.reshape(row[at], shape)) for k, at, shape in self._places()}
        )

    @cached_property
    def draws(self) -> dict[str, Array]:
        named = ByParameter()
        for name, place, shape in self._places():
            own = self._marginals[place]
            if own and not any(m.fixed for m in own):
                first = int(np.flatnonzero(self._columns == place.start)[0])
                block = self._points[..., first : first + len(own)]
            else:
                block = np.moveaxis(np.array([m.draws for m in own]), 0, -1)
            named[name] = block.reshape(self.statistic.shape + shape)
            named[name].setflags(write=False)
        return named

    def interval(self, name: str, *, cl: float = ONE_SIGMA, shortest: bool = False) -> Any:
        """The credible interval (lower, upper) of a parameter or an element, which holds `cl`.

        It has equal tails, or else is the shortest, which suits a posterior that peaks at a bound.
        Around the end of a period, lower is the greater.
        """
        if not (isinstance(cl, float | np.floating) and 0 < cl < 1):
            raise WiringError(f"`cl` lies between 0 and 1, like 0.9, and is not {cl!r}.")
        marginals, shape = self._chosen(name)
        ends = np.array([m.interval(cl, shortest) for m in marginals]).reshape(*shape, 2)
        return plain(ends[..., 0]), plain(ends[..., 1])

    def _chosen(self, name: Any) -> tuple[list[Marginal], tuple[int, ...]]:
        known = ByName[tuple[list[Marginal], tuple[int, ...]]]()
        known.kind = "sampled parameter"
        known.update({m.name: ([m], ()) for m in self._marginals})
        known.update({k: (self._marginals[at], shape) for k, at, shape in self._places()})
        return known[str(getattr(name, "name", name))]

    def plot(
        self,
        path: PathLike | None = None,
        parameters: Iterable[str] | None = None,
        *,
        ax: Any = None,
    ) -> Any:
        """Draw a corner plot of up to 10 parameters or elements.

        By default they are the first 6 single numbers, or if there are none, elements.
        """
        from gna.sampling.corner import SHOWN, corner

        if parameters is None:
            moving = [m for m in self._marginals if not m.fixed]
            shown = ([m for m in moving if m.name in self._axes] or moving)[:SHOWN]
        else:
            names = parameters if is_several(parameters) else [parameters]
            shown = [m for name in names for m in self._chosen(name)[0] if not m.fixed]
        return corner(path, ax, shown, self._run.name, self.converged)

    def save(self, path: PathLike) -> None:
        """Write the draws as `gna.save` does, with the axes (chain, draw, parameter).

        The last is labelled by the elements that were sampled. An archive has them under "draws",
        and also "statistic" and "diverged".
        """
        names = [self._elements[k].name for k in self._columns]
        export.save_draws(path, self._points, names, self.statistic, self._diverged)

    def to_arviz(self) -> Any:
        """As ArviZ's `InferenceData`, or from its version 1 on as a `DataTree`."""
        moving = [k for k, at, _ in self._places() if not all(e.fixed for e in self._elements[at])]
        variables = {name: (self._axes[name], self.draws[name]) for name in moving}
        return export.to_arviz(variables, self.statistic, self._diverged)

    def _failure(self) -> str | None:
        from gna.sampling.convergence import complaint

        share = self.divergences, self.statistic.size
        return complaint(self._elements, self._checks, *share, self._run.doubtful)

    def _content(self) -> dict[str, Any]:
        chains, draws = self.statistic.shape
        ends = np.array(self._intervals)
        facts = {k: v for k, v in asdict(self._run).items() if k not in ("name", "doubtful")}
        return {
            "chains": chains,
            "draws": draws,
            **facts,
            "converged": self.converged,
            "divergences": self.divergences,
            **{k: getattr(self, k) for k in ("mean", "std", "r_hat", "ess_bulk", "ess_tail")},
            "lower": self._by_name(ends[:, 0]),
            "upper": self._by_name(ends[:, 1]),
            "probabilities": {k: list(v.items()) for k, v in self.probabilities.items()},
        }

    @cached_property
    def _intervals(self) -> list[tuple[float, float]]:
        return [m.interval(ONE_SIGMA, False) for m in self._marginals]

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k not in ("_marginals", "draws")}

    def __repr__(self) -> str:
        chains, draws = self.statistic.shape
        rows, choices = [], []
        for m, checks in zip(self._marginals[:ROWS_PRINTED], self._checks, strict=False):
            if m.fixed:
                rows.append([m.name, f"{m.mean:.6g}", "fixed", *[""] * 5, m.unit])
                continue
            ends = [f"{x:.6g}" for x in m.interval(ONE_SIGMA, False)]
            shown = [
                "" if math.isnan(x) else f"{x:.{d}f}"
                for x, d in zip(checks, (3, 0, 0), strict=True)
            ]
            rows.append([m.name, f"{m.mean:.6g}", f"{m.std:.3g}", *ends, *shown, m.unit])
            if m.choices:
                likely = sorted(self.probabilities[m.name].items(), key=lambda x: -x[1])[:6]
                choices.append(", ".join(f"P({rows[-1][0]} = {x:g}) = {p:.4f}" for x, p in likely))
        header = ("name", "mean", "std", "16%", "84%", "R-hat", "ESS", "tail ESS", "unit")
        more = len(self._marginals) - ROWS_PRINTED
        return "\n".join(
            [
                printable(f"{self._run.name}: {chains} chains of {draws} draws")
                + f" in {self.seconds:.3g} s on {self.device}"
                + ("" if self.converged else " (NOT CONVERGED)"),
                TextTable(header, rows, header[1:-1]).text(),
                *[f"and {more} more"] * (more > 0),
                *map(printable, choices),
                f"trajectories: {self.acceptance:.0%} accepted, {self.divergences} divergent"
                + f", {self.refused} refused" * bool(self.refused),
            ]
        )

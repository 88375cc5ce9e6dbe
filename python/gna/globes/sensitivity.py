"""How well an experiment would tell CP violation, the mass ordering and the octant."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gna.base.errors import WiringError
from gna.base.figures import canvas
from gna.base.paths import PathLike
from gna.base.runtime import precision
from gna.base.spelling import advice
from gna.fitting.fitter import Fitter, Mask
from gna.fitting.model import Model
from gna.fitting.oscillation_parameters import ORDERINGS, WORLD, mirrored_into
from gna.fitting.terms import total
from gna.graph.axes import Array, as_numbers
from gna.graph.output import Output
from gna.graph.ranges import require_number
from gna.graph.rewrites import moved, substitute
from gna.graph.sources import Parameter, constant
from gna.ops.elementary import asin, sqrt

# The true value that each curve runs along, its range, and what the curve rejects.
CURVES = {
    "cp": ("delta_cp", (-math.pi, math.pi), "CP conservation"),
    "ordering": ("delta_cp", (-math.pi, math.pi), "the other mass ordering"),
    "octant": ("sin2_theta23", (0.4, 0.6), "the other octant"),
}
# What a beam cannot measure has the errors of NuFIT 6.0.
USUAL_PRIORS = {name: WORLD[name][1] for name in ("sin2_theta12", "sin2_theta13", "dm2_21")}
ANGLES = {f"theta{ij}": f"sin2_theta{ij}" for ij in (12, 13, 23)}
MOST_POINTS = 10_000
TRUTH = "truth"
PHASE_STARTS = (0, math.pi / 2, math.pi, -math.pi / 2)  # from the true phase
FIRST_POINTS = 21  # at which every start is followed
MARGIN = 0.3  # in sigma, by which a start may dip between two of those
PREFERENCE = 1e-3  # by which a fit must be lower to beat one that has converged
SAME_MINIMUM = 1e-4  # in sigma
HIGHEST = 1e30
NEAREST_START = 0.02  # of sin2_theta23 to 1/2, where a search could not tell the octants apart


@dataclass(frozen=True)
class Sensitivity:
    """The least Delta chi^2 of a wrong hypothesis against Asimov data, for each true value.

    `failed` counts the points at which the lowest fit has not converged.
    """

    curve: str
    parameter: str
    true_values: Array
    delta_chi2: Array
    failed: int

    @property
    def significance(self) -> Array:
        """sqrt(Delta chi^2), the usual measure of the median sensitivity."""
        return np.sqrt(self.delta_chi2)

    def coverage(self, sigma: float) -> float:
        """The share of the range of true values in which the significance is reached."""
        fine = np.linspace(self.true_values[0], self.true_values[-1], MOST_POINTS)
        return float(np.mean(np.interp(fine, self.true_values, self.significance) >= sigma))

    def plot(self, path: PathLike | None = None, *, ax: Any = None) -> Any:
        """Draw the significance against the true value, and return matplotlib's Axes."""
        with canvas(path, ax, (4.5, 3.4)) as drawing:
            panel, of_phase = drawing.add(), self.parameter == "delta_cp"
            x = self.true_values / (math.pi if of_phase else 1)
            panel.plot(x, self.significance)
            for level in (3, 5):
                panel.axhline(level, color="grey", linestyle=":", linewidth=0.8)
            label = r"true $\delta_{CP} / \pi$" if of_phase else r"true $\sin^2\theta_{23}$"
            panel.set(xlabel=label, ylabel=r"$\sqrt{\Delta\chi^2}$", xlim=(x[0], x[-1]), ylim=0)
            panel.set_title(f"Against {CURVES[self.curve][2]}")
        return drawing.drawn

    def __repr__(self) -> str:
        best, shares = self.delta_chi2.argmax(), (self.coverage(3), self.coverage(5))
        return (
            f"against {CURVES[self.curve][2]}: {self.significance.min():.2f} to"
            f" {self.significance[best]:.2f} sigma, the most at {self.parameter} ="
            f" {self.true_values[best]:.3f}\n  3 sigma over {shares[0]:.0%} of the range, and 5"
            f" sigma over {shares[1]:.0%}"
        )


def sensitivity(
    model: Model,
    curve: str = "cp",
    *,
    points: int = 101,
    priors: Mapping[str, float] | None = None,
    known_ordering: bool = False,
    device: str | None = None,
) -> Sensitivity:
    """A curve for a model on the `OscillationParameters`, whose present values are the truth.

    curve: "cp" or "ordering" along the true delta_cp, or "octant" along the true sin2_theta23.
    priors: widths of Gaussians around the true values, by a parameter's name, or for "theta12",
        "theta13" and "theta23" in radians. A fixed parameter that has one is fitted. By default,
        NuFIT 6.0's for sin2_theta12, sin2_theta13 and dm2_21. The octant takes none on theta23.
    known_ordering: fit the true ordering alone, for "cp" and "octant".
    """
    if curve not in CURVES:
        raise WiringError(f'There is no curve "{curve}". {advice(str(curve), CURVES)}')
    require_number("points", points, 2, MOST_POINTS, whole=True)
    if not isinstance(model, Model) or not all(name in model.parameters for name in WORLD):
        raise WiringError("A sensitivity needs a gna.Model on the gna.OscillationParameters.")
    name, (low, high), _ = CURVES[curve]
    truths = np.linspace(low, high, points)
    widths = _widths(model, USUAL_PRIORS if priors is None else priors, name)
    study = _Study(model, name, truths, widths, device)
    return study.lowest(curve, known_ordering and curve != "ordering")


def prior_quantity(model: Model, name: str) -> Output:
    """What a prior of that name constrains."""
    known = [*model.parameters, *ANGLES]
    if name not in known or name == "delta_cp":
        raise WiringError(f'"{name}" can have no prior. {advice(str(name), set(known) - {name})}')
    p = model.parameters[ANGLES.get(name, name)]
    return _quantity(name, p)


def _quantity(name: str, x: Output) -> Output:
    """A splitting is constrained in size, and keeps both signs."""
    with precision("float64"):
        return asin(sqrt(x)) if name in ANGLES else abs(x) if name == "dm2_31" else x


def _widths(model: Model, priors: Mapping[str, float], varied: str) -> dict[str, float]:
    widths = {}
    for name, given in priors.items():
        prior_quantity(model, name)
        width = as_numbers(given, f'The prior of "{name}"')
        if width.ndim or not 0 < width < math.inf:
            raise WiringError(f'The prior of "{name}" must be a positive number, not {given}.')
        if ANGLES.get(name, name) != varied:
            widths[name] = float(width)
    return widths


class _Study:
    """One statistic with an entry for each truth, and searches from many starts in one batch."""

    def __init__(
        self, model: Model, name: str, truths: Array, widths: dict[str, float], device: str | None
    ) -> None:
        self._name, self._truths = name, truths
        self._true = {key: float(model.parameters[key].value) for key in WORLD}
        asimov, given = model.asimov(), model.parameters
        pairs = list(asimov._paired().values())
        batch = {given[name]: constant(truths, TRUTH)}
        expected = substitute([prediction for prediction, _ in pairs], batch)
        replaced: dict[Output, Output] = {
            data: constant(x.data, [x.axis(axis) for axis in x.axes])
            for (_, data), x in zip(pairs, expected, strict=True)
        }

        # Parameters of its own keep a search on one side, and free what only a prior has freed.
        released = [p for key in widths if (p := given[ANGLES.get(key, key)]) not in model.free]
        own = {p.name: Parameter(p.name, p.value) for p in released}
        own["delta_cp"] = Parameter("delta_cp", 0.0, bounds=(-math.pi, math.pi), periodic=True)
        own["dm2_31"] = Parameter("dm2_31", self._true["dm2_31"])
        own["sin2_theta23"] = Parameter("sin2_theta23", self._true["sin2_theta23"], bounds=(0, 1))
        stand_ins: dict[str, Output] = dict(own)
        if name == "sin2_theta23":
            own[name] = Parameter(name, 0.1, bounds=(0, 0.5))
            stand_ins[name] = 0.5 + own[name] * constant(np.where(truths < 0.5, 1, -1), TRUTH)
        replaced |= {given[key]: x for key, x in stand_ins.items()}

        terms = [substitute(asimov.statistic, replaced), constant(np.zeros(len(truths)), TRUTH)]
        for key, width in widths.items():
            p = given[ANGLES.get(key, key)]
            centre = _quantity(key, p).value
            with precision("float64"):
                terms.append(((_quantity(key, stand_ins.get(p.name, p)) - centre) / width) ** 2)
        free = [p for p in model.free if p.name not in own and not p.fixed] + list(own.values())
        held = {key: x for key, x in model._held_elements.items() if key not in own}
        held = {k: x for k, x in held.items() if model._owner(k) in free}
        self._fitter = Fitter(moved(total(terms), free, device), free, held, [])
        self._known = {key for key in WORLD if given[key].fixed and given[key] not in released}

    def lowest(self, curve: str, known_ordering: bool) -> Sensitivity:
        true, count = self._true, len(self._truths)
        ordering = "inverted" if true["dm2_31"] > 0 else "normal"
        other = mirrored_into("dm2_31", true["dm2_31"], ORDERINGS[ordering])
        splittings = (
            [other] if curve == "ordering" else [true["dm2_31"], other][: 2 - known_ordering]
        )
        if curve == "octant":
            angles: list[Any] = [np.maximum(abs(self._truths - 0.5), NEAREST_START), 0.0]
        else:
            offset = true["sin2_theta23"] - 0.5
            mirror = 0.5 - math.copysign(max(abs(offset), NEAREST_START), offset)
            angles = [true["sin2_theta23"], mirror][: 2 - ("sin2_theta23" in self._known)]
        phase = true["delta_cp"] if curve == "octant" else self._truths
        phases = [0, math.pi] if curve == "cp" else [_wrapped(phase + x) for x in PHASE_STARTS]
        held = {"delta_cp"} if curve == "cp" else set()
        held |= self._known - {self._name, "delta_cp"}

        starts = np.tile(
            self._fitter.start, (len(splittings) * len(angles) * len(phases), count, 1)
        )
        for rows, values in zip(starts, itertools.product(splittings, angles, phases), strict=True):
            for name, value in zip(("dm2_31", "sin2_theta23", "delta_cp"), values, strict=True):
                rows[:, self._fitter.index(name)] = value
        found, converged = self._search(starts, held)
        chosen = (found + PREFERENCE * ~converged).argmin(axis=0), np.arange(count)
        failed = int(np.sum(~converged[chosen]))
        return Sensitivity(curve, self._name, self._truths, np.maximum(found[chosen], 0), failed)

    def _search(self, starts: Array, held: Iterable[str]) -> tuple[Array, Mask]:
        """By start and truth: the statistic, and whether it has converged.

        Each start is followed at some of the truths. Between those, the significance changes
        smoothly, and a start is followed only where it might give the lowest.
        """
        fitter, everywhere = self._fitter, np.arange(len(self._truths))
        fixed, splitting = fitter.fixed, fitter.index("dm2_31")
        fixed[[fitter.index(name) for name in held if name in fitter.names]] = True
        found, converged = np.full(starts.shape[:2], np.inf), np.zeros(starts.shape[:2], bool)
        ends = starts.copy()

        def follow(wanted: Mask) -> None:
            fits = fitter.run(starts[wanted], fixed, np.nonzero(wanted)[1], multistart=False)
            stayed = fits.values[:, splitting] * starts[wanted][:, splitting] > 0
            stayed &= np.isfinite(fits.statistic)
            found[wanted] = np.where(stayed, fits.statistic, np.inf)
            converged[wanted], ends[wanted] = fits.converged & stayed, fits.values

        first = np.unique(np.linspace(0, everywhere[-1], FIRST_POINTS).round().astype(int))
        follow(np.broadcast_to(np.isin(everywhere, first), found.shape))
        gaps = np.minimum(np.searchsorted(first, everywhere, "right"), len(first) - 1)
        before, after = first[gaps - 1], first[gaps]
        sigmas = np.sqrt(np.clip([found[:, before], found[:, after]], 0, HIGHEST))
        settled = converged[:, before] & converged[:, after]
        promising = sigmas.min(axis=0) <= sigmas.max(axis=0).min(axis=0) + MARGIN
        # Near a truth that the hypothesis holds, all minima meet, and they part again beyond it.
        distinct = settled & (sigmas.min(axis=0) > MARGIN)
        # A start that has led to the minima of an earlier one would do so in between too.
        alike = (abs(sigmas[:, :, None] - sigmas[:, None]) < SAME_MINIMUM).all(axis=0)
        earlier = np.tri(len(starts), k=-1, dtype=bool)[..., None]
        promising &= ~(alike & earlier & distinct).any(axis=1)

        # Between two minima of one valley, a search starts on the line that joins them.
        steps = ends[:, after] - ends[:, before]
        phase, angle = fitter.index("delta_cp"), fitter.index("sin2_theta23")
        near = distinct & (abs(steps[..., phase]) < 1) & (abs(steps[..., angle]) < NEAREST_START)
        shares = (everywhere - before) / (after - before)
        starts[near] = (ends[:, before] + shares[:, None] * steps)[near]
        follow((promising | ~settled) & ~np.isin(everywhere, first))
        return found, converged


def _wrapped(phase: Any) -> Any:
    return (phase + math.pi) % (2 * math.pi) - math.pi

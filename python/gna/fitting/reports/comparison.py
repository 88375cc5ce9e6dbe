"""The figure of any model: its data beside its prediction."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gna.base.errors import WiringError
from gna.base.figures import Canvas, canvas, plain_text, with_unit
from gna.base.paths import PathLike
from gna.base.spelling import advice
from gna.fitting.assumptions import scatter_of, unexplained
from gna.fitting.definition import Definition
from gna.fitting.result import FitResult
from gna.fitting.toys import require_choice
from gna.graph.axes import Array, Axis, as_names
from gna.graph.output import Output
from gna.graph.rewrites import substitute
from gna.graph.sources import as_output, constant
from gna.graph.traversal import given_name
from gna.inspection.plot import plot, title_of
from gna.inspection.spectrum import Spectrum
from gna.ops.constraints import in_covariances
from gna.ops.data_terms import zeros

MAX_PANELS = 24
# The curve of an unbinned sample has so many points around each peak, and evenly.
CURVE_POINTS = (200, 400)
LOWER_PANELS = ("auto", "ratio", "pull", "residual")
Components = Mapping[str, Any] | Output | None


@dataclass(frozen=True)
class Options:
    """As `Model.plot` describes them."""

    samples: Any
    components: Components
    panel: str | None
    band: bool
    per_width: bool
    x: Output | None
    logx: bool
    logy: bool


@dataclass(frozen=True)
class _Sample:
    """All arrays have the axes of `prediction`. errors, pulls: None if the statistic has none."""

    name: str
    prediction: Output
    data: Array
    errors: Array | None
    pulls: Array | None
    components: Mapping[str, Output]
    quantity: str
    are_counts: bool
    smooth: Spectrum | None = None


@dataclass(frozen=True)
class _Panel:
    title: str
    sample: _Sample
    spectrum: Spectrum
    pulls: Array | None


def compare(
    model: Definition, result: FitResult | None, path: PathLike | None, ax: Any, options: Options
) -> Any:
    """At the parameters' present values."""
    if options.panel is not None:
        require_choice("panel", options.panel, LOWER_PANELS)
    names = list(model._paired()) + list(model._events)
    chosen = names if options.samples is None else as_names(options.samples)
    for name in chosen:
        if name not in names:
            raise WiringError(f'There is no sample "{name}". {advice(name, names)}')
    panels: list[_Panel | Output] = []
    for name in chosen:
        if name in model._events:
            sample = _of_events(model, name, result, options)
        else:
            sample = _of_bins(model, name, components_of(model, name, options.components))
        panels += _panels(model, sample, result, options)
    if not 0 < len(panels) <= MAX_PANELS:
        raise WiringError(
            f"A figure shows 1 to {MAX_PANELS} spectra, not {len(panels)}. Choose with `samples`."
        )

    columns = 1 if len(panels) == 1 else 2 if len(panels) <= 4 else 3
    rows, has_lower = math.ceil(len(panels) / columns), options.panel is not None
    width, height = (5.6, 3.6) if len(panels) == 1 else (4.0, 2.7)
    count = sum(1 + (has_lower and isinstance(x, _Panel)) for x in panels)
    with canvas(path, ax, (width * columns, (height + 0.9 * has_lower) * rows), count) as sheet:
        for cell, panel in zip(sheet.grid(rows, columns), panels, strict=False):
            if isinstance(panel, Output):
                plot(panel, ax=sheet.add(cell))
            else:
                _draw(sheet, cell, panel, options)
        if result is not None and not result.converged:
            sheet.title("The fit did not converge")
    return sheet.drawn


def components_of(model: Definition, name: str, given: Components = None) -> Mapping[str, Output]:
    """They may be given by sample, and as one output with a further axis."""
    given = model.components if given is None else given
    if isinstance(given, Mapping) and len(model._data) > 1:
        if unknown := [key for key in given if key not in model._data]:
            raise WiringError(
                f'With several samples, give `components` by sample, but "{unknown[0]}" is none.'
                f" {advice(str(unknown[0]), model._data)}"
            )
        given = given.get(name)
    elif isinstance(given, Mapping) and isinstance(given.get(name), Mapping):
        given = given[name]
    if isinstance(given, Output):
        further = [axis for axis in given.axes if axis not in model._prediction[name].axes]
        if len(further) != 1:
            raise WiringError(
                "`components` is a dict of outputs, or one output with one axis more than the"
                f" prediction, not {given!r}."
            )
        axis = given.axis(further[0])
        return {label: given.sel(**{axis.name: k}) for k, label in enumerate(_labels(axis))}
    if not (given is None or isinstance(given, Mapping)):
        raise WiringError(f"`components` is a dict of outputs, not {given!r}.")
    return {str(label): as_output(x, f'component "{label}"') for label, x in (given or {}).items()}


def _labels(axis: Axis) -> list[str]:
    return list(axis.labels or [f"{axis.name} {k}" for k in range(axis.size)])


def _along(x: Output, like: Output) -> Array:
    if extra := [name for name in x.axes if name not in like.axes]:
        raise WiringError(f'"{x.name}" has the axis "{extra[0]}", which the prediction lacks.')
    return (zeros(like) + x).transpose(*like.axes).data.astype(np.float64)


def _diagonal(matrix: Output | None, like: Output) -> Array:
    if matrix is None:
        return np.zeros(like.shape)
    rows = [name for name in like.axes if f"{name}'" in matrix.axes]
    whole = zeros(like, matrix) + matrix
    numbers = list(range(len(like.axes)))
    ordered = whole.transpose(*like.axes, *(f"{name}'" for name in rows)).data
    diagonal: Array = np.einsum(ordered, numbers + list(map(like.axes.index, rows)), numbers)
    return diagonal


def _of_bins(model: Definition, name: str, components: Mapping[str, Output]) -> _Sample:
    given, data = model._paired()[name]
    prediction = zeros(data) + given
    mean, seen = _along(prediction, prediction), _along(data, prediction)
    scatter = scatter_of(
        model.statistic, prediction if prediction.size == data.size else data, data
    )
    are_counts = scatter.variance is None and seen.min() >= 0
    are_counts &= not scatter.unknown or bool(np.all(seen == seen.round()))

    errors = pulls = None
    if are_counts or scatter.variance is not None:
        further = _diagonal(scatter.covariance, prediction)
        # What parameters explain of a covariance is in the band, and the rest in the error bars.
        rest = scatter.covariance
        if rest is not None:
            rest = unexplained(model, rest, in_covariances(rest, model._marginal))
        own = seen if scatter.variance is None else _along(scatter.variance, prediction)
        errors = np.sqrt(own + _diagonal(rest, prediction))
        if scatter.simulation is not None:
            further = further + _along(scatter.simulation, prediction)
        with np.errstate(all="ignore"):
            pulls = _pulls_of_counts(seen + further, mean + further)
            pulls = pulls if are_counts else (seen - mean) / np.sqrt(own + further)
    label = data.label or given.label or ("Events" if are_counts else "")
    label = label or given_name(data._raw.node) or given_name(given._raw.node)
    quantity = with_unit(plain_text(label), data.unit or given.unit)
    return _Sample(name, prediction, seen, errors, pulls, components, quantity, are_counts)


def _of_events(model: Definition, name: str, result: FitResult | None, options: Options) -> _Sample:
    events = model._events[name]
    weights = None if events.weights is None else events.weights.data
    seen = np.histogram(events.data.data, events.edges, weights=weights)[0].astype(np.float64)
    prediction = events.binned(events.density)
    binned = {label: events.binned(part) for label, part in events.parts.items()}
    # The largest component is lowest, so that a peak stands on its background.
    order = sorted(binned, key=lambda label: -binned[label].data.sum()) * (len(binned) > 1)
    parts, binned = ({label: of[label] for label in order} for of in (events.parts, binned))
    x = constant(events.cells({}, *CURVE_POINTS)[0], "point of a curve")
    density, *curves = substitute([events.density, *parts.values()], {events.x: x})
    smooth = Spectrum(
        x.axis(x.axes[0]),
        density.data,
        band=_band(model, density, result, options),
        components={label: curve.data for label, curve in zip(parts, curves, strict=True)},
        label=_label(result),
        x=x.data,
    )
    pulls = _pulls_of_counts(seen, prediction.data)
    return _Sample(name, prediction, seen, np.sqrt(seen), pulls, binned, "Events", True, smooth)


def _band(
    model: Definition, prediction: Output, result: FitResult | None, options: Options
) -> Array | None:
    if result is None or not options.band:
        return None
    return np.asarray(result._propagated(prediction, model).error)


def _label(result: FitResult | None) -> str:
    return "Prediction" if result is None else "Best fit"


def _pulls_of_counts(seen: Array, mean: Array) -> Array:
    """The signed root of the Poisson deviance, which is close to Gaussian even for few counts."""
    with np.errstate(all="ignore"):
        deviance = 2 * (mean - seen + np.where(seen > 0, seen * np.log(seen / mean), 0))
    pulls: Array = np.sign(seen - mean) * np.sqrt(np.maximum(deviance, 0))
    return pulls


def _panels(
    model: Definition, sample: _Sample, result: FitResult | None, options: Options
) -> Iterator[_Panel | Output]:
    """One for each entry of the axes that it is not drawn along, or else a map."""
    prediction, x = sample.prediction, options.x
    axes = [prediction.axis(name) for name in prediction.axes]
    if x is not None and not (len(as_output(x, "x").axes) == 1 and x.axes[0] in prediction.axes):
        raise WiringError(f"x must be an output along one of the axes {prediction.axes}.")
    candidates = axes[::-1] or [Axis("sample", labels=[sample.name])]
    along = min(candidates, key=lambda a: (a.edges is None, a.labels is not None))
    along = along if x is None else prediction.axis(x.axes[0])
    others = [axis for axis in axes if axis.name != along.name]
    is_map = len(axes) == 2 and others[0].labels is None and x is None
    if is_map or (len(axes) == 2 and others[0].size > MAX_PANELS):
        values = sample.data - prediction.data if sample.pulls is None else sample.pulls
        what = "data - prediction" if sample.pulls is None else "pull"
        yield constant(values, axes, f"{sample.name}: {what}")
        return

    band = _band(model, prediction, result, options)
    parts = {name: _along(part, prediction) for name, part in sample.components.items()}

    for index in itertools.product(*(range(axis.size) for axis in others)):
        at = dict(zip((axis.name for axis in others), index, strict=True))
        place = tuple(at.get(name, slice(None)) for name in prediction.axes)

        def row(values: Any, place: Any = place) -> Any:
            return None if values is None else np.atleast_1d(values[place])

        spectrum = Spectrum(
            along,
            row(prediction.data),
            row(sample.data),
            row(sample.errors),
            row(band),
            {name: row(part) for name, part in parts.items()},
            label=_label(result),
            smooth=sample.smooth,
            x=None if x is None else x.data,
        )
        title = ", ".join([sample.name, *(_labels(axis)[at[axis.name]] for axis in others)])
        yield _Panel(
            "" if title in ("model", "events") else title, sample, spectrum, row(sample.pulls)
        )


def _draw(sheet: Canvas, cell: Any, panel: _Panel, options: Options) -> None:
    spectrum, quantity, per = panel.spectrum, panel.sample.quantity, None
    if options.per_width and spectrum.axis.edges is not None and spectrum.x is None:
        per, words = spectrum.per_width()
        quantity = f"{quantity or 'Content'} / {words}"
    if options.panel is None:
        top = bottom = sheet.add(cell)
    else:
        cells = cell.subgridspec(2, 1, height_ratios=(3, 1.1), hspace=0)
        top, bottom = sheet.add(cells[0]), sheet.add(cells[1])
        if not bottom.get_shared_x_axes().joined(bottom, top):
            bottom.sharex(top)
        _draw_lower(bottom, panel, options.panel)
    spectrum.draw(top, per=per, log=options.logy)
    top.set(title=plain_text(panel.title), ylabel=quantity)
    if options.x is not None:
        bottom.set_xlabel(title_of(options.x) or title_of(spectrum.axis))
    if options.logx:
        places = spectrum.axis.edges if spectrum.x is None else spectrum.x
        if places is None or places.min() <= 0:
            raise WiringError(
                "`logx` needs an axis whose edges, or an x whose values, are positive."
            )
        top.set_xscale("log")
    if bottom is not top:
        top.set_xlabel("")
        top.tick_params(labelbottom=False, which="both")


def _draw_lower(ax: Any, panel: _Panel, kind: str) -> None:
    spectrum = panel.spectrum
    if kind == "auto":
        kind = "residual" if panel.pulls is None else "ratio" if panel.sample.are_counts else "pull"
    if kind == "ratio":
        spectrum.draw_ratio(ax)
        ax.set_ylabel("Data / " + ("fit" if spectrum.label == "Best fit" else "prediction"))
        # One count where almost none is expected would flatten all the others.
        ax.set_ylim(max(ax.get_ylim()[0], -0.1), min(ax.get_ylim()[1], 4))
    elif kind == "residual":
        spectrum.draw_residuals(ax)
        ax.set_ylabel("Residual")
    elif panel.pulls is None:
        raise WiringError(
            f'The statistic does not say what errors the data of "{panel.sample.name}" have, so'
            ' they have no pulls. Give those very data to gna.chi2, or say panel="residual".'
        )
    else:
        spectrum.draw_pulls(ax, panel.pulls)
        ax.set_ylabel("Pull")

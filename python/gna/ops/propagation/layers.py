"""The matter on a neutrino's way, in m and g/cm^3."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from gna.base.errors import WiringError
from gna.graph.axes import Axis, as_numbers
from gna.graph.output import Operand, Output
from gna.graph.ranges import FRACTION, NON_NEGATIVE, in_range
from gna.graph.sources import constant
from gna.ops.selection import stack

ELECTRON_FRACTION = 0.5
MOST_LAYERS = 10_000


def along_axis(given: Any, axis: Axis, what: str) -> Output:
    """One value for all entries, or one for each: numbers, parameters or an output."""
    if isinstance(given, Output):
        if axis.name in given.axes or not given.axes:
            listed = given
        elif given.shape == (axis.size,):
            listed = given.rename({given.axes[0]: axis.name})
        else:
            raise WiringError(
                f'{what} must have the axis "{axis.name}", or one axis of {axis.size} entries, but'
                f" have {dict(zip(given.axes, given.shape, strict=True))}."
            )
    elif isinstance(given, list | tuple) and any(isinstance(x, Output) for x in given):
        listed = stack(given, axis.name)
    else:
        values = as_numbers(given, what)
        if values.ndim > 1:
            raise WiringError(f"{what} must be a flat list, but have the shape {values.shape}.")
        listed = constant(values, [axis.name] * values.ndim, what.lower().removeprefix("the "))
    if axis.name in listed.axes and (count := listed.axis(axis.name).size) != axis.size:
        raise WiringError(f"{what} must be {axis.size}, one for each {axis.name}, but are {count}.")
    return listed


class Layers:
    """Layers of uniform matter, in the order in which a neutrino crosses them.

    They stand wherever a baseline does. Each argument is a list of numbers or parameters, or an
    output along `over`. A single density or electron fraction holds for all layers.

    >>> Layers([100e3, 300e3], densities=[2.6, 3.3]).length.value
    400000.0
    """

    def __init__(
        self,
        lengths: Any,
        densities: Any,
        electron_fractions: Any = ELECTRON_FRACTION,
        *,
        over: str = "layer",
    ) -> None:
        if isinstance(lengths, Output):
            count = lengths.size if lengths.ndim == 1 else lengths.axis(over).size
        else:
            count = len(lengths) if isinstance(lengths, list | tuple) or np.ndim(lengths) else 0
        if not 1 <= count <= MOST_LAYERS:
            raise WiringError(f"Give a list of 1 to {MOST_LAYERS} lengths, one for each layer.")
        axis = Axis(over, count)
        self.over = over
        self.lengths, self.densities, self.electron_fractions = in_range(
            lengths=(along_axis(lengths, axis, "The lengths"), NON_NEGATIVE),
            densities=(along_axis(densities, axis, "The densities"), NON_NEGATIVE),
            electron_fractions=(
                along_axis(electron_fractions, axis, "The electron fractions"),
                FRACTION,
            ),
        )
        # In a sphere, all layers but the first are crossed again in reverse.
        self._mirrored = False

    @property
    def length(self) -> Output:
        """Of the whole way."""
        total: Output = matter_of(self).length
        return total

    def __repr__(self) -> str:
        count = self.lengths.axis(self.over).size
        return (
            f"<A path through air and {count - 1} shells>"
            if self._mirrored
            else f"<{count} layers>"
        )


Baseline: TypeAlias = Operand | Layers | Sequence[Sequence[Operand]]


@dataclass(frozen=True)
class Matter:
    """Vacuum, uniform matter, or layers along the axis `over`."""

    lengths: Operand
    densities: Operand = 0.0
    electron_fractions: Operand = ELECTRON_FRACTION
    in_vacuum: bool = False
    over: str | None = None
    mirrored: bool = False

    @property
    def ports(self) -> dict[str, Operand]:
        medium = {"density": self.densities, "electron_fraction": self.electron_fractions}
        return {"baseline": self.lengths, **medium}

    @property
    def settings(self) -> dict[str, Any]:
        return {"over": self.over, "mirrored": self.mirrored} if self.over else {}

    @property
    def crossed(self) -> Any:
        """The length in each layer, both ways."""
        lengths: Any = self.lengths
        if not self.mirrored:
            return lengths
        axis = lengths.axis(self.over)
        return lengths * constant(1 + (np.arange(axis.size) > 0), axis, dtype=lengths.dtype)

    @property
    def length(self) -> Any:
        return self.crossed.sum(self.over) if self.over else self.lengths

    def require_apart(self, **inputs: Any) -> None:
        """Refuse inputs that would run along the layers, and so be used up with them."""
        for name, x in inputs.items() if self.over else ():
            if is_bare_array(x):
                raise WiringError(f"Beside layers, {name} needs a named axis. Use gna.constant.")
            if isinstance(x, Output) and self.over in x.axes:
                raise WiringError(f'{name} has the axis "{self.over}" of the layers. Rename it.')


def is_bare_array(x: Any) -> bool:
    return not (isinstance(x, Output) or hasattr(x, "dims")) and np.ndim(x) > 0


def matter_of(
    baseline: Baseline,
    density: Operand | None = None,
    electron_fraction: Operand | None = None,
    like: Operand = 0.0,
) -> Matter:
    """From the arguments of a probability. Layers take the precision of `like`."""
    fraction = ELECTRON_FRACTION if electron_fraction is None else electron_fraction
    if isinstance(baseline, list | tuple) and any(isinstance(x, list | tuple) for x in baseline):
        baseline, electron_fraction = _listed(baseline, fraction), None
    if not isinstance(baseline, Layers):
        if hasattr(baseline, "path"):
            raise WiringError("Give a path through the Earth: earth.path(cos_zenith).")
        length: Any = baseline
        return (
            Matter(length, in_vacuum=True) if density is None else Matter(length, density, fraction)
        )
    if density is not None or electron_fraction is not None:
        raise WiringError("Layers bring their own density and electron fraction. Leave those out.")
    lengths, densities, fractions = (
        as_precise_as(like, x)
        for x in (baseline.lengths, baseline.densities, baseline.electron_fractions)
    )
    matter = Matter(lengths, densities, fractions)
    return replace(matter, over=baseline.over, mirrored=baseline._mirrored)


def as_precise_as(like: Operand, x: Output) -> Output:
    narrow = isinstance(like, Output) and like.dtype == np.float32
    return x.astype("float32") if narrow and x.dtype == np.float64 else x


def _listed(layers: Sequence[Any], electron_fraction: Operand) -> Layers:
    for k, layer in enumerate(layers):
        if not isinstance(layer, list | tuple) or len(layer) not in (2, 3):
            raise WiringError(
                "A layer is (length, density) or (length, density, electron fraction), but layer"
                f" {k} is {layer!r}."
            )
    triples = [(*layer, electron_fraction)[:3] for layer in layers]
    return Layers(*zip(*triples, strict=True))

"""The figure of any model: its data beside its prediction."""

from collections.abc import Mapping

import numpy as np

from gna.base.errors import WiringError
from gna.base.figures import RED, check_format, paper_figure
from gna.base.paths import PathLike
from gna.graph.output import Output
from gna.graph.sources import constant
from gna.inspection.plot import plain_text, plot

MAX_PANELS = 24


def compare(samples: Mapping[str, tuple[Output, Output]], label: str, path: PathLike) -> None:
    """A panel for each sample's prediction and data."""
    check_format(path)
    if not 0 < len(samples) <= MAX_PANELS:
        raise WiringError(f"A figure shows 1 to {MAX_PANELS} samples, not {len(samples)}.")
    with paper_figure(path, (7.2, 1 + 3 * len(samples))) as figure:
        panels = figure.subplots(len(samples), squeeze=False)[:, 0]
        for ax, (name, (prediction, data)) in zip(panels, samples.items(), strict=True):
            ax.set_title(plain_text(name))
            if len(data.axes) > 1 or prediction.axes != data.axes:
                plot((data - prediction).named(f"data - {label.lower()}"), ax=ax)
                continue
            if not data.axes:
                axis = {"sample": [name]}
                prediction, data = (constant(x.data.ravel(), axis) for x in (prediction, data))
            seen = data.data
            are_counts = np.all((seen >= 0) & (seen == seen.round()))
            plot(prediction, ax=ax, color=RED, label=label)
            plot(data, ax=ax, errors=np.sqrt(seen) if are_counts else 0, color="k", label="Data")

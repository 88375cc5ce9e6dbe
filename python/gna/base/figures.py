"""What all figures share. Matplotlib is imported only when one is asked for."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

import numpy as np

from gna.base.errors import WiringError
from gna.base.optional import optional_module
from gna.base.paths import PathLike, known_suffix, write_atomically
from gna.base.text import printable

FORMATS = (".pdf", ".png", ".svg", ".eps", ".jpg")
LONGEST_LABEL = 32
# From Okabe and Ito's palette, which readers with colour blindness can tell apart.
BLUE, RED, GREEN = "#0072B2", "#D55E00", "#009E73"
# What also applies on a user's own axes, whose fonts and ticks stay as they are.
_MARKS = {"legend.frameon": False, "lines.linewidth": 1.0, "lines.markersize": 2.8}
_STYLE = {
    **_MARKS,
    "font.family": "STIXGeneral",
    "mathtext.fontset": "stix",
    "font.size": 10,
    "legend.fontsize": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "pdf.fonttype": 42,
    **{f"{axis}tick.direction": "in" for axis in "xy"},
    **{f"{axis}tick.minor.visible": True for axis in "xy"},
    "xtick.top": True,
    "ytick.right": True,
}


def matplotlib(module: str = "matplotlib") -> Any:
    return optional_module(module, "drawing a figure")


def check_format(path: PathLike) -> None:
    known_suffix(path, FORMATS, "plot")


def plain_text(text: str) -> str:
    """matplotlib would typeset what stands between dollar signs."""
    return printable(text).replace("$", r"\$")


def legend_text(text: str) -> str:
    """matplotlib leaves a label that starts with an underscore out of the legend."""
    return re.sub("^_", " _", text)


def short_label(name: str, label: str) -> str:
    """A parameter's label may be a whole sentence, for which a figure has no room."""
    return label if 0 < len(label) <= LONGEST_LABEL else name


def with_unit(name: str, unit: str) -> str:
    """An axis title, from a name that is typeset already and a user's unit."""
    return name + f" [{unit_text(unit)}]" * bool(unit)


def unit_text(unit: str) -> str:
    return re.sub(r"\^2(?![\d.])", "²", plain_text(unit))


def new_figure(size: tuple[float, float] | None = None) -> Any:
    """One that pyplot does not know of, so that it needs no display and opens no window."""
    return matplotlib("matplotlib.figure").Figure(figsize=size, layout="constrained")


def save_figure(figure: Any, path: PathLike, **options: Any) -> None:
    """In the format that the name's ending says, whole or not at all. Options go to `savefig`."""
    # In memory first, since Matplotlib's PDF writer hides a full disk behind an error of its own.
    figure.savefig(content := BytesIO(), format=known_suffix(path, FORMATS, "plot")[1:], **options)
    with write_atomically(path) as temporary:
        temporary.write_bytes(content.getbuffer())


@contextmanager
def paper_figure(path: PathLike | None, size: tuple[float, float]) -> Iterator[Any]:
    """A figure in the style of the commands, saved after the block. The size is in inches.

    Without a path it is pyplot's, so that a notebook or `plt.show()` shows it.
    """
    if path is not None:
        check_format(path)
        with matplotlib().rc_context(_STYLE):
            yield (figure := new_figure(size))
            save_figure(figure, path, dpi=200)
        return
    pyplot = matplotlib("matplotlib.pyplot")
    # Outside the style: a notebook's first figure changes settings, which leaving it would undo.
    figure = pyplot.figure(figsize=size, layout="constrained")
    try:
        with matplotlib().rc_context(_STYLE):
            yield figure
            figure.draw_without_rendering()  # which makes the ticks while the style holds
    except BaseException:
        pyplot.close(figure)
        raise


class Canvas:
    """Where the panels of one plot go: a figure of their own, or the user's axes."""

    def __init__(self, figure: Any, given: list[Any], count: int) -> None:
        self.figure, self.is_own = figure, not given
        self._given, self._is_split = given, 0 < len(given) < count
        self._panels: list[Any] = []

    def grid(self, rows: int = 1, columns: int = 1, **options: Any) -> Any:
        """The cells for `add`. A single Axes that was given for several panels is divided."""
        if self._is_split:
            return self._given[0].get_subplotspec().subgridspec(rows, columns, **options)
        if self.is_own:
            return self.figure.add_gridspec(rows, columns, **options)
        return matplotlib("matplotlib.gridspec").GridSpec(rows, columns, **options)

    def add(self, cell: Any = None) -> Any:
        """The next panel."""
        if len(self._panels) >= len(self._given):
            panel = self.figure.add_subplot(111 if cell is None else cell)
        else:
            panel = self._given[len(self._panels)]
            if self._is_split:
                panel.set_subplotspec(cell)
        self._panels.append(panel)
        return panel

    def title(self, text: str, **style: Any) -> None:
        """Over all panels. On a user's figure, the first panel has it."""
        if self.is_own:
            self.figure.suptitle(text, size=10, **style)
        else:
            self._given[0].set_title(text, **style)

    @property
    def drawn(self) -> Any:
        """The Axes, or an array of them if there are several."""
        return self._panels[0] if len(self._panels) == 1 else np.array(self._panels, object)


@contextmanager
def canvas(
    path: PathLike | None, ax: Any, size: tuple[float, float], count: int = 1
) -> Iterator[Canvas]:
    """For `count` panels on `ax`, or on a `paper_figure`. With a path, it is saved afterwards."""
    if ax is None:
        with paper_figure(path, size) as figure:
            yield Canvas(figure, [], count)
        return
    if path is not None:
        check_format(path)
    given = list(np.ravel(np.array(ax, object)))
    if not all(isinstance(x, matplotlib("matplotlib.axes").Axes) for x in given):
        raise WiringError(f"`ax` takes matplotlib's Axes, not {ax!r}.")
    if len(given) != count and not (len(given) == 1 and given[0].get_subplotspec()):
        raise WiringError(
            f"This plot has {count} panels, but `ax` has {len(given)}. Give as many, or one subplot"
            " to divide."
        )
    with matplotlib().rc_context(_MARKS):
        yield Canvas(given[0].figure, given, count)
    if path is not None:
        save_figure(given[0].figure.figure, path, dpi=200)  # The first may be a subfigure.

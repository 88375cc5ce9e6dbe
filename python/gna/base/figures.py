"""What all figures share. Matplotlib is imported only when one is asked for."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

from gna.base.optional import optional_module
from gna.base.paths import PathLike, known_suffix, write_atomically

FORMATS = (".pdf", ".png", ".svg", ".eps", ".jpg")
# From Okabe and Ito's palette, which readers with colour blindness can tell apart.
BLUE, RED, GREEN = "#0072B2", "#D55E00", "#009E73"
_STYLE = {
    "font.family": "STIXGeneral",
    "mathtext.fontset": "stix",
    "font.size": 10,
    "legend.fontsize": 9,
    "legend.frameon": False,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "lines.linewidth": 1.0,
    "lines.markersize": 2.8,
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
def paper_figure(path: PathLike, size: tuple[float, float]) -> Iterator[Any]:
    """A figure in the style of the commands, saved after the block. The size is in inches."""
    with matplotlib().rc_context(_STYLE):
        yield (figure := new_figure(size))
        save_figure(figure, path, dpi=200)

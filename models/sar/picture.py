"""An image as a grey picture, made as its strips pass."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gna.application import PathLike, in_threads, known_suffix, optional_module, save_figure
from gna.models.sar.echoes import pieces
from gna.models.sar.radar import Radar

_LEAST_SIDE, _LONGEST_SIDE = 800, 4096
# Of the pixels, in percent, so many are black and so many are not white.
_BLACK, _WHITE = 2, 99.8
# In dB. Among few bright points, white stays so far above the mean, and black so near to white.
_ABOVE_MEAN, _DEPTH = 10, 35


def check_format(path: PathLike) -> None:
    known_suffix(path, (".png",), "draw")
    optional_module("matplotlib", "drawing")


class Picture:
    """Mean intensity in dB, in cells that are about square. Lines run down, and range across."""

    def __init__(self, radar: Radar, shape: tuple[int, int], start: float) -> None:
        top = start + (radar.shift(shape[1]) - 0.5) * radar.line_spacing
        left = radar.near_range - radar.range_spacing / 2
        self._extent = np.array(
            [left, left + shape[1] * radar.range_spacing, top + shape[0] * radar.line_spacing, top]
        )
        aspect = radar.range_spacing / radar.line_spacing
        self._looks = [
            max(min(round(square), size // 256), -(-size // _LONGEST_SIDE), 1)
            for square, size in zip((aspect, 1 / aspect), shape, strict=True)
        ]
        self._edges = [
            np.append(np.arange(0, size, looks), size)
            for size, looks in zip(shape, self._looks, strict=True)
        ]
        self._sums = np.zeros([len(edges) - 1 for edges in self._edges])
        self._lines = 0

    def add(self, strip: NDArray[Any]) -> None:
        def cells(rows: slice) -> tuple[int, NDArray[Any]]:
            cell = (self._lines + np.arange(rows.start, rows.stop)) // self._looks[0]
            power = np.square(abs(strip[rows]), dtype=float)
            power = np.add.reduceat(power, np.flatnonzero(np.diff(cell, prepend=-1)), 0)
            return int(cell[0]), np.add.reduceat(power, self._edges[1][:-1], 1)

        for first, sums in in_threads(cells, pieces(*strip.shape)):
            self._sums[first : first + len(sums)] += sums
        self._lines += len(strip)

    def save(self, path: PathLike) -> None:
        power = self._sums / np.diff(self._edges[0])[:, None] / np.diff(self._edges[1])
        level = 10 * np.log10((power / (power.mean() or 1)).astype(np.float32) + 1e-30)
        black, white = np.percentile(level, [_BLACK, _WHITE])
        white = max(white, _ABOVE_MEAN)
        black = np.clip(black, white - _DEPTH, white - 1)
        # A cell is a whole number of pixels, and the axes lie around them.
        zoom = max(_LEAST_SIDE // max(level.shape), 1)
        height, width = (max(zoom * size, _LEAST_SIDE // 8) for size in level.shape)
        dpi = max(100, max(width, height) // 12)
        left, bottom, right, top = (round(inches * dpi) for inches in (0.9, 0.65, 1.15, 0.2))
        size = np.array([left + width + right, bottom + height + top])
        figure = optional_module("matplotlib.figure", "drawing").Figure(size / dpi, dpi)
        axes, bar = (
            figure.add_axes(np.array([x, bottom, across, height]) / np.tile(size, 2))
            for x, across in ((left, width), (left + width + 0.2 * dpi, 0.15 * dpi))
        )
        unit, metres = ("km", 1000) if abs(self._extent).max() > 20_000 else ("m", 1)
        shown = axes.imshow(
            level,
            "gray",
            vmin=black,
            vmax=white,
            extent=self._extent / metres,
            aspect="auto",
            interpolation="nearest",
        )
        axes.set(xlabel=f"closest range ({unit})", ylabel=f"x, along the track ({unit})")
        axes.ticklabel_format(useOffset=False)
        figure.colorbar(shown, bar, label="intensity over its mean (dB)")
        save_figure(figure, path, dpi=dpi)

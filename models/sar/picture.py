"""An image as a grey picture, made as its strips pass."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gna import _figures
from gna._allowance import in_threads
from gna._paths import PathLike, known_suffix, write_atomically
from gna.models.sar.echoes import pieces
from gna.models.sar.radar import Radar

_LONGEST_SIDE = 4096
# Of the pixels, in percent, so many are black and so many are not white.
_BLACK, _WHITE = 2, 99.8
# In dB. Among few bright points, white stays so far above the mean, and black so near to white.
_ABOVE_MEAN, _DEPTH = 10, 35


def check_format(path: PathLike) -> None:
    known_suffix(path, (".png",), "draw")
    _figures.matplotlib()


class Picture:
    """Mean intensity in dB, in cells that are about square. Lines run down, and range across."""

    def __init__(self, radar: Radar, shape: tuple[int, int]) -> None:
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
        grey = (255 * np.clip((level - black) / (white - black), 0, 1)).astype(np.uint8)
        with write_atomically(path) as temporary:
            _figures.matplotlib("PIL.Image").fromarray(grey).save(temporary, "png")

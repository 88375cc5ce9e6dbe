"""How a scene is cut along azimuth into overlapping blocks that fit the memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from gna import OutOfMemoryError, WiringError
from gna.application import Array
from gna.models.sar.padding import Padding
from gna.models.sar.radar import Radar

# Pulses on each side of a block for the cubic interpolation.
_SPARE = 3
# No array of the chain has more samples.
MOST_SAMPLES = 2**30
# At this many margins to a block, an eighth of the work is done twice.
_MARGINS_A_BLOCK = 16
# Shorter blocks spend their time on launches and waits.
_FEWEST_SAMPLES = 2**22
# The rest of the memory is for the interpreter, the libraries and the pieces of files.
_SHARE = 0.75


@dataclass(frozen=True)
class Blocks:
    """Each has `lines`, of which it drops `margin` at both ends, and reads as many `pulses`."""

    lines: int
    margin: int
    pulses: int
    first_pulses: tuple[int, ...]
    workers: int = 1

    @property
    def kept(self) -> int:
        return self.lines - 2 * self.margin

    def first_line(self, block: int) -> int:
        return block * self.kept - self.margin

    def __len__(self) -> int:
        return len(self.first_pulses)


@dataclass(frozen=True)
class Room:
    """In bytes. `device` is None on the CPU."""

    host: float
    device: float | None


@dataclass(frozen=True)
class Scene:
    radar: Radar
    pulses: int
    samples: int
    itemsize: int
    x: Array | None  # Of the antenna, at each pulse.
    padding: Padding

    def whole(self) -> Blocks:
        return Blocks(self.radar.lines(self.pulses), 0, self.pulses, (0,))

    def cut(self, lines: int, workers: int = 1) -> Blocks:
        radar, margin = self.radar, self.radar.margin(self.samples)
        if not isinstance(lines, Integral) or isinstance(lines, bool):
            raise WiringError(f"`block` must be a whole number of lines, not {lines!r}.")
        if lines <= 2 * margin:
            raise WiringError(
                f"A block of {lines} lines keeps none: it must be longer than its two margins "
                f"of {margin} lines."
            )
        if lines * radar.presum * self.samples > MOST_SAMPLES:
            raise WiringError(f"A block of {lines} lines has more than {MOST_SAMPLES} samples.")
        starts = np.arange(0, radar.lines(self.pulses), lines - 2 * margin) - margin
        if self.x is None:
            count, firsts = lines * radar.presum, starts * radar.presum
        else:
            # Uneven speed makes the numbers of pulses drift from those of lines.
            edges = self.x[0] + radar.line_spacing * np.array([starts, starts + lines])
            low, high = np.searchsorted(self.x, edges) + [[-_SPARE], [_SPARE]]
            count = min(int((high - low).max()), self.pulses)
            firsts = np.clip(low, 0, self.pulses - count)
        return Blocks(int(lines), margin, int(count), tuple(firsts.tolist()), workers)

    def needs(self, blocks: Blocks, gpu: bool) -> Room:
        row = (self.samples + 2 * self.padding.guard) * self.itemsize
        echoes = row * max(blocks.pulses, blocks.lines * self.radar.presum)
        image = row * blocks.lines
        if not blocks.margin:
            # The chain's variable takes a copy, which on the CPU then works in the original's room.
            host, image = 2 * echoes + image, row * self.padding.lines
            work = 2 * image
        else:
            # A stream reads a block ahead of its workers, and the variable holds one more. Each
            # has four results with a quarter to spare, and the caller may hold another.
            ahead = min(blocks.workers + 1, len(blocks))
            host, work = (ahead + 1) * echoes + (5 * blocks.workers + 1) * image, echoes + 2 * image
        if gpu:
            return Room(host, blocks.workers * (3 * echoes + 2 * image))
        return Room(host + blocks.workers * work, None)

    def fits(self, blocks: Blocks, room: Room) -> bool:
        needed = self.needs(blocks, room.device is not None)
        return (
            blocks.pulses * self.samples <= MOST_SAMPLES
            and needed.host <= _SHARE * room.host
            and (needed.device or 0) <= _SHARE * (room.device or 0)
        )

    def choose(self, room: Room, lines: int | None = None) -> Blocks:
        """The whole scene if it fits and `lines` is None, and else the fastest blocks that do."""
        if lines is None and self.fits(self.whole(), room):
            return self.whole()
        # One worker has all the CPU's threads. On a GPU, two overlap the copies with the kernels.
        workers = (1,) if room.device is None else (1, 2, 3)
        lengths = self._lengths() if lines is None else [lines]
        options = [self.cut(length, count) for length in lengths for count in workers]
        if fitting := [blocks for blocks in options if self.fits(blocks, room)]:
            return max(fitting, key=self._speed)
        gpu = room.device is not None
        least = min((self.needs(b, gpu) for b in options or [self.whole()]), key=lambda n: n.host)
        raise OutOfMemoryError(
            f"{'A block of so many lines' if lines else 'Even the shortest block'} needs "
            f"{_size(least, 1 / _SHARE)}, but there is room for {_size(room)}."
        )

    def _lengths(self) -> Iterator[int]:
        """Those that FFTs are fast at, from 2.5 margins up to where more would gain little."""
        margin, line = self.radar.margin(self.samples), self.radar.presum * self.samples
        enough = max(_MARGINS_A_BLOCK * margin, _FEWEST_SAMPLES // line)
        enough = min(enough, self.radar.lines(self.pulses) + 2 * margin)
        for power in range(5, 31):
            for length in (5 << power - 3, 6 << power - 3, 1 << power):
                if length >= 2.5 * margin and length * line <= MOST_SAMPLES:
                    yield length
            if 1 << power >= enough:
                return

    def _speed(self, blocks: Blocks) -> float:
        """A rough measure, for ranking only."""
        overlap = (1.0, 1.4, 1.45)[min(blocks.workers, len(blocks)) - 1]
        radix = 1.0 if blocks.lines.bit_count() == 1 else 0.9
        return overlap * radix / (len(blocks) * blocks.lines)


def _size(room: Room, factor: float = 1.0) -> str:
    host = f"{factor * room.host / 1e9:.3g} GB"
    return (
        host if room.device is None else f"{host}, and {factor * room.device / 1e9:.3g} on the GPU"
    )

"""Taking a scene of any length through the chain."""

import math
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

import gna
from gna import EvaluationError, WiringError
from gna.application import (
    Array,
    PathLike,
    Progress,
    advice,
    as_array,
    current_device,
    free_memory,
    in_threads,
    progress_bar,
)
from gna.models.sar import image_files
from gna.models.sar.blocks import Room, Scene
from gna.models.sar.chain import Chain
from gna.models.sar.echoes import as_echoes, complex_type, pieces
from gna.models.sar.motion import warn_of_track
from gna.models.sar.padding import Padding
from gna.models.sar.radar import Radar

Strips = Generator[NDArray[Any], None, None]


class Focusing:
    """A scene, made ready to be focused on the device of the surrounding scope.

    Iterating over it gives the image in strips of consecutive lines. A scene that fits the memory
    is one strip, and any other goes through a stream in overlapping blocks.

    echoes: complex (pulse, sample), I/Q pairs (pulse, sample, 2), or what `read_echoes` gives.
    track: x, y and z of the antenna at each pulse. Without it, no motion is compensated.
    gain: factors on the amplitude, as {"range": one a sample, "pulse": one a pulse}.
    filter: a factor for each range frequency, in the order of an FFT.
    dtype: complex64 or complex128; by default the latter only for echoes in double precision.
    memory: the most bytes to take on the host, and again on the GPU; by default what is free.
    block: the lines in a block, in place of a choice by memory.

    It then has the image's `shape` and `dtype`, the number of `blocks` and their `block_lines`,
    `start`, the x of the first pulse, and after a run the count of `blank_pulses`.
    """

    def __init__(
        self,
        radar: Radar,
        echoes: Any,
        track: ArrayLike | None = None,
        *,
        gain: Mapping[str, ArrayLike] | None = None,
        filter: ArrayLike | None = None,
        dtype: DTypeLike | None = None,
        memory: float | None = None,
        block: int | None = None,
        progress: Progress = False,
    ) -> None:
        if not isinstance(radar, Radar):
            raise WiringError(f"Expected a Radar first, but got a {type(radar).__name__}.")
        self._radar, self._echoes, self._filter = radar, as_echoes(echoes), filter
        self._device, self._progress = current_device(), progress
        pulses, samples = self._echoes.shape
        self._track = None if track is None else radar.check_track(track, pulses)
        self._gain = _checked_gain(
            {} if gain is None else gain, {"pulse": pulses, "range": samples}
        )
        self.shape = radar.lines(pulses), samples
        self.dtype = self._echoes.dtype if dtype is None else complex_type(dtype)
        self.blank_pulses = self._counted = 0
        self.start, x = 0.0, None
        if self._track is not None:
            self.start, x = float(self._track[0, 0]), self._track[:, 0]
            warn_of_track(radar, self._track, samples)
        self._padding = Padding.around(radar, *self.shape, self._track, filter is not None)
        scene = Scene(radar, pulses, samples, self.dtype.itemsize, x, self._padding)
        self._blocks = scene.choose(self._room(memory), block)
        self.blocks, self.block_lines = len(self._blocks), self._blocks.lines

    def _room(self, memory: float | None) -> Room:
        if memory is not None and not (isinstance(memory, Real) and memory > 0):
            raise WiringError(f"`memory` must be a positive number of bytes, not {memory!r}.")
        cap = memory or math.inf
        device = min(free_memory("cuda"), cap) if self._device == "cuda" else None
        return Room(min(free_memory("cpu"), cap), device)

    def __repr__(self) -> str:
        return f"<Focusing to {self.shape} in {self.blocks} block(s) on {self._device}>"

    def __iter__(self) -> Strips:
        self.blank_pulses = self._counted = done = 0
        strips = self._in_blocks() if self._blocks.margin else self._whole()
        try:
            with closing(strips), progress_bar(self._progress, "focusing", "lines") as show:
                for strip in strips:
                    yield strip
                    show(done := done + len(strip), self.shape[0])
        except EvaluationError:
            # The chain finds that a sample is not finite, and this finds which.
            deque(self._echoes.stretches(self.dtype), maxlen=0)
            raise

    def save(self, path: PathLike, watch: Callable[[NDArray[Any]], object] | None = None) -> None:
        """Write the image as .npy, as .h5, or for ENVI as .img or .slc with a .hdr beside it.

        `watch` is given each strip on its way, as `Sharpness().add` may be.
        """

        def watched(strips: Strips) -> Iterator[NDArray[Any]]:
            for strip in strips:
                if watch:
                    watch(strip)
                yield strip

        facts = image_files.image_facts(self._radar, self.shape[1], self.start)
        facts |= self._radar.settings()
        with closing(iter(self)) as strips:
            image_files.write_strips(path, "image", watched(strips), self.shape, self.dtype, facts)

    def _read(self, buffer: NDArray[Any], first: int) -> NDArray[Any]:
        self._echoes.read_into(buffer, first)
        new = buffer[max(self._counted - first, 0) : max(len(self._echoes) - first, 0)]
        self._counted = max(self._counted, first + len(buffer))

        def blanks(rows: slice) -> int:
            suspects = new[rows][new[rows, new.shape[1] // 2] == 0]
            return int(np.count_nonzero(~(suspects.view(suspects.real.dtype) != 0).any(axis=1)))

        self.blank_pulses += sum(in_threads(blanks, pieces(*new.shape)))
        return buffer

    def _gain_from(self, first: int, pulses: int) -> dict[str, Array]:
        gain = dict(self._gain)
        if "pulse" in gain:
            gain["pulse"] = gain["pulse"].take(np.arange(first, first + pulses), mode="clip")
        return gain

    def _chain(self, echoes: NDArray[Any], lines: int | None = None) -> Chain:
        track = None if self._track is None else self._track[: len(echoes)]
        gain = self._gain_from(0, len(echoes)) or None
        padding = self._padding if lines is None else self._padding.of_block(lines)
        with getattr(gna, self._device):
            return Chain(
                self._radar,
                echoes,
                track,
                lines=lines,
                gain=gain,
                filter=self._filter,
                padding=padding,
            )

    def _whole(self) -> Strips:
        chain = self._chain(self._read(np.empty(self._echoes.shape, self.dtype), 0))
        image = gna.plan(chain.image, vary=[chain.echoes])()
        del chain
        yield image

    def _in_blocks(self) -> Strips:
        blocks, shape = self._blocks, (self._blocks.pulses, self.shape[1])
        chain = self._chain(np.zeros(shape, self.dtype), blocks.lines)
        names = ["echoes", *(["track", "start"] if self._track is not None else [])]
        names += ["pulse_gain"] if "pulse" in self._gain else []
        sources = [getattr(chain, name) for name in names]
        stream = gna.stream({"image": chain.image}, sources, lanes=blocks.workers)
        allocate: Any = gna.pinned_empty if self._device == "cuda" else np.empty
        # The stream reads a buffer in place until it has given that block's image.
        busy: deque[NDArray[Any]] = deque()
        free: list[NDArray[Any]] = []

        def inputs() -> Iterator[tuple[Any, ...]]:
            for number, first in enumerate(blocks.first_pulses):
                busy.append(free.pop() if free else allocate(shape, self.dtype))
                start = self.start + blocks.first_line(number) * self._radar.line_spacing
                values = {
                    "echoes": self._read(busy[-1], first),
                    "track": None if self._track is None else self._track[first:][: blocks.pulses],
                    "start": np.array(start),
                    "pulse_gain": self._gain_from(first, blocks.pulses).get("pulse"),
                }
                yield tuple(values[name] for name in names)

        with closing(stream(inputs())) as chunks:
            for number, chunk in enumerate(chunks):
                free.append(busy.popleft())
                kept = min(blocks.kept, self.shape[0] - number * blocks.kept)
                yield chunk["image"][blocks.margin : blocks.margin + kept]


def _checked_gain(gain: Mapping[str, ArrayLike], sizes: Mapping[str, int]) -> dict[str, Array]:
    if not isinstance(gain, Mapping):
        raise WiringError('`gain` is a dict, such as {"range": factors} or {"pulse": factors}.')
    checked = {}
    for name, factors in gain.items():
        if name not in sizes:
            raise WiringError(f'There is no gain by "{name}". {advice(str(name), sizes)}')
        values = as_array(factors, f"The gain by {name}")
        if values.shape != (sizes[name],) or values.dtype.kind not in "iuf":
            raise WiringError(
                f"The gain by {name} needs {sizes[name]} real numbers, but is {values.dtype} of "
                f"shape {values.shape}."
            )
        if not (finite := np.isfinite(values)).all():
            raise WiringError(f"The gain by {name} is not finite at {finite.argmin()}.")
        checked[name] = values.astype(float)
    return checked


def focus(
    radar: Radar, echoes: Any, track: ArrayLike | None = None, **options: Any
) -> NDArray[Any]:
    """The complex image, (line, sample), in memory. The options are those of `Focusing`."""
    focusing = Focusing(radar, echoes, track, **options)
    if (size := math.prod(focusing.shape) * focusing.dtype.itemsize) > free_memory("cpu"):
        raise gna.OutOfMemoryError(
            f"The image takes {size / 1e9:.3g} GB, more than is free. Write it with Focusing.save."
        )
    image, done = np.empty(focusing.shape, focusing.dtype), 0
    for strip in focusing:
        image[done : (done := done + len(strip))] = strip
    return image

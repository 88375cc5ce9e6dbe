"""Echoes in any stored form, turned into complex samples a few pulses at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import nullcontext
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gna import DataError, WiringError
from gna.application import as_array, blaming, in_threads

_PIECE_SAMPLES = 2**19
# Of an array that lies column by column, so many make whole cache lines of the rows.
_COLUMNS = 32
_PAIRS = (("r", "i"), ("re", "im"), ("real", "imag"), ("i", "q"))


def pieces(rows: int, samples: int, size: int = _PIECE_SAMPLES) -> list[slice]:
    """Consecutive rows, about `size` samples at a time."""
    step = max(size // max(samples, 1), 1)
    return [slice(first, min(first + step, rows)) for first in range(0, rows, step)]


def complex_type(dtype: DTypeLike) -> np.dtype[Any]:
    if dtype not in (np.complex64, np.complex128, complex, "complex64", "complex128"):
        raise WiringError(f"`dtype` must be complex64 or complex128, not {dtype!r}.")
    return np.dtype(dtype)


def _pair_names(dtype: np.dtype[Any]) -> tuple[str, str] | None:
    names = {name.casefold(): name for name in dtype.names or ()}
    for real, imaginary in _PAIRS:
        if set(names) == {real, imaginary} and all(dtype[k].kind in "iuf" for k in (0, 1)):
            return names[real], names[imaginary]
    return None


def holds_echoes(shape: tuple[int, ...], dtype: np.dtype[Any]) -> bool:
    if dtype.kind in "iuf":
        return len(shape) == 3 and shape[2] == 2
    return len(shape) == 2 and (dtype.kind == "c" or _pair_names(dtype) is not None)


class Echoes:
    """Complex samples of shape (pulse, sample) that are read only when asked for.

    Slice it by pulses, or give it to `np.asarray` for all of them.
    """

    def __init__(self, stored: Any, source: str | None = None, bias: float | None = None) -> None:
        shape, dtype = tuple(stored.shape or ()), stored.dtype
        if not holds_echoes(shape, dtype):
            raise WiringError(
                "Echoes are complex, of shape (pulses, samples), or I/Q pairs of shape "
                f"(pulses, samples, 2), but these are {dtype} of shape {shape}."
            )
        if 0 in shape:
            raise WiringError(f"There are no echoes: their shape is {shape}.")
        self._names = _pair_names(dtype)
        part = dtype[0] if self._names else np.zeros((), dtype).real.dtype
        if part.kind == "u" and bias is None:
            raise WiringError(
                "Unsigned samples need a `bias`, the value that stands for zero, such as "
                f"{np.iinfo(part).max / 2}."
            )
        if bias is not None and not (isinstance(bias, Real) and math.isfinite(bias)):
            raise WiringError(f"`bias` must be a finite number, not {bias!r}.")
        self._stored, self._bias, self.source = stored, bias, source
        self.shape: tuple[int, int] = shape[0], shape[1]
        self.dtype = np.dtype(complex if part.kind == "f" and part.itemsize > 4 else np.complex64)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, pulses: slice) -> NDArray[Any]:
        if not isinstance(pulses, slice) or pulses.step not in (None, 1):
            raise WiringError(f"Echoes are sliced by consecutive pulses, not by {pulses!r}.")
        wanted = range(len(self))[pulses]
        return self.read_into(np.empty((len(wanted), self.shape[1]), self.dtype), wanted.start)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[:], dtype)

    def __repr__(self) -> str:
        return f"<Echoes of {self.shape[0]} pulses by {self.shape[1]} samples>"

    def read_into(self, out: NDArray[Any], first: int) -> NDArray[Any]:
        """Fill a C-ordered array from pulse `first` on. Pulses beyond either end are zero."""
        begin = min(max(-first, 0), len(out))
        end = max(min(len(self) - first, len(out)), begin)
        out[:begin] = out[end:] = 0
        inside, first, samples = out[begin:end], first + begin, self.shape[1]
        width = _COLUMNS if getattr(self._stored, "by_columns", False) else samples

        def fill(tile: tuple[slice, slice]) -> None:
            rows, columns = tile
            pulses = slice(first + rows.start, first + rows.stop)
            self._convert(self._stored[pulses, columns], inside[tile])

        stripes = pieces(samples, 1, width)
        with blaming(self.source) if self.source else nullcontext():
            in_threads(fill, ((rows, c) for rows in pieces(len(inside), width) for c in stripes))
        return out

    def _convert(self, stored: NDArray[Any], out: NDArray[Any]) -> None:
        with np.errstate(over="ignore", invalid="ignore"):
            if self._names:
                out.real, out.imag = (stored[name] for name in self._names)
            elif stored.ndim == 3:
                out[..., None].view(out.real.dtype)[...] = stored
            else:
                out[...] = stored
        if self._bias:
            out -= complex(self._bias, self._bias)

    def stretches(self, dtype: DTypeLike, overlap: int = 0) -> Iterator[tuple[int, NDArray[Any]]]:
        """All pulses, some at a time, with the number of the first. They must be finite."""
        for rows in pieces(*self.shape, 4 * _PIECE_SAMPLES):
            count = min(rows.stop + overlap, len(self)) - rows.start
            stretch = self.read_into(np.empty((count, self.shape[1]), dtype), rows.start)
            if not (finite := np.isfinite(stretch)).all():
                pulse, sample = divmod(int(finite.argmin()), self.shape[1])
                raise self.error(
                    f"pulse {rows.start + pulse} is not finite in {stretch.dtype}: sample "
                    f"{sample} is {stretch[pulse, sample]}. Set lost pulses to zero."
                )
            yield rows.start, stretch

    def error(self, cause: str) -> DataError:
        return DataError(f"{self.source or 'The echoes'}: {cause}")


def as_echoes(echoes: Any) -> Echoes:
    if isinstance(echoes, Echoes):
        return echoes
    if isinstance(echoes, list | tuple) or hasattr(echoes, "to_numpy"):
        echoes = as_array(echoes, "The echoes")
    if not isinstance(getattr(echoes, "dtype", None), np.dtype):
        raise WiringError(
            f"Echoes are an array or what read_echoes gives, not a {type(echoes).__name__}."
        )
    return Echoes(np.ma.filled(echoes, 0) if np.ma.isMA(echoes) else echoes)

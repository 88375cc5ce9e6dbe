"""Fourier transforms, convolution and resampling along a named axis."""

from typing import Any

import numpy as np

from gna import _core
from gna.base.errors import WiringError
from gna.base.resources import require_room
from gna.base.spelling import advice
from gna.graph.axes import Axis
from gna.graph.output import Operand, Output, apply
from gna.graph.ranges import require_number
from gna.graph.sources import along, as_output, constant
from gna.ops.algebra import contract, in_precision_of, take

MODES = ("full", "same", "valid")
METHODS = ("auto", "direct", "fft")
# A direct convolution holds a product for each entry and tap. With more, transforms are used.
MOST_DIRECT_PRODUCTS = 2**24
FEWEST_TRANSFORMED_TAPS = 16


def _as_complex(x: Output) -> Output:
    return Output(_core.as_complex(as_output(x, "array to transform")._raw))


def fft(x: Output, over: str, *, to: str | None = None) -> Output:
    """The discrete Fourier transform along an axis, as `numpy.fft.fft`. `to` renames that axis.

    >>> import gna
    >>> fft(gna.constant([1.0, 2.0], axes="time"), "time").data
    array([ 3.+0.j, -1.+0.j])
    """
    return apply("FFT", _as_complex(x), over=over, to=to)


def ifft(x: Output, over: str, *, to: str | None = None) -> Output:
    """The inverse of `fft`, which divides by the length."""
    return apply("InverseFFT", _as_complex(x), over=over, to=to)


def fast_length(samples: int) -> int:
    """The least length from `samples` up that both devices transform quickly, to pad to.

    >>> fast_length(2113)
    2304
    """
    require_number("samples", samples, 1, 2**40, whole=True)
    return _core.fast_length(int(samples))


def convolve(
    x: Output, kernel: Operand, over: str, *, mode: str = "full", method: str = "auto"
) -> Output:
    """The sum over k of kernel[k] x[n - k] along an axis, as `scipy.signal.convolve` has it.

    kernel: along an axis of that name too, of any length. Other axes align.
    mode: "full" has every n with a term, "same" the middle of those along x's own axis, and
        "valid" those for which the shorter array lies within the longer.
    method: "direct" keeps the relative accuracy of tails. "fft" is for long arrays, and is accurate
        relative to the largest entry. "auto" takes it for more than 2^24 products.

    >>> convolve(constant([0.0, 4.0, 0.0, 8.0], "t"), [0.25, 0.5, 0.25], "t", mode="same").data
    array([1., 2., 3., 4.])
    """
    for name, given, known in (("mode", mode, MODES), ("method", method, METHODS)):
        if given not in known:
            raise WiringError(f"There is no {name} {given!r}. {advice(str(given), known)}")
    axis = as_output(x, "array to convolve").axis(over)
    taps = along(kernel, over, x)
    n, k = axis.size, taps.axis(over).size
    if not (n and k):
        raise WiringError(f'A convolution needs entries along "{over}", in x and in the kernel.')
    start, kept = {
        "full": (0, Axis(over, n + k - 1)),
        "same": ((k - 1) // 2, axis),
        "valid": (min(n, k) - 1, Axis(over, abs(n - k) + 1)),
    }[mode]
    if method == "auto":
        is_long = kept.size * min(n, k) > MOST_DIRECT_PRODUCTS
        method = "fft" if is_long and min(n, k) >= FEWEST_TRANSFORMED_TAPS else "direct"
    pair = (x, taps) if k <= n else (taps, x)
    wire = _by_transforms if method == "fft" else _by_products
    return wire(*pair, start + np.arange(kept.size), kept).transpose(*x.axes)


def _padded(x: Output, over: str, places: Any, axes: list[Axis]) -> Output:
    inside = (places >= 0) & (places < x.axis(over).size)
    return take(x, over, constant(np.where(inside, places, -1), axes))


def _by_products(longer: Output, shorter: Output, places: Any, kept: Axis) -> Output:
    over = kept.name
    tap = Axis(f"{over} tap", shorter.axis(over).size)
    require_room(16 * tap.size * kept.size, "A direct convolution")
    with in_precision_of(longer, shorter):
        windows = _padded(longer, over, places[:, None] - np.arange(tap.size), [kept, tap])
    return contract(windows, shorter.rename({over: tap}), over=tap.name)


def _by_transforms(a: Output, b: Output, places: Any, kept: Axis) -> Output:
    over = kept.name
    long = Axis(over, fast_length(a.axis(over).size + b.axis(over).size - 1))
    with in_precision_of(a, b):
        first, second = (fft(_padded(x, over, np.arange(long.size), [long]), over) for x in (a, b))
        y = take(ifft(first * second, over), over, constant(places, kept))
    return y if a._raw.is_complex or b._raw.is_complex else y.real


def resample(x: Output, over: str, positions: Operand, *, taps: int = 4) -> Output:
    """x at fractional positions along an axis, by the polynomial through `taps` nearest entries.

    Entries beyond the ends count as zero. The axes of `positions` take the place of `over`; bare
    numbers keep its name.

    >>> import gna
    >>> resample(gna.constant([0.0, 1.0, 8.0, 27.0], axes="i"), "i", [1.5]).data
    array([3.375])
    """
    at = along(positions, over)
    with in_precision_of(as_output(x, "array to resample")):
        return apply("Resample", x, at, over=over, taps=taps)

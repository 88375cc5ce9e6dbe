"""Fourier transforms and resampling along a named axis."""

from contextlib import nullcontext

from gna import _core
from gna.base.runtime import precision
from gna.graph.output import Operand, Output, apply
from gna.graph.ranges import require_number
from gna.graph.sources import along, as_output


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


def resample(x: Output, over: str, positions: Operand, *, taps: int = 4) -> Output:
    """x at fractional positions along an axis, by the polynomial through `taps` nearest entries.

    Entries beyond the ends count as zero. The axes of `positions` take the place of `over`; bare
    numbers keep its name.

    >>> import gna
    >>> resample(gna.constant([0.0, 1.0, 8.0, 27.0], axes="i"), "i", [1.5]).data
    array([3.375])
    """
    real = as_output(x, "array to resample")._raw.dtype
    at = along(positions, over)
    # Positions stay float64 beside float32 values.
    with precision(real) if real == "float32" and not _core.placement()[1] else nullcontext():
        return apply("Resample", x, at, over=over, taps=taps)

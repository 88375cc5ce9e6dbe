"""What NumPy's and SciPy's functions wire when they are given an output."""

from __future__ import annotations

import inspect
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from gna.base.errors import NoEntry, Unsupported
from gna.graph.axes import Axis, is_several
from gna.graph.output import Operand, Output, apply, floor_divide, logical, operands, require_axis
from gna.graph.services import services
from gna.graph.sources import along
from gna.ops import elementary, special
from gna.ops.algebra import cumulative_sum, product
from gna.ops.calculus import interpolate
from gna.ops.elementary import exp, floor, log, log1p, maximum, sqrt
from gna.ops.matrices import diag, inner_product, solve, square_axes
from gna.ops.selection import clip, concatenate, stack, where
from gna.ops.signals import convolve

Along = int | str | Sequence[int | str] | None


def _hypot(a: Output, b: Output) -> Output:
    return abs(apply("Complex", a, b))


def _log_add_exp(a: Output, b: Output) -> Output:
    # Each branch is the whole function, so that all slopes are right where a = b.
    first = a >= b
    high, low = where(first, a, b), where(first, b, a)
    return where(abs(high) == math.inf, high + (low != low), high + log1p(exp(low - high)))


_SAME_NAME = "exp expm1 log log1p log10 sqrt sin cos tan sinh cosh tanh floor sign erf erfc"
_INVERSES = "sin cos tan tan2 sinh cosh tanh"

# By the ufunc's name, which serves those of scipy.special without importing it.
UFUNCS: dict[str, Callable[..., Output]] = {
    **{name: getattr(elementary, name) for name in [*_SAME_NAME.split(), "minimum", "maximum"]},
    **{f"arc{name}": getattr(elementary, f"a{name}") for name in _INVERSES.split()},
    **{name: getattr(special, name) for name in ("gammainc", "gammaincc", "erfinv")},
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "floor_divide": floor_divide,
    "remainder": operator.mod,
    "power": operator.pow,
    "float_power": operator.pow,
    "negative": operator.neg,
    "positive": operator.pos,
    "absolute": abs,
    "fabs": abs,
    "conjugate": Output.conj,
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "exp2": lambda x: 2**x,
    "ceil": lambda x: -floor(-x),
    "trunc": lambda x: where(x < 0, -floor(-x), floor(x)),
    "hypot": _hypot,
    "logaddexp": _log_add_exp,
    "heaviside": lambda x, at_zero: where(x == 0, at_zero, maximum(elementary.sign(x), 0)),
    **dict.fromkeys(("deg2rad", "radians"), lambda x: x * (math.pi / 180)),
    **dict.fromkeys(("rad2deg", "degrees"), lambda x: x * (180 / math.pi)),
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": lambda a, b: Output((a == b)._raw),
    "not_equal": lambda a, b: Output((a != b)._raw),
    "isnan": lambda x: apply("NotEqual", x, x),
    "isinf": lambda x: abs(x) == math.inf,
    "isfinite": lambda x: abs(x) < math.inf,
    "logical_and": partial(logical, "Minimum"),
    "logical_or": partial(logical, "Maximum"),
    "logical_xor": partial(logical, "NotEqual"),
    "logical_not": lambda x: x == 0,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "invert": operator.invert,
    "log2": lambda x: log(x) / math.log(2),
    "gammaln": special.lgamma,
    "psi": special.digamma,
    "voigt_profile": special.voigt_profile,
    "ndtr": lambda x: elementary.erfc(x * -math.sqrt(0.5)) / 2,
    "xlogy": lambda x, y: x * log(where((x == 0) & (y <= 0), 1, y)),
}

# For what is not wired, although gna can do it.
OTHERWISE = {
    "einsum": "gna.contract",
    "tensordot": "gna.contract",
    "outer": "a product of two outputs whose axes have different names",
    "histogram": "gna.histogram",
    "trace": "gna.diag(x).sum()",
    "take": "gna.take",
    "fft": "gna.fft",
    "ifft": "gna.ifft",
    "cholesky": "gna.cholesky",
    "inv": "gna.solve",
    "trapezoid": "gna.Quadrature",
    "trapz": "gna.Quadrature",
    "polyval": "gna.polynomial",
    "gamma": "gna.exp(gna.lgamma(x))",
    "select": "gna.where or gna.switch",
    **dict.fromkeys(("hstack", "vstack", "append"), "gna.concatenate or gna.stack"),
    **dict.fromkeys(("reshape", "ravel", "squeeze", "expand_dims"), ".sel, .rename or gna.stack"),
}


def _refusal(name: str, how: str = "") -> Unsupported:
    instead = OTHERWISE.get(name, "gna.call to make a node of your own function")
    return Unsupported(
        f"{name} cannot be wired{how}. Use {instead}, or give it the output's .data for the"
        " present values."
    )


def ufunc(
    function: np.ufunc, method: str, inputs: Sequence[Any], options: Mapping[str, Any]
) -> Any:
    name = function.__name__
    if "out" in options:
        raise Unsupported(
            f"{name} cannot write an output into an array. For a += x, use a = a + x."
        )
    if method != "__call__" or options:
        raise _refusal(name, f" with {min(options)}=" if options else f" with .{method}")
    if name == "matmul":
        return inner_product(*inputs)
    if name not in UFUNCS:
        raise _refusal(name)
    return UFUNCS[name](*map(Output, operands(*inputs)))


def _names(x: Output, axis: Along) -> list[str]:
    """An axis is given by its name, or by its place in `x.axes`."""

    def name(given: Any) -> str:
        if not isinstance(given, Integral):
            require_axis(x, given)
            return str(given)
        if not -x.ndim <= int(given) < x.ndim:
            raise NoEntry(f'"{x.name}" has the axes {x.axes}, and so no axis {given}.')
        return x.axes[int(given)]

    several: Any = x.axes if axis is None else axis if is_several(axis) else [axis]
    return [*map(name, several)]


def _name(x: Output, axis: Along) -> str:
    if len(names := _names(x, axis)) != 1:
        raise Unsupported(f'"{x.name}" has the axes {x.axes}. Choose one with axis=.')
    return names[0]


def _reduction(reduce: Callable[[Output, list[str]], Output]) -> Callable[..., Output]:
    return lambda a, axis=None: reduce(a, _names(a, axis))


def _variance(a: Output, axis: Along = None, *, ddof: float = 0) -> Output:
    over = _names(a, axis)
    deviation = a - a.mean(over)
    squares = abs(deviation) ** 2 if a.dtype.kind == "c" else deviation**2
    return squares.sum(over) / (where(squares, 1, 1).sum(over) - ddof)


def _average(a: Operand, axis: Along = None, weights: Operand | None = None) -> Output:
    x, w = map(Output, operands(a, 1.0 if weights is None else weights))
    over = _names(x, axis)
    return (x * w).sum(over) / where(abs(x), w, w).sum(over)


def _difference(a: Output, n: int = 1, axis: int | str = -1) -> Output:
    name = _name(a, axis)
    if not (isinstance(n, Integral) and n >= 0):
        raise Unsupported(f"The order of a difference is a whole number from 0, not {n!r}.")
    for _ in range(min(n, a.axis(name).size)):
        bare = a.rename({name: Axis(name, a.axis(name).size)})
        a = bare.sel(**{name: slice(1, None)}) - bare.sel(**{name: slice(-1)})
    return a


def _beside(arrays: Sequence[Operand]) -> tuple[Output, list[Output]]:
    """The first output, and all with bare arrays along axes of its names."""
    if (like := next((x for x in arrays if isinstance(x, Output)), None)) is None:
        raise Unsupported("Only the arrays can be outputs here, and not the other arguments.")
    return like, [along(x, like.axes if np.ndim(x) else None, like) for x in arrays]


def _concatenate(arrays: Sequence[Operand], axis: int | str = 0) -> Output:
    like, parts = _beside(arrays)
    return concatenate(parts, _name(like, axis))


def _stack(arrays: Sequence[Operand], axis: Any = 0) -> Output:
    if not isinstance(axis, str | Axis):
        raise Unsupported('The new axis needs a name, as in np.stack(outputs, axis="sample").')
    return stack(_beside(arrays)[1], axis)


def _interp(x: Operand, xp: Operand, fp: Operand, left: Any = None, right: Any = None) -> Output:
    given = [_name(y, -1) for y in (xp, fp) if isinstance(y, Output)]
    over = given[0] if given else "knot"
    knots = along(xp, over, x, fp)
    at = along(x, "point" if np.ndim(x) else None, knots)
    y = interpolate(at, knots, fp, over, outside="hold")
    y = y if left is None else where(at < knots.min(over), left, y)
    return y if right is None else where(at > knots.max(over), right, y)


def _convolve(a: Operand, v: Operand, mode: str = "full") -> Output:
    like, pair = _beside([a, v])
    renamed = (y.rename({_name(y, None): _name(like, None)}) for y in pair)
    x, kernel = sorted(renamed, key=len, reverse=True)
    return convolve(x, kernel, like.axes[0], mode=mode)


def _clip(
    a: Operand, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None
) -> Output:
    return clip(a, min if a_min is None else a_min, max if a_max is None else a_max)


def _solve(a: Operand, b: Operand) -> Output:
    if not isinstance(a, Output):
        like, _ = _beside([b])
        rows = like.axis(_name(like, None))
        a = along(a, [rows, rows.primed], like)
    return solve(a, b, square_axes(a) or a.axes[:1])


def _sinc(x: Output) -> Output:
    # Near 0 the quotient's slopes cancel, so the series stands in.
    t, near = math.pi * x, abs(x) < 0.01
    square, safe = t * t, where(near, 1, t)
    series = 1 - square / 6 * (1 - square / 20 * (1 - square / 42 * (1 - square / 72)))
    return where(near, series, elementary.sin(safe) / safe)


FUNCTIONS: dict[Callable[..., Any], Callable[..., Any]] = {
    np.sum: _reduction(Output.sum),
    np.mean: _reduction(Output.mean),
    np.prod: _reduction(product),
    **dict.fromkeys((np.max, np.amax), _reduction(Output.max)),
    **dict.fromkeys((np.min, np.amin), _reduction(Output.min)),
    np.any: _reduction(lambda x, over: (x != 0).sum(over) > 0),
    np.all: _reduction(lambda x, over: (x == 0).sum(over) == 0),
    np.var: _variance,
    np.std: lambda a, axis=None, *, ddof=0: sqrt(_variance(a, axis, ddof=ddof)),
    np.average: _average,
    np.cumsum: lambda a, axis=None: cumulative_sum(a, _name(a, axis)),
    np.diff: _difference,
    np.where: where,
    np.clip: _clip,
    np.concatenate: _concatenate,
    np.stack: _stack,
    np.dot: lambda a, b: inner_product(a, b) if np.ndim(a) and np.ndim(b) else a * b,
    np.linalg.solve: _solve,
    np.diag: lambda v: diag(v),
    np.transpose: lambda a, axes=None: a.transpose(*_names(a, axes or a.axes[::-1])),
    np.interp: _interp,
    np.convolve: _convolve,
    np.sinc: _sinc,
    np.real: lambda val: val.real,
    np.imag: lambda val: val.imag,
    np.angle: lambda z: z.angle(),
    np.ones_like: lambda a: where(abs(a), 1, 1),
    np.zeros_like: lambda a: where(abs(a), 0, 0),
    np.shape: lambda a: a.shape,
    np.ndim: lambda a: a.ndim,
    np.size: lambda a, axis=None: math.prod(a.axis(name).size for name in _names(a, axis)),
    np.iscomplexobj: lambda x: x.dtype.kind == "c",
}


def array_function(function: Any, arguments: Sequence[Any], options: Mapping[str, Any]) -> Any:
    if (ours := FUNCTIONS.get(function)) is None:
        raise _refusal(function.__name__)
    try:
        inspect.signature(ours).bind(*arguments, **options)
    except TypeError as error:
        raise _refusal(function.__name__, f" with these arguments ({error})") from None
    return ours(*arguments, **options)


services.ufunc, services.array_function = ufunc, array_function

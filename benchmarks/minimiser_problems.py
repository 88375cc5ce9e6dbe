"""Standard least-squares problems, each written once for NumPy and for gna.

A problem's residuals are a list of numbers and arrays. They are computed from a module `m`, which
has `exp` and the like and turns data into a `column`, and from the parameters.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

Residuals = Callable[..., list[Any]]
PI = np.pi


@dataclass
class Problem:
    """minima: the sums of squares at the minima that are published, the global one first."""

    name: str
    residuals: Residuals
    start: Sequence[float]
    minima: Sequence[float]
    slack: float

    def is_minimum(self, value: float) -> bool:
        """Within the slack, and the six digits that are published."""
        return any(abs(value - known) < self.slack + 2e-5 * known for known in self.minima)


def _peaks(m: Any, x: Any, a: Any, k: Any, *b: Any) -> Any:
    peaks = sum(height * m.exp(-(((x - at) / width) ** 2)) for height, at, width in (b[:3], b[3:]))
    return a * m.exp(-k * x) + peaks


def _decays(m: Any, x: Any, *b: Any) -> Any:
    return sum(b[i] * m.exp(-b[i + 1] * x) for i in (0, 2, 4))


def _rational(m: Any, x: Any, *b: Any) -> Any:
    top = len(b) // 2 + 1
    below = 1 + sum(c * x ** (k + 1) for k, c in enumerate(b[top:]))
    return (b[0] + sum(c * x ** (k + 1) for k, c in enumerate(b[1:top]))) / below


def _cycles(m: Any, x: Any, mean: Any, *b: Any) -> Any:
    cycles = [(12, *b[:2]), b[2:5], b[5:]]
    return mean + sum(c * m.cos(2 * PI * x / t) + s * m.sin(2 * PI * x / t) for t, c, s in cycles)


NIST: dict[str, Callable[..., Any]] = {
    "Bennett5": lambda m, x, a, b, c: a * (b + x) ** (-1 / c),
    "BoxBOD": lambda m, x, a, b: a * (1 - m.exp(-b * x)),
    "Chwirut1": lambda m, x, a, b, c: m.exp(-a * x) / (b + c * x),
    "Chwirut2": lambda m, x, a, b, c: m.exp(-a * x) / (b + c * x),
    "DanWood": lambda m, x, a, b: a * x**b,
    "ENSO": _cycles,
    "Eckerle4": lambda m, x, a, b, c: a / b * m.exp(-0.5 * ((x - c) / b) ** 2),
    **dict.fromkeys(["Gauss1", "Gauss2", "Gauss3"], _peaks),
    **dict.fromkeys(["Hahn1", "Kirby2", "Thurber"], _rational),
    **dict.fromkeys(["Lanczos1", "Lanczos2", "Lanczos3"], _decays),
    "MGH09": lambda m, x, a, b, c, d: a * (x**2 + b * x) / (x**2 + c * x + d),
    "MGH10": lambda m, x, a, b, c: a * m.exp(b / (x + c)),
    "MGH17": lambda m, x, a, b, c, d, e: a + b * m.exp(-d * x) + c * m.exp(-e * x),
    "Misra1a": lambda m, x, a, b: a * (1 - m.exp(-b * x)),
    "Misra1b": lambda m, x, a, b: a * (1 - (1 + b * x / 2) ** -2),
    "Misra1c": lambda m, x, a, b: a * (1 - (1 + 2 * b * x) ** -0.5),
    "Misra1d": lambda m, x, a, b: a * b * x / (1 + b * x),
    "Nelson": lambda m, x, z, a, b, c: a - b * x * m.exp(-c * z),
    "Rat42": lambda m, x, a, b, c: a / (1 + m.exp(b - c * x)),
    "Rat43": lambda m, x, a, b, c, d: a / (1 + m.exp(b - c * x)) ** (1 / d),
    "Roszman1": lambda m, x, a, b, c, d: a - b * x - m.atan(c / (x - d)) / PI,
}


def nist(folder: Path) -> Iterator[Problem]:
    """NIST's regressions from both starts, with residuals in units of their certified scatter."""
    for name, curve in NIST.items():
        text = (folder / f"{name}.dat").read_text("ascii")
        table = np.loadtxt(re.findall(r"(?m)^ *b\d+ *=(.*)$", text))
        squares, scatter = (
            float(re.findall(rf"Residual {what}:\s*(\S+)", text)[0])
            for what in ("Sum of Squares", "Standard Deviation")
        )
        y, *xs = np.loadtxt(text.splitlines()[60:]).T
        y = np.log(y) if name == "Nelson" else y

        def residuals(m: Any, *b: Any, given: Any = (curve, xs, y, scatter)) -> list[Any]:
            curve, xs, y, scatter = given
            return [(curve(m, *map(m.column, xs), *b) - m.column(y)) / scatter]

        # Lanczos1's residuals are of 10^-13, and its data round by a hundredth of that.
        slack = 0.3 if name == "Lanczos1" else 0.01
        for k in (0, 1):
            yield Problem(f"{name} {k + 1}", residuals, table[:, k], [squares / scatter**2], slack)


def _steps(m: Any, count: int, size: float = 1) -> Any:
    return m.column(size * np.arange(1, count + 1))


def _bard(m: Any, a: Any, b: Any, c: Any) -> list[Any]:
    y = [0.14, 0.18, 0.22, 0.25, 0.29, 0.32, 0.35, 0.39, 0.37, 0.58, 0.73, 0.96, 1.34, 2.1, 4.39]
    u = np.arange(1.0, 16)
    u, v, w = map(m.column, (u, 16 - u, np.minimum(u, 16 - u)))
    return [m.column(y) - a - u / (v * b + w * c)]


def _gaussian(m: Any, a: Any, b: Any, c: Any) -> list[Any]:
    half = [0.0009, 0.0044, 0.0175, 0.054, 0.1295, 0.242, 0.3521]
    t = 4 - _steps(m, 15, 0.5)
    return [a * m.exp(-b * (t - c) ** 2 / 2) - m.column([*half, 0.3989, *half[::-1]])]


def _box(m: Any, a: Any, b: Any, c: Any) -> list[Any]:
    t = _steps(m, 10, 0.1)
    return [m.exp(-t * a) - m.exp(-t * b) - c * (m.exp(-t) - m.exp(-10 * t))]


def _powell(m: Any, a: Any, b: Any, c: Any, d: Any) -> list[Any]:
    return [a + 10 * b, 5**0.5 * (c - d), (b - 2 * c) ** 2, 10**0.5 * (a - d) ** 2]


def _wood(m: Any, a: Any, b: Any, c: Any, d: Any) -> list[Any]:
    valleys = [10 * (b - a**2), 1 - a, 90**0.5 * (d - c**2), 1 - c]
    return [*valleys, 10**0.5 * (b + d - 2), (b - d) / 10**0.5]


def _brown_dennis(m: Any, a: Any, b: Any, c: Any, d: Any) -> list[Any]:
    t = _steps(m, 20, 0.2)
    return [(a + t * b - m.exp(t)) ** 2 + (c + d * m.sin(t) - m.cos(t)) ** 2]


def _biggs(m: Any, *x: Any) -> list[Any]:
    t = _steps(m, 13, 0.1)
    y = m.exp(-t) - 5 * m.exp(-10 * t) + 3 * m.exp(-4 * t)
    return [x[2] * m.exp(-t * x[0]) - x[3] * m.exp(-t * x[1]) + x[5] * m.exp(-t * x[4]) - y]


def _watson(m: Any, *x: Any) -> list[Any]:
    t = _steps(m, 29, 1 / 29)
    slope = sum(k * c * t ** (k - 1) for k, c in enumerate(x) if k)
    return [slope - sum(c * t**k for k, c in enumerate(x)) ** 2 - 1, x[0], x[1] - x[0] ** 2 - 1]


def _varying(m: Any, *x: Any) -> list[Any]:
    moment = sum((k + 1) * (c - 1) for k, c in enumerate(x))
    return [*(c - 1 for c in x), moment, moment**2]


def _trigonometric(m: Any, *x: Any) -> list[Any]:
    rest = len(x) - sum(m.cos(c) for c in x)
    return [rest + (k + 1) * (1 - m.cos(c)) - m.sin(c) for k, c in enumerate(x)]


def _almost_linear(m: Any, *x: Any) -> list[Any]:
    total, product = sum(x), x[0]
    for c in x[1:]:
        product = product * c
    return [*(c + total - len(x) - 1 for c in x[:-1]), product - 1]


def _chain(m: Any, term: Callable[..., Any], x: Sequence[Any]) -> list[Any]:
    padded = [0, *x, 0]
    return [term(k + 1, *padded[k : k + 3]) for k in range(len(x))]


def _boundary(m: Any, *x: Any) -> list[Any]:
    h = 1 / (len(x) + 1)
    return _chain(m, lambda k, a, b, c: 2 * b - a - c + h**2 * (b + k * h + 1) ** 3 / 2, x)


def _chebyquad(m: Any, *x: Any) -> list[Any]:
    before, now, found = [1] * len(x), [2 * c - 1 for c in x], []
    for k in range(1, len(x) + 1):
        found.append(sum(now) / len(x) + (0 if k % 2 else 1 / (k**2 - 1)))
        rows = zip(x, now, before, strict=True)
        before, now = now, [2 * (2 * c - 1) * a - b for c, a, b in rows]
    return found


def _rosenbrock(m: Any, *x: Any) -> list[Any]:
    return [r for a, b in zip(x[::2], x[1::2], strict=True) for r in (10 * (b - a**2), 1 - a)]


def _freudenstein(m: Any, a: Any, b: Any) -> list[Any]:
    return [a - 13 + ((5 - b) * b - 2) * b, a - 29 + ((b + 1) * b - 14) * b]


def _jennrich(m: Any, a: Any, b: Any) -> list[Any]:
    i = _steps(m, 10)
    return [2 + 2 * i - m.exp(i * a) - m.exp(i * b)]


def _helix(m: Any, a: Any, b: Any, c: Any) -> list[Any]:
    turn = m.atan(b / a) / (2 * PI) + m.where(a.real < 0, 0.5, 0)
    return [10 * (c - 10 * turn), 10 * (m.sqrt(a**2 + b**2) - 1), c]


def _gulf(m: Any, a: Any, b: Any, c: Any) -> list[Any]:
    t = np.arange(1, 11) / 100
    y = m.column(25 + (-50 * np.log(t)) ** (2 / 3))
    return [m.exp(-(((y - b) ** 2) ** (c / 2)) / a) - m.column(t)]


_TENTHS = np.arange(1, 11) / 11
# By their numbers in the paper. Its 10, 15 and 17 are among NIST's.
MGH: dict[str, tuple[Residuals, Sequence[float], Sequence[float]]] = {
    "1 Rosenbrock": (_rosenbrock, [-1.2, 1], [0]),
    "2 Freudenstein-Roth": (_freudenstein, [0.5, -2], [0, 48.9842]),
    "3 Powell, badly scaled": (
        lambda m, a, b: [1e4 * a * b - 1, m.exp(-a) + m.exp(-b) - 1.0001],
        [0, 1],
        [0],
    ),
    "4 Brown, badly scaled": (lambda m, a, b: [a - 1e6, b - 2e-6, a * b - 2], [1, 1], [0]),
    "5 Beale": (
        lambda m, a, b: [y - a * (1 - b ** (k + 1)) for k, y in enumerate([1.5, 2.25, 2.625])],
        [1, 1],
        [0],
    ),
    "6 Jennrich-Sampson": (_jennrich, [0.3, 0.4], [124.362]),
    "7 helical valley": (_helix, [-1, 0, 0], [0]),
    "8 Bard": (_bard, [1, 1, 1], [8.21487e-3, 17.4286]),
    "9 Gaussian": (_gaussian, [0.4, 1, 0], [1.12793e-8]),
    "11 Gulf": (_gulf, [5, 2.5, 0.15], [0]),
    "12 Box": (_box, [0, 10, 20], [0]),
    "13 Powell, singular": (_powell, [3, -1, 0, 1], [0]),
    "14 Wood": (_wood, [-3, -1, -3, -1], [0]),
    "16 Brown-Dennis": (_brown_dennis, [25, 5, -5, -1], [85822.2]),
    "18 Biggs": (_biggs, [1, 2, 1, 1, 1, 1], [0, 5.65565e-3]),
    "20 Watson": (_watson, [0] * 9, [1.39976e-6]),
    "21 extended Rosenbrock": (_rosenbrock, [-1.2, 1] * 5, [0]),
    "22 extended Powell": (
        lambda m, *x: _powell(m, *x[:4]) + _powell(m, *x[4:]),
        [3, -1, 0, 1] * 2,
        [0],
    ),
    "23 penalty I": (
        lambda m, *x: [*(1e-5**0.5 * (c - 1) for c in x), sum(c**2 for c in x) - 0.25],
        range(1, 11),
        [7.08765e-5],
    ),
    "25 variably dimensioned": (_varying, 1 - np.arange(1, 11) / 10, [0]),
    "26 trigonometric": (_trigonometric, [0.1] * 10, [0, 2.79506e-5]),
    "27 Brown, almost linear": (_almost_linear, [0.5] * 10, [0, 1]),
    "28 boundary value": (_boundary, _TENTHS * (_TENTHS - 1), [0]),
    "30 Broyden, tridiagonal": (
        lambda m, *x: _chain(m, lambda k, a, b, c: (3 - 2 * b) * b - a - 2 * c + 1, x),
        [-1] * 10,
        [0],
    ),
    "33 linear, rank 1": (
        lambda m, *x: [_steps(m, 10) * sum((k + 1) * c for k, c in enumerate(x)) - 1],
        [1] * 5,
        [90 / 42],
    ),
    "35 Chebyquad": (_chebyquad, np.arange(1, 9) / 9, [3.51687e-3]),
}


def more_garbow_hillstrom(factor: float = 1) -> Iterator[Problem]:
    """Those of their paper of 1981, from `factor` times its starts."""
    for name, (residuals, start, minima) in MGH.items():
        yield Problem(name, residuals, factor * np.array(start, float), minima, 1e-10)

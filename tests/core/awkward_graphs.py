"""Seeded random graphs with large offsets, scales of 10^±9, thresholds and bin edges.

Each term is also computed in extended precision, with a running bound on the rounding error of the
formula as it is written (Higham, Accuracy and Stability of Numerical Algorithms, section 3.3).
"""

import operator
from dataclasses import dataclass

import numpy as np
from random_graphs import spread

import gna

AXES = ("a", "b", "c")
WIDE = np.longdouble


@dataclass(eq=False)
class Term:
    """Arrays have all of AXES, with length 1 along those that the output lacks."""

    output: gna.Output
    wide: np.ndarray
    error: np.ndarray
    bits: np.ndarray | None  # in the graph's precision, where IEEE arithmetic fixes them
    text: str


class AwkwardGraph:
    def __init__(self, seed, dtype, steps):
        self.random, self.dtype = np.random.default_rng(seed), np.dtype(dtype)
        self.unit = WIDE(np.finfo(dtype).eps / 2)
        self.largest = np.finfo(dtype).max ** 0.8
        sizes = [self.pick(choices) for choices in ([2, 3], [9, 40], [50, 600])]
        self.sizes = dict(zip(AXES, sizes, strict=True))
        self.offset = self.pick([1.7e9, -1e12] if dtype == np.float64 else [4096.0, -1e5])
        self.terms, self.variables = [], []
        moves = [self.arithmetic] * 5 + [self.total, self.weighted] * 2
        moves += [self.difference, self.scaled, self.wave, self.threshold, self.root, self.binned]
        with gna.precision(dtype), np.errstate(all="ignore"):
            self.source(settable=True)
            self.difference()
            for _ in range(steps):
                self.pick(moves)()

    def __str__(self):
        lines = [f"t{k} {t.output.axes} = {t.text}" for k, t in enumerate(self.terms)]
        return "\n".join([str(self.sizes), *lines])

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def name(self, term):
        return f"t{self.terms.index(term)}"

    def operand(self):
        return self.pick(self.terms[-2:] if self.random.random() < 0.6 else self.terms)

    def source(self, draw=None, axes=None, settable=None):
        if axes is None:
            axes = tuple(name for name in AXES if self.random.random() < 0.5)
        if settable is None:
            settable = self.random.random() < 0.4
        shape = tuple(self.sizes[name] for name in axes)
        values = draw(shape) if draw else self.random.uniform(-1, 1.5, shape)
        values = np.asarray(values, self.dtype)
        output = (gna.variable if settable else gna.constant)(values, axes)
        bits = spread(values, axes, AXES)
        text = f"{'variable' if settable else 'constant'} near {values.flat[0]:g}"
        self.terms.append(Term(output, WIDE(bits), np.zeros(bits.shape, WIDE), bits, text))
        if settable:
            self.variables.append(output)
        return self.terms[-1]

    def add(self, text, output, wide, error, bits=None):
        """It is left out if the formula itself has no digits left, or nearly overflows."""
        error = error + self.unit * abs(wide)
        size = abs(wide[wide != 0])
        if ((size < self.largest) & (size > 1 / self.largest)).all() and (
            error.max() <= 0.01 * abs(wide).max()
        ):
            self.terms.append(Term(output, wide, error, bits, text))
        return self.terms[-1]

    def combine(self, symbol, x, y):
        apply = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
        wide = apply[symbol](x.wide, y.wide)
        if symbol in "+-":
            error = x.error + y.error
        elif symbol == "*":
            error = x.error * abs(y.wide) + y.error * abs(x.wide) + x.error * y.error
        elif (y.error < 0.1 * abs(y.wide)).all():
            error = (x.error + y.error * abs(wide)) / abs(y.wide)
        else:
            return x
        bits = None if x.bits is None or y.bits is None else apply[symbol](x.bits, y.bits)
        text = f"{self.name(x)} {symbol} {self.name(y)}"
        return self.add(text, apply[symbol](x.output, y.output), wide, error, bits)

    def arithmetic(self):
        x = self.operand()
        y = self.operand() if self.random.random() < 0.6 else self.source()
        self.combine(self.pick("++--***/"), *self.pick([(x, y), (y, x)]))

    def difference(self):
        """Of two times that are far from 0 and near each other, in one of its spellings."""
        sign = self.pick([1, -1])
        x = self.source(lambda shape: self.offset + self.random.normal(size=shape))
        y = self.source(lambda shape: sign * (self.offset + self.random.normal(size=shape)))
        self.combine("-" if sign > 0 else "+", x, y)

    def scaled(self):
        x, scale = self.operand(), 10.0 ** self.pick([-9, -6, 6, 9])
        y = self.source(lambda shape: scale * self.random.uniform(1, 2, shape))
        self.combine(self.pick("**/+"), x, y)

    def wave(self):
        x = self.operand()
        if abs(x.wide).max() < 100:
            name = self.pick(["sin", "exp"])
            wide = getattr(np, name)(x.wide)
            error = x.error * (wide if name == "exp" else 1) + 4 * self.unit * abs(wide)
            self.add(f"{name}({self.name(x)})", getattr(gna, name)(x.output), wide, error)

    def summed(self, text, output, wide, error, over):
        k = AXES.index(over)
        # The bound for a sum in any order has the factor n. Roundings add like a random walk.
        error = error + np.sqrt(self.sizes[over]) * self.unit * abs(wide)
        self.add(text, output, wide.sum(k, keepdims=True), error.sum(k, keepdims=True))

    def total(self):
        if (x := self.operand()).output.axes:
            over = self.pick(x.output.axes)
            self.summed(f"sum {self.name(x)}", x.output.sum(over), x.wide, x.error, over)

    def weighted(self):
        if (x := self.operand()).output.axes:
            over = self.pick(x.output.axes)
            w = self.source(axes=tuple({over: 0, self.pick(AXES): 0}), settable=False)
            output = gna.contract(x.output, w.output, over=over)
            text = f"contract {self.name(x)} {self.name(w)}"
            self.summed(text, output, x.wide * w.wide, x.error * abs(w.wide), over)

    def tied(self):
        """A term whose bits are known, and an input that equals it exactly."""
        x = self.pick([term for term in self.terms if term.bits is not None][-3:])
        axes = tuple(name for name in AXES if name in x.output.axes)
        return x, self.source(lambda shape: x.bits.reshape(shape), axes)

    def exactly(self, text, output, bits):
        bits = bits.astype(self.dtype)
        self.terms.append(Term(output, WIDE(bits), np.zeros(bits.shape, WIDE), bits, text))

    def threshold(self):
        x, y = self.tied()
        form, formula = self.pick(
            [
                ("{} >= {}", lambda m, x, y: x >= y),
                ("{} - {} <= 0", lambda m, x, y: x - y <= 0),
                ("floor({} - {})", lambda m, x, y: m.floor(x - y)),
            ]
        )
        text = form.format(self.name(x), self.name(y))
        self.exactly(text, formula(gna, x.output, y.output), formula(np, x.bits, y.bits))

    def root(self):
        x, y = self.tied()
        text = f"sqrt({self.name(x)} - {self.name(y)})"
        self.exactly(text, gna.sqrt(x.output - y.output), np.sqrt(x.bits - y.bits))

    def binned(self):
        """Into three bins, of which every edge is one of the values."""
        x = self.pick([term for term in self.terms if term.bits is not None][-3:])
        if len(values := np.unique(x.bits)) >= 4:
            edges = np.sort(self.random.choice(values, 4, replace=False)).astype(float)
            counts = gna.histogram({gna.Axis("bin", edges=edges): x.output}, over=x.output.axes)
            middle = np.histogram(x.bits.astype(float), edges)[0][1].reshape(1, 1, 1)
            self.exactly(f"histogram {self.name(x)}", counts.sel(bin=1), middle)

    def check(self, term, got):
        """Regrouping may cost a few more roundings, but no power of ten."""
        error = abs(spread(got, term.output.axes, AXES) - term.wide)
        assert (error <= 8 * term.error).all(), f"{self.name(term)} is off by {error.max()}\n{self}"

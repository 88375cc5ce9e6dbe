"""Seeded random graphs, each step of which is also written in NumPy.

The NumPy side takes complex values, so a step along the imaginary axis gives exact derivatives.
"""

import operator
import os
from collections.abc import Callable
from dataclasses import dataclass
from math import prod

import numpy as np

import gna

SIZES = {
    "small": [1, 2, 2, 3, 3, 4, 5],
    "empty": [0, 0, 1, 2, 3],
    "gemm": [1, 3, 17, 17, 24, 33, 64],
    "tiles": [1, 2, 3, 255, 256, 257, 513, 1023, 1025],
    "threads": [2, 3, 7, 301, 1031, 40_009],
}
LARGEST = 400_000


def seeds(count):
    chosen = os.environ.get("GNA_SEEDS")
    return range(*map(int, chosen.split(":"))) if chosen else range(count)


@dataclass(eq=False)
class Term:
    output: gna.Output
    axes: tuple
    compute: Callable | None  # from the arrays of the operands; None for a source
    operands: tuple = ()
    text: str = ""


def spread(array, axes, onto):
    """The array, ready to broadcast along the axes `onto`."""
    ordered = np.transpose(array, [axes.index(name) for name in onto if name in axes])
    return np.expand_dims(ordered, [k for k, name in enumerate(onto) if name not in axes])


def union(terms):
    return tuple(dict.fromkeys(name for term in terms for name in term.axes))


UNARY = {
    "sin(x)": lambda m, x: m.sin(x),
    "cos(x)": lambda m, x: m.cos(x),
    "sin(2 * x) ** 2": lambda m, x: m.sin(2 * x) ** 2,
    "exp(x / 4)": lambda m, x: m.exp(x / 4),
    "log(1 + x * x)": lambda m, x: m.log(1 + x * x),
    "sqrt(1 + x**2)": lambda m, x: m.sqrt(1 + x**2),
    "-x": lambda m, x: -x,
    "1 - x": lambda m, x: 1 - x,
    "0.5 * x + 1": lambda m, x: 0.5 * x + 1,
    "x**3": lambda m, x: x**3,
    "2**x": lambda m, x: 2**x,
    "tanh(x)": lambda m, x: m.tanh(x),
    "clip(x, -0.31, 0.83)": lambda m, x: m.clip(x, -0.31, 0.83),
    "where(x > 0.21, log(x + 0.4), x)": lambda m, x: m.where(x > 0.21, m.log(x + 0.4), x),
}
BINARY = {
    "x + y": operator.add,
    "x - y": operator.sub,
    "x * y": operator.mul,
    "y * x * 1": lambda x, y: x * y * 1,
    "x * (1 + y)": lambda x, y: x * (1 + y),
    "x / (1 + y**2)": lambda x, y: x / (1 + y**2),
    "(1 + x**2) ** (y / 8)": lambda x, y: (1 + x**2) ** (y / 8),
}
CHOICES = {
    "minimum(x, y + 0.013)": lambda m, x, y, z: m.minimum(x, y + 0.013),
    "maximum(x * z, y + 0.017)": lambda m, x, y, z: m.maximum(x * z, y + 0.017),
    "clip(x, y - 0.51, z + 0.53)": lambda m, x, y, z: m.clip(x, y - 0.51, z + 0.53),
    "where(x < 0.23, y, z)": lambda m, x, y, z: m.where(x < 0.23, y, z),
    "where(x > 0.11, sqrt(x) * y, z)": lambda m, x, y, z: m.where(x > 0.11, m.sqrt(x) * y, z),
    "switch(x > 0.19, [y, x * z])": lambda m, x, y, z: m.switch(x > 0.19, [y, x * z]),
}


class Numpy:
    """NumPy under gna's names. It orders complex numbers by their real parts first."""

    sin, cos, exp, tanh, where = np.sin, np.cos, np.exp, np.tanh, staticmethod(np.where)
    minimum, maximum = np.minimum, np.maximum
    log, sqrt = (staticmethod(np.errstate(invalid="ignore")(f)) for f in (np.log, np.sqrt))

    @staticmethod
    def clip(x, low, high):
        return np.minimum(np.maximum(x, low), high)

    @staticmethod
    def switch(choice, options):
        return np.where(choice, options[1], options[0])


class RandomGraph:
    def __init__(self, seed, sizes="small", steps=10):
        self.random = np.random.default_rng(seed)
        self.sizes = {name: int(self.pick(SIZES[sizes])) for name in "abcd"}
        self.terms, self.values, self.variables = [], {}, []
        self._now, self._large = {}, set()
        for k in range(4):
            self.source(self.some_axes(), settable=k < 3)
        moves = [self.unary] * 2 + [self.binary] * 5 + [self.contract] * 2 + [self.total] * 2
        moves += [self.matvec, self.select, self.take, self.rebin, self.rename, self.transpose]
        moves += [self.choose] * 2 + [self.product, self.running_sum, self.histogram]
        moves += [self.stack, self.cut_and_join, self.wide_sum]
        while sum(term.compute is not None for term in self.terms) < steps:
            self.pick(moves)()
        self.last = self.terms[-1]

    def __str__(self):
        number = {term: k for k, term in enumerate(self.terms)}
        lines = [
            f"t{k} {t.axes} = {t.text} {' '.join(f't{number[o]}' for o in t.operands)}"
            for t, k in number.items()
        ]
        return "\n".join([str(self.sizes), *lines])

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def some(self, choices, least=1):
        count = self.random.integers(min(least, len(choices)), len(choices) + 1)
        return [choices[k] for k in self.random.permutation(len(choices))[:count]]

    def shape(self, axes):
        return tuple(self.sizes[name.rstrip("'")] for name in axes)

    def fits(self, axes):
        return prod(max(size, 1) for size in self.shape(axes)) <= LARGEST and len(axes) <= 5

    def some_axes(self):
        while not self.fits(axes := tuple(self.some("abcd", least=0)[:3])):
            pass
        return axes

    def operand(self):
        """Mostly a recent one, so that graphs get deep, and else any, so that they share."""
        usable = [t for t in self.terms if t not in self._large and "'" not in "".join(t.axes)]
        return self.pick(usable[-2:] if self.random.random() < 0.5 else usable)

    def draw(self, axes):
        return self.random.uniform(-1, 1.5, self.shape(axes))

    def source(self, axes, settable):
        values = self.draw(axes)
        make = gna.variable if settable else gna.constant
        term = Term(make(values, axes, f"t{len(self.terms)}"), axes, None, (), make.__name__)
        self.terms.append(term)
        self.values[term] = self._now[term] = values
        if settable:
            self.variables.append(term)
        return term

    def add(self, text, output, axes, compute, *operands):
        assert sorted(output.axes) == sorted(axes), f"{text}: {output}\n{self}"
        term = Term(output, output.axes, None, operands, text)
        term.compute = lambda *arrays: spread(np.asarray(compute(*arrays)), axes, term.axes)
        self.terms.append(term)
        self._now[term] = term.compute(*(self._now[operand] for operand in operands))
        # Values of order one keep a single absolute tolerance meaningful.
        if (peak := float(np.abs(self._now[term]).max(initial=0))) > 4:
            self._large.add(term)
            self.add(f"x / {peak}", output / peak, term.axes, lambda x: x / peak, term)

    def unary(self):
        x, (text, formula) = self.operand(), self.pick(list(UNARY.items()))
        self.add(text, formula(gna, x.output), x.axes, lambda a: formula(Numpy, a), x)

    def binary(self):
        x, y, (text, formula) = self.operand(), self.operand(), self.pick(list(BINARY.items()))
        if self.fits(axes := union([x, y])):

            def compute(a, b):
                return formula(spread(a, x.axes, axes), spread(b, y.axes, axes))

            self.add(text, formula(x.output, y.output), axes, compute, x, y)

    def choose(self):
        operands, (text, formula) = (
            [self.operand() for _ in range(3)],
            self.pick([*CHOICES.items()]),
        )
        operands = operands if "z" in text else [*operands[:2], operands[0]]
        if self.fits(axes := union(operands)):

            def compute(*arrays):
                pairs = zip(arrays, operands, strict=True)
                return formula(Numpy, *(spread(a, x.axes, axes) for a, x in pairs))

            self.add(text, formula(gna, *(x.output for x in operands)), axes, compute, *operands)

    def wide_sum(self):
        operands = [self.operand() for _ in range(3)]
        picks = [
            (self.pick(range(3)), self.pick([0, 0.1, 0.2])) for _ in range(self.pick([22, 35]))
        ]

        def formula(m, *x):
            return sum((m.sin(x[k] * scale) if scale else x[k] for k, scale in picks), sum(x))

        if self.fits(axes := union(operands)):

            def compute(*arrays):
                pairs = zip(arrays, operands, strict=True)
                return formula(np, *(spread(a, x.axes, axes) for a, x in pairs))

            output = formula(gna, *(x.output for x in operands))
            self.add("wide sum", output, axes, compute, *operands)

    def einsum(self, text, output, operands, over):
        every = union(operands)
        kept = tuple(name for name in every if name not in over)

        def compute(*arrays):
            pairs = zip(arrays, operands, strict=True)
            arguments = [x for a, term in pairs for x in (a, [every.index(n) for n in term.axes])]
            return np.einsum(*arguments, [every.index(name) for name in kept])

        self.add(f"{text} over {over}", output, kept, compute, *operands)

    def total(self):
        x = self.operand()
        if x.axes:
            over = self.some(x.axes)[:2]
            self.einsum("sum", x.output.sum(*over), [x], over)

    def contract(self):
        operands = [self.operand() for _ in range(self.pick([2, 2, 3]))]
        if (axes := union(operands)) and self.fits(axes):
            over = self.some(axes)[:2]
            output = gna.contract(*(x.output for x in operands), over=over)
            self.einsum("contract", output, operands, over)

    def along(self):
        x = self.operand()
        name = self.pick(x.axes) if x.axes else None
        return x, name, x.axes.index(name) if name else None

    def matvec(self):
        x, name, k = self.along()
        if name and self.fits((*x.axes, name)):
            matrix = self.source((name, name + "'"), settable=self.random.random() < 0.3)

            def compute(m, a):
                return np.moveaxis(np.tensordot(m, a, (1, k)), 0, k)

            output = gna.matvec(matrix.output, x.output, over=name)
            self.add(f"matvec {name}", output, x.axes, compute, matrix, x)

    def select(self):
        x, name, k = self.along()
        if name and self.sizes[name]:
            entry = int(self.random.integers(self.sizes[name]))
            output, rest = x.output.sel(**{name: entry}), x.axes[:k] + x.axes[k + 1 :]
            self.add(f"sel {name}={entry}", output, rest, lambda a: np.take(a, entry, k), x)

    def product(self):
        x, name, k = self.along()
        if name and self.sizes[name] < 300:
            scale, rest = 1 / max(self.sizes[name], 1), x.axes[:k] + x.axes[k + 1 :]
            output = gna.product(1 + scale * x.output, name)
            self.add(f"product {name}", output, rest, lambda a: np.prod(1 + scale * a, k), x)

    def running_sum(self):
        (x, name, k), reverse = self.along(), self.pick([False, True])
        if name:
            turn = k if reverse else ()

            def compute(a):
                return np.flip(np.cumsum(np.flip(a, turn), k), turn)

            output = gna.cumulative_sum(x.output, name, reverse=reverse)
            self.add(f"cumulative_sum {name} {reverse=}", output, x.axes, compute, x)

    def histogram(self):
        (x, name, k), to = self.along(), self.pick("abcd")
        if not name or to in x.axes or not self.sizes[to]:
            return
        if self.fits(axes := (*x.axes[:k], to, *x.axes[k + 1 :])):
            bins = self.random.integers(-1, self.sizes[to], self.sizes[name])

            def compute(a):
                total = np.zeros((self.sizes[to] + 1, *np.delete(a.shape, k)), a.dtype)
                np.add.at(total, bins, np.moveaxis(a, k, 0))
                return np.moveaxis(total[:-1], 0, k)

            output = gna.histogram({gna.Axis(to, self.sizes[to]): bins}, x.output, over=name)
            self.add(f"histogram {name} to {to}", output, axes, compute, x)

    def stack(self):
        to = self.pick("abcd")
        operands = [self.operand() for _ in range(min(self.sizes[to], 34))]
        if (
            0 < self.sizes[to] < 34
            and to not in (rest := union(operands))
            and self.fits((to, *rest))
        ):

            def compute(*arrays):
                pairs = zip(arrays, operands, strict=True)
                return np.stack(np.broadcast_arrays(*(spread(a, x.axes, rest) for a, x in pairs)))

            output = gna.stack([x.output for x in operands], to)
            self.add(f"stack {to}", output, (to, *rest), compute, *operands)

    def cut_and_join(self):
        """The end of one term, perhaps backwards, and then the start of another."""
        (x, name, _), y, step = self.along(), self.operand(), self.pick([1, 1, -1])
        if name in y.axes and self.sizes[name] > 1 and self.fits(axes := union([x, y])):
            cut, k = int(self.random.integers(1, self.sizes[name])), axes.index(name)
            entries = np.arange(self.sizes[name])

            def compute(a, b):
                a, b = np.broadcast_arrays(spread(a, x.axes, axes), spread(b, y.axes, axes))
                return np.concatenate(
                    [a.take(entries[cut:][::step], k), b.take(entries[:cut], k)], k
                )

            end = x.output.sel(**{name: slice(cut, None) if step > 0 else slice(None, cut - 1, -1)})
            output = gna.concatenate([end, y.output.sel(**{name: slice(cut)})], name)
            self.add(f"cut {name} at {cut} by {step} and join", output, axes, compute, x, y)

    def take(self):
        x, name, k = self.along()
        along = tuple(self.some("abcd")[:2])
        rest = tuple(other for other in x.axes if other != name)
        if name and self.fits(axes := tuple(dict.fromkeys(rest + along))):
            index = self.random.integers(-1, self.sizes[name], self.shape(along))

            def compute(a):
                padded = np.insert(a, a.shape[k], 0, axis=k)
                grids = [
                    spread(index, along, axes)
                    if other == name
                    else spread(np.arange(self.sizes[other]), (other,), axes)
                    for other in x.axes
                ]
                return padded[tuple(grids)]

            output = gna.take(x.output, name, gna.constant(index, along))
            self.add(f"take {name} by {along}", output, axes, compute, x)

    def rebin(self):
        x, name, k = self.along()
        to = self.pick("abcd")
        if name and to not in x.axes and 0 < self.sizes[to] <= self.sizes[name]:
            fine = gna.Axis(name, edges=np.arange(self.sizes[name] + 1))
            edges = np.sort(self.random.choice(fine.size + 1, self.sizes[to] + 1, replace=False))

            def compute(a):
                return np.add.reduceat(np.take(a, np.arange(edges[-1]), k), edges[:-1], axis=k)

            coarse = gna.rebin(x.output.rename({name: fine}), name, edges)
            output = coarse.rename({name: gna.Axis(to, self.sizes[to])})
            axes = (*x.axes[:k], to, *x.axes[k + 1 :])
            self.add(f"rebin {name} to {to}", output, axes, compute, x)

    def rename(self):
        x, name, _ = self.along()
        to = self.pick("abcd")
        if name and to != name and self.sizes[to] == self.sizes[name]:
            swap = {name: to, to: name} if to in x.axes else {name: to}
            axes = tuple(swap.get(other, other) for other in x.axes)
            self.add(f"rename {swap}", x.output.rename(swap), axes, lambda a: a, x)

    def transpose(self):
        x = self.operand()
        if len(x.axes) > 1:
            first = self.some(x.axes)
            self.add(f"transpose {first}", x.output.transpose(*first), x.axes, lambda a: a, x)

    def finish_with_scalar(self):
        """Adds a number that depends on the last steps, and returns it."""
        for x in [t for t in self.terms if t.compute and t not in self._large][-3:]:
            before = self.terms[-1]
            output = (gna.sin(x.output) * x.output).sum() / max(x.output.size, 1)
            output = output + before.output.sum() / max(before.output.size, 1)

            def compute(a, b):
                return (np.sin(a) * a).sum() / max(a.size, 1) + b.sum() / max(b.size, 1)

            self.add("means", output, (), compute, x, before)
        return self.terms[-1]

    def set(self, term):
        term.output.value = self.values[term] = self.draw(term.axes)

    def expected(self, wanted, changes=None):
        """A term's array, with those of some others replaced."""
        known = self.values | (changes or {})

        def value(term):
            if term not in known:
                known[term] = term.compute(*map(value, term.operands))
            return known[term]

        return np.asarray(value(wanted))

    def slope(self, wanted, direction, shift=None):
        """The derivative along a direction, at the present values plus a shift."""
        shift = shift or dict.fromkeys(direction, 0)
        point = {x: self.values[x] + shift[x] + 1e-30j * step for x, step in direction.items()}
        return self.expected(wanted, point).imag * 1e30

    def check(self, got, expected, tolerance=1e-9):
        assert got.shape == expected.shape, str(self)
        scale = max(1, np.abs(expected).max(initial=0))
        np.testing.assert_allclose(got, expected, 0, tolerance * scale, err_msg=str(self))

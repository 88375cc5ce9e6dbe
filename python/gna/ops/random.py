"""Toy data. Each number is a function of (seed, point, toy, stream, element) alone."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import TypeAlias

import numpy as np

from gna.base.errors import WiringError
from gna.graph.axes import as_names, as_numbers
from gna.graph.labels import is_data_array
from gna.graph.output import Operand, Output, apply
from gna.graph.sources import as_output, constant
from gna.ops.rounding import drawable

ToyNumbers: TypeAlias = int | Sequence[int] | Output

MAX_TOYS = 2**32


def toy_numbers(toys: ToyNumbers) -> Output:
    if isinstance(toys, Output):
        return toys
    if isinstance(toys, Integral):
        if not 0 <= int(toys) <= MAX_TOYS:
            raise WiringError(f"The number of toys must be from 0 to 2^32, not {toys}.")
        toys = range(int(toys))
    listed = np.arange(toys.start, toys.stop, toys.step) if isinstance(toys, range) else toys
    numbers = as_numbers(listed, "The toys' numbers")
    if numbers.ndim != 1:
        raise WiringError(f"Give the toys as a count, a range or a list of numbers, not {toys!r}.")
    return constant(numbers, "toy", "toy numbers")


def _key(mean: Output, toys: ToyNumbers, point: int | Output, seed: int | Output) -> list[Operand]:
    as_output(mean, "mean")
    check_key(point, seed)
    return [toy_numbers(toys), point, seed]


def check_key(point: int | Output, seed: int | Output) -> None:
    for name, value, bits in (("point", point, 32), ("seed", seed, 53)):
        whole = isinstance(value, Integral) and 0 <= int(value) < 2**bits
        if not (whole or isinstance(value, Output)):
            raise WiringError(
                f"The {name} must be an integer from 0 to 2^{bits} - 1, not {value!r}."
            )


def poisson_toys(
    mean: Output,
    toys: ToyNumbers,
    *,
    seed: int | Output,
    point: int | Output = 0,
    stream: int = 0,
    over: str | Iterable[str] | None = None,
) -> Output:
    """Poisson counts around the mean, with a first axis "toy". They follow the mean if it changes.

    toys: a count, or the toys' numbers as a range, a list or an output.
    point: the number of a grid point, each of which has toys of its own.
    stream: give each array that is drawn for one toy another, or they are not independent.
    over: the axes along which draws are independent, by default all. Entries along the mean's
        other axes share their random numbers.

    >>> mean = constant([0.5, 40.0], "bin")
    >>> many, one = poisson_toys(mean, 1000, seed=1), poisson_toys(mean, [777], seed=1)
    >>> many.axes, bool((many.data[777] == one.data[0]).all())
    (('toy', 'bin'), True)
    """
    key = _key(mean, toys, point, seed)
    drawn = None if over is None else as_names(over)
    return apply("PoissonToys", mean, *key, over=drawn, stream=stream)


def gaussian_toys(
    mean: Output,
    toys: ToyNumbers,
    *,
    sigma: Operand | None = None,
    covariance: Operand | None = None,
    seed: int | Output,
    point: int | Output = 0,
    stream: int = 0,
    over: str | Iterable[str] | None = None,
) -> Output:
    """mean + sigma z, or mean + L z for covariance = L L^T, with z standard normal.

    The covariance has axes of the mean and their primes. For the rest see `poisson_toys`.
    """
    key = _key(mean, toys, point, seed)
    spread = covariance if sigma is None else sigma
    if spread is None or not (sigma is None or covariance is None):
        raise WiringError("Gaussian toys need either a sigma or a covariance.")
    drawn = None if over is None else as_names(over)
    if not isinstance(spread, Output) and not is_data_array(spread):
        batch = {name for x in key if isinstance(x, Output) for name in x.axes}
        own = [name for name in mean.axes if name not in batch] if drawn is None else drawn
        rows = [mean.axis(name) for name in own]
        spread = constant(spread, rows + [row.primed for row in rows if sigma is None])
    if sigma is None and isinstance(spread, Output):
        spread = drawable(spread)
    return apply(
        "GaussianToys", mean, spread, *key, over=drawn, stream=stream, covariance=sigma is None
    )

"""What the experiments' `build` functions have in common."""

from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import ParamSpec, TypeVar

import gna
from gna.application import advice

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def in_float64(build: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For models whose arrays are small, and whose cross sections are out of float32's range."""

    @wraps(build)
    def wired(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        with gna.precision("float64"):
            return build(*arguments, **options)

    return wired


def chosen(only: str | Iterable[str] | None, known: Sequence[str]) -> list[str]:
    """The experiments that `only` names, as a list or with commas, in their usual order."""
    if only is None:
        return list(known)
    texts = [only] if isinstance(only, str) else only
    names = [x.strip().lower() for text in texts for x in str(text).split(",") if x.strip()]
    for name in names:
        if name not in known:
            raise gna.Error(f'unknown experiment "{name}". {advice(name, known)}')
    if not names:
        raise gna.Error(f"name at least one experiment of {', '.join(known)}")
    return [name for name in known if name in names]


def inverse_beta_cross_section(energy: gna.Output) -> gna.Output:
    """In cm^2, over all directions of the positron. The antineutrino's energy is in MeV."""
    cosine = gna.Quadrature((-1, 1), 3, over="angle")
    _, cross_section = gna.inverse_beta_decay_of_neutrino(energy, cosine.points)
    return (cross_section * cosine.weights).sum("angle")

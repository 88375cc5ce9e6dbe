"""Constraints on parameters, with correlations between those that have separate names.

The core knows correlations within one parameter. Here correlated single numbers are gathered into
a vector, to which the same nodes then apply.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gna import _core
from gna.base.errors import WiringError
from gna.base.runtime import precision
from gna.graph.axes import Axis, as_numbers
from gna.graph.labels import by_label
from gna.graph.output import Output, apply, operands
from gna.graph.rewrites import substitute
from gna.graph.sources import Block, Parameter, as_parameters, constant
from gna.ops.constraints import SHIFT
from gna.ops.selection import snapshot, where


def correlate(members: Sequence[Parameter], matrix: ArrayLike) -> None:
    what = f"The correlations of {', '.join(p.name for p in members)}"
    size = len(members)
    if size < 2 or len(set(members)) < size:
        raise WiringError(f"{what}: name two or more parameters, each once.")
    for p in members:
        if p.shape or p.sigma is None:
            raise WiringError(f'{what}: "{p.name}" must be a single number with a sigma.')
        if p._constraint_used:
            raise WiringError(f'{what}: give them before a pull or covariance of "{p.name}".')
        if p._block:
            raise WiringError(f'{what}: "{p.name}" has correlations already. Give one matrix.')
    named = Axis("parameter", labels=[p.name for p in members])
    values = np.array(as_numbers(by_label(matrix, [named, named.primed], what, renames=True), what))
    if size == 2 and values.ndim == 0:
        values = np.array([[1, values], [values, 1]])
    if values.shape != (size, size):
        raise WiringError(f"{what}: expected a {size} x {size} matrix, not shape {values.shape}.")
    if not (np.all(abs(values - values.T) < 1e-9) and np.all(abs(values.diagonal() - 1) < 1e-9)):
        raise WiringError(f"{what}: the matrix must be symmetric, with ones on its diagonal.")
    if np.linalg.eigvalsh(values)[0] <= 1e-12:
        raise WiringError(f"{what}: the matrix is not positive definite.")
    block = Block(list(members), values)
    for p in members:
        p._block = block


def split(parameters: Any) -> tuple[list[Parameter], list[Block]]:
    """Those that stand alone, and the blocks of the others. Of a tree, the constrained ones."""
    listed = as_parameters(parameters)
    if isinstance(parameters, Mapping):
        listed = [p for p in listed if p.sigma is not None and not p.fixed]
    blocks = dict.fromkeys(p._block for p in listed if p._block)
    for block in blocks:
        given = [p for p in listed if p._block is block]
        if len(set(given)) < len(given):
            raise WiringError(f'"{max(given, key=given.count).name}" is listed twice.')
        # Constraining them in two calls would drop their correlation.
        if missing := [p.name for p in block.members if p not in given and not p.fixed]:
            raise WiringError(
                f'"{given[0].name}" is correlated with "{missing[0]}": list both, or fix one.'
            )
    for p in listed:
        p._constraint_used = True
    return [p for p in listed if not p._block], [block.among(listed) for block in blocks]


def pulls(parameters: Parameter | Iterable[Parameter] | Mapping[str, Parameter]) -> Output:
    """The sum of (x - central)^T C^-1 (x - central) over constrained parameters."""
    alone, blocks = split(parameters)
    terms = [Output(_core.pulls([p._parameter for p in alone]))] if alone or not blocks else []
    with precision("float64"):
        return reduce(add, terms + [_pull(block) for block in blocks])


def _pull(block: Block) -> Output:
    axis = block.axis()
    directions = [constant(row, axis) for row in np.eye(axis.size)]

    def vector(numbers: Sequence[Output]) -> Output:
        return reduce(add, (x * along for x, along in zip(numbers, directions, strict=True)))

    return apply(
        "Pull",
        vector(block.members),
        vector([Output(p._parameter.central) for p in block.members]),
        constant([p.sigma for p in block.members], axis),
        constant(np.linalg.inv(np.linalg.cholesky(block.matrix)), [axis, axis.primed]),
        correlated=True,
    ).named(f"pull of {', '.join(p.name for p in block.members)}")


def covariance(
    prediction: Output, parameters: Parameter | Iterable[Parameter] | Mapping[str, Parameter]
) -> Output:
    """J C J^T for constrained parameters, over the prediction's axes and their primes.

    It follows the parameters' values. To hold it at the present ones, call `.node.freeze()`.
    """
    varied, blocks = split(parameters)
    moved: dict[Parameter, Output] = {}
    for p in varied:
        p._in_covariance = True
        if p._partly_fixed is not None:
            # The frozen copy follows neither the parameter nor its slope.
            with precision("float64"):
                moved[p] = where(constant(p._partly_fixed, [*map(p.axis, p.axes)]), snapshot(p), p)
    for whole in blocks:
        block = whole.among([p for p in whole.members if not p.fixed])
        if not block.members:
            continue
        # Shifts that rest at 0 have the derivatives of the parameters, wherever those are.
        axis, sigma = block.axis(), [p.sigma for p in block.members]
        name = SHIFT + ", ".join(p.name for p in block.members)
        shift = Parameter(name, 0.0, sigma=sigma, correlation=block.matrix, axes=axis)
        with precision("float64"):
            moved |= {p: p + shift.sel(**{axis.name: k}) for k, p in enumerate(block.members)}
        varied.append(shift)
    raw = operands(substitute(prediction, moved) if moved else prediction)[0]
    return Output(_core.covariance(raw, [p._parameter for p in varied]))

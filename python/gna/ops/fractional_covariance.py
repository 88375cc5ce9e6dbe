"""Covariances that follow the parameters as fractions of the prediction, until they are frozen."""

from __future__ import annotations

from typing import Any

import numpy as np

from gna import _core
from gna.base.errors import EvaluationError, WiringError
from gna.graph.axes import Axis
from gna.graph.output import Output, apply
from gna.graph.rewrites import substitute
from gna.graph.services import services
from gna.graph.sources import Parameter, constant
from gna.graph.traversal import producers, reach
from gna.ops.data_terms import KINDS, Place, copied, is_copy, live

# A matrix is nearly fractional if fixed fractions leave less than this share of its change.
UNEXPLAINED = 0.5


def settings(node: _core.Node) -> dict[str, Any]:
    """Those of a `Chi2`, and nothing for another node."""
    return dict(node.recipe[2]) if node.kind == "Chi2" and node.recipe else {}


def rows_of(matrix: Output) -> list[Axis]:
    return [matrix.axis(name) for name in matrix.axes if f"{name}'" in matrix.axes]


def may_follow(matrix: Output) -> bool:
    """Now, or once it is unfrozen."""
    return any(isinstance(x, _core.Parameter) for x in reach([matrix._raw.node]).values())


def is_fractional(matrix: Output, prediction: Output, nearly: bool) -> bool:
    """Whether it is a fixed fraction of a prediction that follows parameters.

    Without `nearly`, a matrix from Jacobians is not tried, which would be costly.
    """
    behind = live(matrix).values()
    made = [(x, x.recipe[1]) for x in behind if x.recipe and x.recipe[0] == "covariance"]
    nuisances = {x.node.id for node, count in made for x in node.arguments[1:count]}
    varied = [
        Parameter._of(x)
        for x in behind
        if isinstance(x, _core.Parameter) and not x.fixed and x.id not in nuisances
    ]
    if not varied or (made and not nearly):
        return False
    primes = {row.name: row.primed.name for row in rows_of(matrix) if row.name in prediction.axes}
    outer = prediction * prediction.rename(primes)
    moved = {p: p + 0.01 * (1 + k / len(varied)) * _size(p) for k, p in enumerate(varied)}
    (c1, o1), (c0, o0) = substitute([matrix, outer], moved), (matrix, outer)
    try:
        rest, fractional = abs(c1 * o0 - c0 * o1).data, abs(c0 * (o1 - o0)).data
        if fractional.any() and np.all(rest <= 1e-3 * fractional + 1e-6 * fractional.max()):
            return True
        if not nearly:
            return False
        # Both in units of the counts' errors, since the larger a shift is in those, the better the
        # data measure it.
        weight = apply("Where", o0 > 0, o0**-3, 0)
        left = (weight * (c1 * o0 - c0 * o1) ** 2).sum().value
        whole = (weight * ((c1 - c0) * o0) ** 2).sum().value
    except EvaluationError:
        return False
    return bool(left < UNEXPLAINED**2 * whole)


def _size(p: Parameter) -> Output:
    """Of a step away from the nearer bound, different for each element."""
    lower, upper = p.bounds
    size = np.minimum(np.where(p.data == 0, 1, abs(p.data)), upper - lower)
    uneven = np.linspace(1, 2, p.size).reshape(p.shape)
    step = np.where(upper - p.data < p.data - lower, -size, size) * uneven
    return constant(step, [p.axis(name) for name in p.axes])


def switch_for(matrix: Output) -> Output:
    """1, until `reset_switches` freezes it at 0.

    It reads the matrix, so that a substitution copies both or shares both.
    """
    both = [axis.name for row in rows_of(matrix) for axis in (row, row.primed)]
    return apply("Snapshot", abs(matrix).sum(both) >= 0)


def reset_switches(changed: _core.Node) -> None:
    """After a node was frozen or unfrozen, the matrices that read it may follow in another way."""
    for node in reach([changed], lambda x: [] if x.kind in KINDS else x.consumers).values():
        if not (given := settings(node)).get("switched"):
            continue
        own = Place(node).own
        switch = own["switch"]
        if is_fractional(own["covariance"], own["prediction"], given.get("checked", False)):
            switch._raw.node.unfreeze()
        else:
            switch._raw.node.freeze_at([np.zeros(switch.shape)])


def require_freezable(node: _core.Node) -> None:
    """`chi2` mends a rounded table in a copy of the matrix, which a later freeze would miss."""

    def plain(x: _core.Node) -> list[_core.Node]:
        return producers(x) if x.kind in ("Add", "Multiply") and not x.frozen else []

    if not (plain(node) and rows_of(Output(node.outputs()[0]))):
        return
    parts = reach([node], plain)
    copies = {x.id: x for part in parts.values() for x in part.consumers if is_copy(x)}
    for copy in copies.values():
        original, replaced = copied(copy)
        tables = [x for x in replaced if x.node.kind == "Constant" and x._raw.node.id in parts]
        if tables and node.id in live(original) and any(map(settings, copy.consumers)):
            raise WiringError(
                f'Freezing "{node.name}" would not reach the chi2 that has it, which reads a copy'
                f' with the rounding of "{tables[0].name}" mended. Call gna.chi2 with a'
                " gna.snapshot of the matrix."
            )


services.require_freezable = require_freezable
services.frozen_or_thawed = reset_switches

"""Constraints that are not Gaussian, and finding the constraints in a statistic.

Every constraint reads its parameter's `central`, and is known by that.
"""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from gna import _core
from gna.base.errors import WiringError
from gna.graph.axes import Array
from gna.graph.labels import values_for
from gna.graph.output import Output, apply
from gna.graph.sources import Parameter, as_parameters, constant
from gna.graph.traversal import reach

KINDS = ("Pull", "LogNormalPull", "AsymmetricPull", "PoissonPull")
# A covariance varies correlated single numbers through one parameter, which is named after them.
SHIFT = "shift of "


def lognormal_pull(parameter: Parameter, factor: ArrayLike) -> Output:
    """The sum of (ln(x / central) / ln factor)^2: one sigma multiplies or divides x by `factor`.

    The parameter has no sigma, and its `central` is the median. For x <= 0 the term is infinite.

    >>> norm = Parameter("norm", 1.0)
    >>> pull = lognormal_pull(norm, 2.0)
    >>> norm.value = 0.25
    >>> round(pull.value, 9)
    4.0
    """
    pull = _pull("LogNormalPull", parameter, 1, factor=factor)
    if not np.all(parameter.central > 0):
        raise WiringError(
            f'A log-normal constraint needs a positive centre for "{parameter.name}".'
        )
    return pull


def asymmetric_pull(parameter: Parameter, *, below: ArrayLike, above: ArrayLike) -> Output:
    """The sum of ((x - central) / sigma)^2, with one sigma below the centre and another above.

    The parameter has no sigma of its own.
    """
    return _pull("AsymmetricPull", parameter, 0, below=below, above=above)


def poisson_pull(parameter: Parameter, events: ArrayLike) -> Output:
    """The constraint of an auxiliary count: events * central were seen, and events * x expected.

    For a factor that is known from N simulated or control events, `events` is N. The parameter has
    no sigma of its own.

    >>> factor = Parameter("factor", 1.0)
    >>> pull = poisson_pull(factor, 25)
    >>> factor.value = 2.0
    >>> round(pull.value, 4)
    15.3426
    """
    pull = _pull("PoissonPull", parameter, 0, events=events)
    if not np.all(parameter.central >= 0):
        raise WiringError(
            f'A Poisson constraint needs a centre that is not negative for "{parameter.name}".'
        )
    return pull


def _pull(kind: str, parameter: Parameter, least: int, **widths: ArrayLike) -> Output:
    (p,) = as_parameters([parameter])
    if p.sigma is not None:
        raise WiringError(f'"{p.name}" has a sigma, and so a Gaussian constraint. Leave that out.')
    inputs = []
    for name, given in widths.items():
        what = f'`{name}` for "{p.name}"'
        values = values_for(p, given, what)
        if not np.all(np.isfinite(values) & (values > least)):
            raise WiringError(f"{what} must be finite and greater than {least}.")
        inputs.append(constant(values, [p.axis(a) for a in p.axes], f"{p.name}.{name}"))
    return apply(kind, p, centre(p), *inputs).named(f"pull of {p.name}")


def centre(p: Parameter) -> Output:
    return Output(p._parameter.central)


def centre_at(p: Parameter, values: Array) -> Output:
    """Another centre for a pull of p. It is frozen, but reads p's own, and so is known by that."""
    held = apply("Snapshot", centre(p)).named(f"{p.name}.central")
    held._raw.node.freeze_at([values])
    return held


def centres_in(statistic: Output, parameters: Iterable[Parameter]) -> dict[Parameter, Output]:
    """For each that has a pull, the centre that this statistic gives it."""
    behind, own = reach([statistic._raw.node]), {p: centre(p) for p in parameters}
    held = (node for node in behind.values() if node.kind == "Snapshot" and node.frozen)
    moved = {Output(port): Output(node.outputs()[0]) for node in held if (port := node.ports[0])}
    return {p: moved.get(x, x) for p, x in own.items() if x._raw.node.id in behind}


def in_sigmas(statistic: Output, parameters: Iterable[Parameter]) -> dict[Parameter, Array]:
    """For each that has a pull: its distance from the centre in sigmas, and one sigma there."""
    centres, found = centres_in(statistic, parameters), {}
    shaped = pull_nodes(statistic, [p for p in centres if p.sigma is None])
    for p, central in centres.items():
        x, c, sigma = p.data, central.data, p.sigma
        if sigma is None and p not in shaped:
            raise WiringError(f'"{p.name}" is constrained in a way that has no known width.')
        kind = "Pull" if sigma is not None else shaped[p][0].kind
        given = [] if sigma is not None else [width.data for width in widths(shaped[p][0])]
        if kind == "LogNormalPull":
            found[p] = np.stack([np.log(x / c) / np.log(given[0]), x * np.log(given[0])])
            continue
        if kind == "PoissonPull":
            sigma = np.sqrt(np.maximum(c * given[0], 1)) / given[0]
        elif kind == "AsymmetricPull":
            sigma = np.where(x < c, *given)
        found[p] = np.stack([(x - c) / sigma, np.broadcast_to(sigma, p.shape)])
    return found


def pulled(term: Output, parameters: Iterable[Parameter]) -> list[Parameter]:
    """Those whose central values the term uses."""
    behind = reach([term._raw.node])
    return [p for p in parameters if p._parameter.central.node.id in behind]


def pull_nodes(
    statistic: Output, parameters: Iterable[Parameter]
) -> dict[Parameter, list[_core.Node]]:
    """For each parameter that has any, the constraints that read its centre."""
    owners = {p._parameter.central.node.id: p for p in parameters}
    found: dict[Parameter, list[_core.Node]] = {}
    for node in reach([statistic._raw.node]).values():
        if node.kind in KINDS and (port := node.ports[1]):
            for source in reach([port.node]).keys() & owners.keys():
                found.setdefault(owners[source], []).append(node)
    return found


def widths(node: _core.Node) -> list[Output]:
    """A constraint's inputs after the parameter and its centre."""
    return [Output(port) for port in node.ports[2:] if port]


def same_constraint(a: Output, b: Output, parameters: list[Parameter]) -> bool:
    """Whether two terms are constraints of one shape, centre and width on the same parameters."""
    if a.node.kind != b.node.kind or a.node.kind not in KINDS:
        return False
    own = pulled(a, parameters)
    if not own or own != pulled(b, parameters):
        return False
    first, second = ([Output(x) for x in term._raw.node.ports[1:] if x] for term in (a, b))
    return len(first) == len(second) and all(
        np.array_equal(x.data, y.data) for x, y in zip(first, second, strict=True)
    )


def in_covariances(statistic: Output, parameters: Iterable[Parameter]) -> list[Parameter]:
    """Those whose uncertainty `gna.covariance` has put into a matrix of the statistic."""
    varied: dict[int, _core.Node] = {}
    for node in reach([statistic._raw.node]).values():
        if node.recipe is not None and node.recipe[0] == "covariance":
            varied |= {x.node.id: x.node for x in node.arguments[1 : node.recipe[1]]}
    shifts = [node.name for node in varied.values() if node.name.startswith(SHIFT)]
    blocks = {name for shift in shifts for name in shift.removeprefix(SHIFT).split(", ")}
    return [p for p in parameters if p._parameter.id in varied or (p._block and p.name in blocks)]

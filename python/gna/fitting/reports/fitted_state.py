"""The data that a fit saw, for what its result computes later."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from gna import _core
from gna.base.errors import EvaluationError
from gna.fitting.parameters import Parameters
from gna.graph.output import Output
from gna.graph.sources import Parameter, Variable
from gna.graph.traversal import reach

# Larger data are not held on to, and may lie on a GPU.
LARGEST_KEPT = 10**6
# By how much a lazy read of the statistic may differ from the fit's plan: absolutely, relatively.
ROUNDING = {"float64": (1e-3, 1e-7), "float32": (0.1, 1e-2)}

Kept = Sequence[tuple[Variable, Any]]


def settable_behind(statistic: _core.Output, fitted: Sequence[Parameter]) -> list[Variable]:
    """The data, the centres of the pulls, and the parameters that are not fitted."""
    own = {p._parameter.id for p in fitted}
    nodes = [node for key, node in reach([statistic.node]).items() if key not in own]
    found = [Variable(x.outputs()[0]) for x in nodes if x.kind in ("Variable", "Parameter")]
    return [source for source in found if source.size <= LARGEST_KEPT]


@contextmanager
def as_fitted(
    statistic: Output, minimum: float, fitted: Parameters, values: Mapping[str, Any], kept: Kept
) -> Iterator[None]:
    """Within the block, the graph is as it was at the fit's minimum."""
    changed = [(x, then, now) for x, then in kept if ((now := x.data) != then).any()]
    try:
        for source, then, _ in changed:
            source.value = then
        with fitted.temporarily(values):
            _require_minimum(statistic, minimum)
            yield
    finally:
        for source, _, now in changed:
            source.value = now


def _require_minimum(statistic: Output, minimum: float) -> None:
    def is_off(dtype: str) -> bool:
        absolute, relative = ROUNDING[dtype]
        return bool(abs(statistic.value - minimum) > absolute + relative * abs(minimum))

    if is_off("float64"):
        nodes = reach([statistic._raw.node]).values()
        if is_off("float32") or not any(x.dtype == "float32" for n in nodes for x in n.outputs()):
            raise EvaluationError(
                "The data or the graph have changed since this fit. Read this from the result"
                " before you change them, or fit again."
            )

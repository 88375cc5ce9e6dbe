"""The data that a fit saw, for what its result computes later."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from gna import _core
from gna.base.errors import EvaluationError
from gna.fitting.parameters import Parameters
from gna.graph.output import Output
from gna.graph.sources import Variable
from gna.graph.traversal import reach

# By how much a lazy read of the statistic may differ from the fit's plan: absolutely, relatively.
ROUNDING = {"float64": (1e-3, 1e-7), "float32": (0.1, 1e-2)}


@contextmanager
def as_fitted(
    statistic: Output, fitted: Parameters, values: Mapping[str, Any], fit: _core.FitResult
) -> Iterator[None]:
    """Within the block, the graph is as it was at the fit's minimum."""
    sources = [(Variable(raw), then) for raw, then in fit.changed()]
    changed = [(x, np.reshape(then, x.shape), x.data) for x, then in sources]
    try:
        for source, then, _ in changed:
            source.value = then
        with fitted.temporarily(values):
            _require_minimum(statistic, fit.statistic.item())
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

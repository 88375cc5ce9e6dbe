"""Draws from what is known of a model's nuisance parameters."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from gna.base.errors import WiringError
from gna.fitting.definition import Definition
from gna.graph.axes import Array, Axis
from gna.graph.output import Output
from gna.graph.sources import Parameter, constant
from gna.ops.constraints import centres_in, pull_nodes, widths
from gna.ops.elementary import erfc, floor, log, maximum
from gna.ops.matrices import matvec
from gna.ops.random import gaussian_toys, poisson_toys
from gna.ops.selection import where

# Samples and parameters are numbered in the order of their names, and number k has the streams
# from 4 k on: one for a sample, two for a parameter, and one for a sample's covariance. Auxiliary
# measurements follow the samples.
STREAMS = 4
# Each succeeds 95 times in 100, or more.
GAMMA_ATTEMPTS = 8


def uniform(axes: list[Axis], stream: int, key: dict[str, Any]) -> Output:
    """Toys between 0 and 1."""
    return (
        erfc(gaussian_toys(constant(0.0, axes), sigma=1.0, stream=stream, **key) / math.sqrt(2)) / 2
    )


class Priors:
    """Draws from the constraints of a model."""

    def __init__(self, model: Definition, key: dict[str, Any]) -> None:
        parameters = [model.parameters[name] for name in sorted(model.parameters)]
        self.centres = centres_in(model.statistic, parameters)
        self.pulled = set(self.centres)
        marginal = {p for p in parameters if p.sigma is not None} - set(model.free)
        self.constrained = [p for p in parameters if p in self.pulled or p in marginal]
        self._key = key
        self._streams = {p: STREAMS * k + 1 for k, p in enumerate(parameters)}
        self._nodes = pull_nodes(model.statistic, parameters)
        self._blocks: dict[object, Output] = {}
        self._fixed = model._held_elements

    def drawn(self, p: Parameter, around: Output, is_centre: bool) -> Output:
        """A measurement of the value `around`, or a value that fits the measurement `around`."""
        first = [name for x in self._key.values() if isinstance(x, Output) for name in x.axes]
        moved = self._moved(p, around, is_centre)
        return moved.transpose(*dict.fromkeys(first), *p.axes).named(f"toys of {p.name}")

    def _moved(self, p: Parameter, around: Output, is_centre: bool) -> Output:
        axes, stream = [p.axis(name) for name in p.axes], self._streams[p]
        if p.sigma is not None:
            return around + constant(p.sigma, axes) * self._correlated(p, is_centre)
        shaped = [node for node in self._nodes.get(p, []) if node.kind != "Pull"]
        if not shaped:
            raise WiringError(f'"{p.name}" is constrained in a way that toys cannot be drawn from.')
        if shaped[0].kind == "PoissonPull":
            (events,) = widths(shaped[0])
            if is_centre:
                return (
                    poisson_toys(around * events, stream=stream, over=p.axes, **self._key) / events
                )
            return self._gamma(around * events + 1, axes, stream) / events
        z = self._normal(axes, stream)
        if shaped[0].kind == "LogNormalPull":
            return around * widths(shaped[0])[0] ** z
        # The density is continuous at the centre, so each side is as likely as it is wide.
        below, above = widths(shaped[0])
        upward = floor(uniform(axes, stream + 1, self._key) + above / (below + above))
        distance = abs(z) * (upward * above - (1 - upward) * below)
        return around - distance if is_centre else around + distance

    def _gamma(self, shape: Output, axes: list[Axis], stream: int) -> Output:
        """For a shape of 1 or more, by Marsaglia and Tsang's rejection (ACM TOMS 26, 363)."""
        attempts = [*axes, Axis("gamma attempt", GAMMA_ATTEMPTS)]
        z, share = self._normal(attempts, stream), uniform(attempts, stream + 1, self._key)
        d = shape - 1 / 3
        v = maximum(1 + z / (9 * d) ** 0.5, 1e-50) ** 3
        accepted = log(share) < z * z / 2 + d * (1 - v + log(v))
        drawn = shape
        for k in range(GAMMA_ATTEMPTS):
            attempt = {"gamma attempt": k}
            drawn = where(accepted.sel(**attempt), d * v.sel(**attempt), drawn)
        return drawn

    def _correlated(self, p: Parameter, is_centre: bool) -> Output:
        """Standard normal numbers with the parameter's correlations."""
        members = p._block.members if p._block else [p]
        held = None if is_centre else np.concatenate([self._held_pulls(q) for q in members], -1)
        if block := p._block:
            if block not in self._blocks:
                stream = min(self._streams[q] for q in block.members if q in self._streams)
                self._blocks[block] = self._normal([block.axis()], stream, block.matrix, held)
            return self._blocks[block].sel(**{block.axis().name: block.members.index(p)})
        axes = [p.axis(name) for name in p.axes]
        return self._normal(axes, self._streams[p], p.correlation, held)

    def _held_pulls(self, p: Parameter) -> Array:
        """In sigmas from the centre for the elements that fits hold in a pull, and else NaN."""
        names = p.element_names
        values = np.reshape([self._fixed.get(name, np.nan) for name in names], p.shape)
        central = self.centres[p].data if p in self.pulled else np.nan
        return np.atleast_1d(((p.data if p.fixed else values) - central) / p.sigma)

    def _normal(
        self,
        axes: list[Axis],
        stream: int,
        correlation: Array | None = None,
        held: Array | None = None,
    ) -> Output:
        """held: the draw is conditional on those of these values that are not NaN."""
        z = gaussian_toys(constant(0.0, axes), sigma=1.0, stream=stream, **self._key)
        if correlation is None:
            return z
        factor, square = np.linalg.cholesky(correlation), [axes[-1], axes[-1].primed]
        if held is None or np.isnan(held).all():
            return matvec(constant(factor, square), z, axes[-1].name)
        factors, means = [], []
        for row in held.reshape(-1, len(factor)):
            known = np.flatnonzero(~np.isnan(row))
            gain = np.linalg.solve(correlation[np.ix_(known, known)], correlation[known]).T
            factors.append(factor - gain @ factor[known])
            means.append(gain @ row[known])
        matrices = constant(np.reshape(factors, (*held.shape, -1)), axes[:-1] + square)
        return matvec(matrices, z, axes[-1].name) + constant(np.reshape(means, held.shape), axes)

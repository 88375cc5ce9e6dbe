"""What a statistic assumes about the scatter of its data, which toys must share."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from gna.base.errors import WiringError
from gna.fitting.definition import Definition
from gna.fitting.terms import terms_of, total
from gna.graph.output import Output
from gna.graph.rewrites import gradient, jacobian, substitute
from gna.graph.sources import Parameter, constant, variable
from gna.ops.constraints import in_covariances
from gna.ops.data_terms import Scatter, comparisons, live, scatter_at

# The most data whose whole covariance is taken from a statistic's curvature.
LARGEST_CURVATURE = 4000


def scatter_of(statistic: Output, prediction: Output, data: Output) -> Scatter:
    key = data._raw.node.id
    every = ((place.inputs, place.node.kind) for place in comparisons(statistic))
    readers = [(inputs, kind) for inputs, kind in every if key in live(inputs["data"])]
    found = []
    for inputs, kind in readers:
        scatter = scatter_at(kind, inputs)
        if scatter.variance is not None and key in live(scatter.variance):
            # It estimates what it would be for data equal to the prediction.
            variance = substitute(scatter.variance, {data: prediction.transpose(*data.axes)})
            counts = _is_of_counts(variance, inputs["prediction"], data)
            scatter = replace(scatter, variance=None if counts else variance)
        found.append(scatter)
    if len(readers) == 1 and readers[0][0]["data"]._key == data._key:
        return found[0]
    said = [x for one in found for x in (one.variance, one.covariance, one.simulation)]
    return Scatter(unknown=not readers or any(x is not None for x in said))


def spread_from_curvature(statistic: Output, prediction: Output, data: Output) -> dict[str, Output]:
    """For a statistic that is written by hand: a `sigma` or a `covariance`, or nothing for counts.

    Where the data equal the prediction, its second derivative in them is twice their inverse
    covariance. A likelihood of counts that leaves out its constants has none.
    """
    axes = [data.axis(name) for name in data.axes]
    mean = prediction.transpose(*data.axes).data.astype(np.float64)
    seen = variable(mean.astype(data.dtype), axes)
    at_mean = substitute(statistic, {data: seen})
    slopes = gradient(at_mean.sum() if at_mean.axes else at_mean, seen).rename(
        {"parameter": "datum"}
    )
    weights = gradient(slopes.sum(), seen).data[mean.ravel() != 0] / 2
    if np.all((weights == 0) | (abs(weights * mean[mean != 0] - 1) < 1e-4)):
        return {}
    if data.size <= LARGEST_CURVATURE:
        curvature = jacobian(slopes, seen).data.astype(np.float64) / 2
        if np.isfinite(curvature).all() and (own := curvature.diagonal()).min() >= 0:
            sigmas = np.where(own > 0, own, np.inf) ** -0.5
            scaled = curvature * np.outer(sigmas, sigmas)
            if np.allclose(scaled, np.diag(scaled.diagonal())):
                return {"sigma": constant(sigmas.reshape(data.shape), axes)}
            matrix = np.linalg.pinv(scaled, 1e-12, hermitian=True) * np.outer(sigmas, sigmas)
            both = axes + [axis.primed for axis in axes]
            return {"covariance": constant(matrix.reshape(data.shape * 2), both)}
    raise WiringError(
        f'The statistic does not tell how "{data.name}" scatters. Give those very data to gna.chi2'
        ' or gna.poisson, or say data="poisson", or data="gaussian" with a sigma.'
    )


def _is_of_counts(variance: Output, prediction: Output, data: Output) -> bool:
    """Neyman's or CNP's, where whole numbers may have up to one event added for empty bins."""
    added = float(np.all(data.data == np.round(data.data)))
    excess = variance - prediction
    outside = abs(excess - added / 2) - added / 2 - 1e-5 * abs(prediction)
    return not np.any(outside.data > 0)


def unexplained(model: Definition, matrix: Output, drawn: list[Parameter]) -> Output | None:
    """The part of a covariance that drawing these parameters, which have no pulls, leaves out."""
    if not drawn:
        return matrix
    if len(in_covariances(model.statistic, drawn)) < len(drawn):
        return None  # A matrix that was made by hand may stand for them.
    rest = [term for term in terms_of(matrix) if not in_covariances(term, drawn)]
    zero = constant(0.0, [matrix.axis(name) for name in matrix.axes])
    return total([zero, *rest]) if rest else None

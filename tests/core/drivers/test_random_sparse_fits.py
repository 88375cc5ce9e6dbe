"""The sparse curvatures of random models, against dense derivatives. GNA_SEEDS tries others."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from random_graphs import seeds

import gna
from gna.fitting.fitter import Fitter


def random_prediction(rng, free):
    """Along the axis "i", of a length that changes on the way."""
    x, y, few, one = free

    def picked(source, size):
        index = rng.integers(-1, source.axis("i").size, size)
        return gna.take(source, "i", gna.constant(index * 1.0, "i"))

    def noise(like):
        return gna.constant(rng.uniform(0.5, 1.5, like.axis("i").size), "i")

    value = x
    for _ in range(rng.integers(2, 6)):
        size = value.axis("i").size
        other = picked((x, y)[rng.integers(2)], size)
        other = other.sum("j") if "j" in other.axes else other
        value = [
            lambda v, w, n: v * noise(v) + gna.sin(w),
            lambda v, w, n: gna.tanh(v * w) + one * noise(v),
            lambda v, w, n: picked(v, int(rng.integers(100, 1500))),
            lambda v, w, n: v.sel(i=slice(1, n)) - v.sel(i=slice(0, n - 1)) / 2,
            lambda v, w, n: gna.concatenate([v, w**2], "i"),
            lambda v, w, n: v * gna.exp(picked(few, n) / 3),
            lambda v, w, n: gna.where(noise(v) > 1, v, w) + x.sel(i=3) * v,
            lambda v, w, n: gna.sqrt(1 + gna.stack([v, w], "s") ** 2).sum("s"),
            lambda v, w, n: gna.log(1 + gna.exp(v)) * w,
        ][rng.integers(9)](value, other, size)
    return value


@pytest.mark.parametrize("seed", seeds(12))
def test_both_curvatures_are_those_of_dense_derivatives(seed):
    rng = np.random.default_rng(seed)
    shapes = {"x": [150], "y": [40, 2], "few": [5], "one": []}
    free = [
        gna.Parameter(name, rng.uniform(0.5, 1, shape), sigma=0.2, axes=["i", "j"][: len(shape)])
        for name, shape in shapes.items()
    ]
    prediction = random_prediction(rng, free)
    seen = prediction.data + rng.normal(0, 0.1, prediction.shape)
    statistic = gna.chi2(prediction, seen, 0.01) + gna.pulls(free)
    result = gna.fit(statistic, free)
    fitter = Fitter(statistic, free)
    rough = fitter.run(fitter.start, fitter.fixed, errors=True)

    for p in free:
        p.value = result.values[p.name]
    gradient = gna.gradient(statistic, free).rename({"parameter": "row"})
    covariance = 2 * np.linalg.inv(gna.jacobian(gradient, free).data)
    jacobian = gna.jacobian(prediction, free).data
    normal = jacobian.T @ jacobian / 0.01 + np.eye(len(covariance)) / 0.04
    assert result.converged
    assert gradient.data @ covariance @ gradient.data / 4 < 1e-5
    assert_allclose(result.covariance, covariance, atol=1e-10)
    # These are taken one short step before the end.
    assert_allclose(rough.errors[0], np.sqrt(np.diag(np.linalg.inv(normal))), rtol=2e-3)

"""Small models whose inference is known in closed form or from tables."""

import numpy as np

import gna


def counting(seen, background=0.0):
    signal, data = gna.Parameter("signal", 1.0, bounds=(0, None)), gna.variable(float(seen))
    mean = signal + background
    return gna.Model(mean, data, gna.poisson(mean, data), [signal], name="counting")


def measured(mean, seen, parameters, axes=None, **options):
    """Measurements with unit errors."""
    data = gna.variable(seen, axes)
    statistic = gna.chi2(mean, data, variance=1.0)
    if constrained := [p for p in parameters if p.sigma is not None]:
        statistic = statistic + gna.pulls(constrained)
    return gna.Model(mean, data, statistic, parameters, **options)


def gaussian(seen):
    mu = gna.Parameter("mu", 1.0, bounds=(0, None))
    return measured(mu + 0, float(seen), [mu])


X = np.linspace(-1, 2, 8)
Y = np.array([0.3, 1.2, 0.8, 2.9, 2.2, 3.1, 4.6, 4.4])
# Of (a, b, shift) in `line`.
DESIGN = np.stack([np.ones(8), X, X**2], 1)
COVARIANCE = np.linalg.inv(DESIGN.T @ DESIGN + np.diag([0, 0, 0.5**-2]))
BEST = COVARIANCE @ DESIGN.T @ Y


def line():
    a, b = gna.Parameter("a", 0.0), gna.Parameter("b", 0.0)
    bend, x = gna.Parameter("bend", 0.0, sigma=0.5), gna.constant(X, "x")
    return measured(a + b * x + bend * x**2, Y, [a, b, bend], "x")


def peak():
    """A small signal over a background, with an efficiency: far from Gaussian."""
    signal = gna.Parameter("signal", 8.0, bounds=(0, None))
    background = gna.Parameter("background", 2.0, bounds=(0, None))
    efficiency = gna.Parameter("efficiency", 1.0, sigma=0.15)
    mean = signal * efficiency * gna.constant([0.05, 0.2, 0.5, 0.2, 0.05, 0], "bin") + background
    data = gna.variable([2.0, 5, 9, 3, 1, 2], "bin")
    statistic = gna.poisson(mean, data) + gna.pulls(efficiency)
    return gna.Model(mean, data, statistic, [signal, background, efficiency])


def appearance_mean(delta, ordering, sin=np.sin, cos=np.cos, array=np.array):
    """Neutrinos and antineutrinos, at two energies each."""
    phase = array([-9.0, -7, 4, 3]) * sin(delta) + array([3.0, -3, 1.5, -1.5]) * cos(delta)
    return array([40.0, 32, 16, 12]) + phase + ordering * array([4.0, 4, -2, -2])


def appearance(seen=(53, 43, 10, 7)):
    delta = gna.Parameter("delta_cp", 0.3, bounds=(-np.pi, np.pi), periodic=True)
    ordering = gna.Parameter("ordering", 1, choices=[-1, 1])
    mean = appearance_mean(delta, ordering, gna.sin, gna.cos, lambda x: gna.constant(x, "bin"))
    data = gna.variable(np.array(seen, float), "bin")
    return gna.Model(mean, data, gna.poisson(mean, data), [delta, ordering], name="appearance")


def deviance(mean, seen):
    from scipy.special import xlogy

    return 2 * (mean - seen + xlogy(seen, seen / mean)).sum(-1)

"""A user's small model: a peak over a falling background in 50 bins, with five parameters."""

import numpy as np

import gna

energy = gna.constant(np.linspace(0.05, 4.95, 50), "bin")
signal = gna.Parameter("signal", 300.0)
place = gna.Parameter("place", 2.5)
background = gna.Parameter("background", 2000.0)
slope = gna.Parameter("slope", 0.5)
width = gna.Parameter("width", 0.3, sigma=0.03)

peak = gna.exp(-0.5 * ((energy - place) / width) ** 2) / (width * np.sqrt(2 * np.pi))
prediction = 0.1 * (signal * peak + background * slope * gna.exp(-slope * energy))
data = gna.variable(np.round(prediction.data), "bin")
statistic = gna.poisson(prediction, data) + gna.pulls(width)
model = gna.Model(prediction, data, statistic, [signal, place, background, slope, width])

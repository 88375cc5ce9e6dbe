"""What each solar experiment adds to the model."""

from dataclasses import dataclass

import numpy as np

import gna
from gna import Output
from gna.application import Array


@dataclass(frozen=True)
class Sample:
    """covariance: of the data, flattened. It holds the statistical errors too."""

    prediction: Output
    measured: Array
    covariance: Array
    nuisances: tuple[gna.Parameter, ...] = ()

    def compare(self, name: str) -> tuple[Output, Output]:
        """The data and their chi-square."""
        axes = [self.prediction.axis(axis) for axis in self.prediction.axes]
        data = gna.variable(self.measured, axes, f"{name} data")
        if np.count_nonzero(self.covariance) == data.size:
            return data, gna.chi2(self.prediction, data, sigma=gna.constant(self.errors, axes))
        matrix = self.covariance.reshape(2 * data.shape)
        total = gna.constant(matrix, axes + [axis.primed for axis in axes])
        return data, gna.chi2(self.prediction, data, total_covariance=total)

    @property
    def errors(self) -> Array:
        return np.sqrt(self.covariance.diagonal()).reshape(self.prediction.shape)

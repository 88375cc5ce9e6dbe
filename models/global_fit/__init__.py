"""All the three-neutrino experiments in one fit, which the commands call "global"."""

from gna.models.global_fit.model import EXPERIMENTS, Model, build
from gna.models.global_fit.ordering import OrderingTest, fit_ordering, ordering_test

__all__ = ["EXPERIMENTS", "Model", "OrderingTest", "build", "fit_ordering", "ordering_test"]

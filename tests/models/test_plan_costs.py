"""What one evaluation in a fit of each model may cost, so that no change to the planner slows it.

The bounds lie a tenth above the plans' costs. Lower them when a plan gets cheaper. Raise one only
after timing that model on that device.
"""

import re
import runpy
from functools import cache
from pathlib import Path

import pytest

import gna
from gna.models import dayabay, juno
from gna.sampling.posterior import Posterior


def appearance():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/appearance.py"))
    return example["build"](example["simulate"](100_000))


MODELS = {
    "dayabay": dayabay.build,
    "dayabay cnp": lambda: dayabay.build(statistic="cnp"),
    "juno": juno.build,
    "appearance": appearance,
}
# A model, the device, and the problems that are evaluated at once: steps, flops and bytes moved.
BOUNDS = {
    ("dayabay", "cpu", 1): (52, 4.14e7, 2.91e7),
    ("dayabay", "cpu", 16): (64, 6.63e8, 1.96e8),
    ("dayabay", "cuda", 1): (31, 5.14e7, 4.62e7),
    ("dayabay", "cuda", 1024): (39, 6.41e10, 3.02e9),
    ("dayabay cnp", "cpu", 1): (51, 4.08e7, 2.66e7),
    ("dayabay cnp", "cpu", 16): (65, 6.53e8, 1.97e8),
    ("dayabay cnp", "cuda", 1): (31, 5.07e7, 4.38e7),
    ("dayabay cnp", "cuda", 1024): (41, 6.34e10, 3.26e9),
    ("juno", "cpu", 1): (38, 2.20e7, 1.50e7),
    ("juno", "cpu", 16): (47, 2.92e8, 1.49e8),
    ("juno", "cuda", 1): (37, 1.83e7, 3.30e7),
    ("juno", "cuda", 1024): (69, 1.88e10, 7.02e9),
    ("appearance", "cpu", 1): (85, 9.53e7, 3.38e7),
    ("appearance", "cuda", 1): (75, 9.81e7, 4.17e7),
}


@cache
def minimiser(model):
    return MODELS[model]()._fitter().minimiser


def cost(table):
    rows = [row.split() for row in table.splitlines() if re.match(r" *\d+ +[\d.]", row)]
    return len(rows), *(sum(float(row[column]) for row in rows) for column in (1, 2))


def assert_within(table, bounds):
    for name, found, bound in zip(("steps", "flops", "bytes"), cost(table), bounds, strict=True):
        assert bound / 1.5 < found <= bound, name


@pytest.mark.slow
@pytest.mark.parametrize(("plan", "bounds"), BOUNDS.items(), ids=str)
def test_a_plan_keeps_within_its_bounds(plan, bounds):
    model, device, slots = plan
    assert_within(minimiser(model).explain_for(getattr(gna._core.Device, device), slots), bounds)


def planned_gradient(model):
    return gna.plan([model.statistic, gna.gradient(model.statistic, model.free)], model.free)


def samplers_plan(model):
    plan, _, _ = Posterior(model._fitter(), 1)._compile(1)
    return plan


@pytest.mark.slow
@pytest.mark.parametrize(
    "plan_of", [planned_gradient, lambda model: gna.Cost(model)._gradient_plan, samplers_plan]
)
def test_a_gradient_outside_a_fit_takes_the_faster_forms(plan_of):
    """With the survival probability as it is written, each of these has over 2.4e7 flops."""
    assert_within(plan_of(dayabay.build()).explain(), (63, 2.05e7, 3.92e7))


@pytest.mark.slow
def test_the_kernels_of_a_batch_of_fits_compile():
    if not gna._core.can_compile_kernels():
        pytest.skip("needs NVRTC")
    assert minimiser("dayabay cnp").compile_kernels(1024, False) > 10

"""What one evaluation in a fit of each model may cost, so that no change to the planner slows it.

The bounds lie a tenth above the plans' costs. Lower
them when a plan gets cheaper. Raise one only after timing that model on that device.
"""

import re
import runpy
from functools import cache
from pathlib import Path

import pytest

import gna
from gna.models import dayabay, juno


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
    ("juno", "cpu", 1): (40, 1.83e7, 3.42e7),
    ("juno", "cpu", 16): (47, 2.92e8, 1.49e8),
    ("juno", "cuda", 1): (37, 1.83e7, 3.30e7),
    ("juno", "cuda", 1024): (69, 1.88e10, 7.02e9),
    ("appearance", "cpu", 1): (72, 9.40e7, 2.40e7),
    ("appearance", "cuda", 1): (75, 9.81e7, 4.17e7),
}


@cache
def minimiser(model):
    return MODELS[model]()._fitter().minimiser


def cost(model, device, slots):
    table = minimiser(model).explain_for(getattr(gna._core.Device, device), slots)
    rows = [row.split() for row in table.splitlines() if re.match(r" *\d+ +[\d.]", row)]
    return len(rows), *(sum(float(row[column]) for row in rows) for column in (1, 2))


@pytest.mark.slow
@pytest.mark.parametrize(("plan", "bounds"), BOUNDS.items(), ids=str)
def test_a_plan_keeps_within_its_bounds(plan, bounds):
    for name, found, bound in zip(("steps", "flops", "bytes"), cost(*plan), bounds, strict=True):
        assert bound / 1.5 < found <= bound, name

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

SCRIPT = """
import gna
x = gna.Parameter("x", 1.0)
with gna.{device}:
    y = (x * gna.constant([1.0, 2.0], "i")).named("scaled")
y.data
gna.plan(y, x)()
gna.jacobian(gna.call(abs, x), x)
"""
SIGNS = ["differenced numerically", "compiled a plan", 'ran "scaled"', 'host, for running "scaled"']


def log_of(level, device="cpu"):
    command = [sys.executable, "-c", SCRIPT.format(device=device)]
    environment = os.environ | {"GNA_LOG": level}
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, check=True
    ).stderr


@pytest.mark.parametrize(
    ("rank", "level"), list(enumerate(["silent", "warning", "Plan", "evaluation", "memory"]))
)
def test_each_level_adds_to_the_last(rank, level):
    log = log_of(level)
    assert [sign for sign in SIGNS if sign in log] == SIGNS[:rank]
    assert rank or not log


def test_an_unknown_level_is_named():
    assert 'GNA_LOG is "loud", but must be one of: silent' in log_of("loud")


def test_a_copy_is_logged_with_its_reason(gpu):
    log = log_of("memory", "cuda")
    assert 'copied 16 B to the GPU, for the inputs of "scaled"' in log
    assert 'copied 16 B to the host, for reading "scaled"' in log


def test_a_plan_in_chunks_needs_no_careful_one_for_the_values_that_it_was_made_with():
    script = """
import gna, numpy as np, sys
x = gna.variable(np.full(64, 1e200), "row")
small = gna.constant(np.full(50_000, 1e-100), "i")
waves = gna.sin(x * 1e-200 + small)
plan = gna.plan((gna.exp(waves / waves.sum("i")) * x * small * small).sum("i"), x)
assert "chunks" in plan.explain()
print("calling", file=sys.stderr, flush=True)
np.testing.assert_allclose(plan(), 50_000 * np.exp(1 / 50_000))
"""
    environment = os.environ | {"GNA_LOG": "plan"}
    log = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True
    ).stderr
    assert "compiled a plan" not in log.partition("calling")[2]

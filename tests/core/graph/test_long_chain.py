"""Nothing recurses over the graph. A child process runs each case, as a failure is a crash."""

import subprocess
import sys

import pytest

CHAIN = """
import math
import gna

x = last = gna.Parameter("x", 1.0)
for _ in range(100_000):
    last = gna.sin(last)

def by_hand(value):
    slope = 1.0
    for _ in range(100_000):
        value, slope = math.sin(value), slope * math.cos(value)
    return value, slope

x.value = 0.5
value, slope = by_hand(0.5)
print({got} / {expected})
del last, x
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("got", "expected"),
    [
        ("last.data", "value"),
        ("gna.plan(last, vary=x)()", "value"),
        ("gna.substitute(last, {x: gna.constant([0.5, 1.0], 'point')}).data[0]", "value"),
        ("gna.jacobian(last, x).data[0]", "slope"),
        ("gna.gradient(last, x).data[0]", "slope"),
    ],
    ids=["read", "plan", "substitute", "jacobian", "gradient"],
)
def test_a_chain_of_100000_nodes_works_and_is_destroyed(got, expected):
    script = CHAIN.format(got=got, expected=expected)
    run = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=120, check=False
    )
    assert run.returncode == 0, run.stderr
    assert float(run.stdout) == pytest.approx(1, abs=1e-8)

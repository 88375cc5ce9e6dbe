"""A child that is forked from a process that uses gna can use gna too."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

# The child is ended by an alarm if it hangs.
PRELUDE = """
import os, signal, threading, traceback, warnings
import numpy as np
import gna

warnings.simplefilter("ignore")
gna.set_threads(2)
counts = np.arange(200_000.0)
mean = gna.Parameter("mean", 0.0)
chi2 = gna.chi2(mean, gna.constant(counts, "i"), variance=1.0, over="i")

def fits():
    assert abs(gna.fit(chi2, [mean]).values["mean"] - counts.mean()) < 1e-3

def in_child(work):
    if (child := os.fork()) == 0:
        signal.alarm(20)
        try:
            work()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
"""

CASES = {
    "after a fit with threads": """
fits()
in_child(fits)
in_child(lambda: in_child(fits))
fits()
""",
    "while another thread fits": """
stop = threading.Event()
def busy():
    while not stop.is_set():
        fits()
(thread := threading.Thread(target=busy, daemon=True)).start()
for _ in range(8):
    in_child(fits)
stop.set()
thread.join()
""",
    "while another thread waits inside a node": """
inside, forked, parent = threading.Event(), threading.Event(), os.getpid()
def double(x):
    if os.getpid() == parent:
        inside.set()
        forked.wait()
    return 2 * x
doubled = gna.call(double, gna.variable(4.0))
(thread := threading.Thread(target=lambda: doubled.data, daemon=True)).start()
inside.wait()
def work():
    fits()
    assert doubled.data == 8
in_child(work)
forked.set()
thread.join()
assert doubled.data == 8
""",
    "from inside a node": """
def forking(x):
    in_child(fits)
    return 2 * x
assert gna.call(forking, gna.variable(4.0)).data == 8
""",
}


def run(script):
    done = subprocess.run(
        [sys.executable, "-c", PRELUDE + script], capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("case", CASES)
def test_a_forked_child_fits(case):
    run(CASES[case])


def test_the_child_of_a_process_that_used_cuda_gets_an_error_or_the_cpu(gpu):
    run("""
x = gna.variable([0.0, 1.0], "i")
with gna.cuda:
    old = gna.exp(x)
assert old.data[0] == 1

def work():
    assert "fork" in gna.info()["cuda_reason"]
    with gna.cuda:
        new = gna.exp(gna.constant([0.0], "i"))
    assert (new.node.device, new.data[0]) == ("cpu", 1)
    x.value = [1.0, 0.0]
    try:
        old.data
    except gna.Error as error:
        assert "fork" in str(error), error
    else:
        raise AssertionError("the GPU was used")

in_child(work)
x.value = [2.0, 0.0]
assert old.data[1] == 1
""")

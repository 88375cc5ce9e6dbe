"""Long use takes no more memory than short use."""

import json
import subprocess
import sys

import pytest

# In a process of its own, where no memory that other tests have freed can hide a leak.
PROGRAM = """\
import json, resource, sys
import gna

with getattr(gna, sys.argv[1]):
    rate = gna.Parameter("rate", 1.0)
    events = rate * gna.constant([1.0, 2.0], "bin")
    chi2 = gna.chi2(events, [3.0, 6.0], variance=1.0)
    plan = gna.plan(events, vary=[rate])

def work(count):
    for k in range(count * 3 // 4):
        rate.value = k + 2.0
        events.data
    for k in range(count // 4):
        plan({rate: k + 0.5})
    for k in range(count // 1000):
        gna.fit(chi2, [rate]).errors
    pages, pool = int(open("/proc/self/statm").read().split()[1]), gna.gpu_memory()
    return pages * resource.getpagesize(), pool.used + pool.cached, events.node.calls

print(json.dumps([work(20_000), work(1_000_000)]))
"""


@pytest.mark.slow
def test_a_million_evaluations_leave_host_and_device_memory_flat(device):
    done = subprocess.run([sys.executable, "-c", PROGRAM, device], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    before, after = json.loads(done.stdout)
    assert after[2] - before[2] >= 750_000
    # The smallest allocation has 16 bytes, so one lost in each call of the plan would be 4 MB.
    assert after[0] - before[0] < 2**20
    assert after[1] == before[1]

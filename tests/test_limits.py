"""What is too large or too deep is refused before it takes the memory or the time."""

import json
import subprocess
import sys
import zipfile

import h5py
import numpy as np
import pytest

from gna.models import sar

pytestmark = pytest.mark.slow  # A sanitizer needs more addresses than the cap leaves.

ATTEMPTS = """\
import json, resource, sys
import h5py, numpy as np, yaml
import gna
from gna import cli

def command(words):
    cli.running._run(commands.parse([*words.split(), "--device", "cpu", "--threads", "1"]))

def zeros(dtype):
    return np.broadcast_to(np.zeros((), dtype), 10**11)

commands, messages = cli.running._all_commands(), []
cap = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + 2**29
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for attempt in sys.argv[1:]:
    try:
        eval(attempt) if attempt.startswith("gna.") else command(attempt)
        messages.append("accepted")
    except gna.Error as error:
        messages.append(str(error))
print(json.dumps(messages))
"""
YAML_READERS = (
    "gna.load_parameters('{}')",
    "focus sar echoes.h5 --radar {}",
    "track tpc --geometry {}",
    "digitize tpc --gas {}",
)
CAUSES = {
    **{reader.format("deep.yaml"): "nest" for reader in YAML_READERS},
    **{reader.format("aliases.yaml"): "limit of 100000 values" for reader in YAML_READERS},
    "gna.load('array.h5')": "limit of 268435456",
    "gna.load('large.h5', axes='x')": "large.h5: out of memory. Reading 200000000 values",
    "gna.load_columns('table.npz', ['tube'])": "limit of 268435456",
    "gna.Table.load('array.h5')": "Loading the table takes 800 GB",
    "gna.constant(zeros(float), 'x')": "takes 800 GB",
    "gna.constant(zeros(int), 'x')": "takes 800 GB",
    "gna.constant(zeros(complex), 'x')": "takes 1.6e+03 GB",
    "gna.Parameter('p', 0.0, axes=gna.Axis('x', 10**11))": 'Parameter "p" takes 800 GB',
    "gna.table(gna.Table({'a': zeros(float)}))": 'Column "a" takes 800 GB',
    "gna.constant(np.zeros([1] * 25), list('abcdefghijklmnopqrstuvwxy'))": "24",
    "track stt table.npz": "limit of 268435456",
    "track tpc table.npz": "limit of 268435456",
    "track tpc --particles 1000000000": "from 0 to 1e+06",
    "digitize tpc --particles 1 --bins 1000000000": "from 1 to 4096",
    "focus sar echoes.h5 --radar radar.yaml": "there is room for",
    "focus sar echoes.h5 --radar radar.yaml --range-gain array.h5": "limit of 268435456",
}


@pytest.fixture
def oversized(tmp_path):
    """Small files that claim, or unfold to, far more."""
    (tmp_path / "deep.yaml").write_text("[" * 100_000)
    levels = [f"k{n}: &k{n} [{', '.join([f'*k{n - 1}'] * 9)}]" for n in range(1, 15)]
    (tmp_path / "aliases.yaml").write_text("\n".join(["k0: &k0 [1]", *levels]))
    sar.Radar.standard().save(tmp_path / "radar.yaml")
    shapes = {"array": (10**11,), "large": (2 * 10**8,), "echoes": (10**7, 10**6, 2)}
    for name, shape in shapes.items():
        with h5py.File(tmp_path / f"{name}.h5", "w") as file:
            file.create_dataset("values", shape, "float32", chunks=True)
    with zipfile.ZipFile(tmp_path / "table.npz", "w") as archive:
        for column in ("event", "tube", "radius", "sector", "row", "y", "z"):
            with archive.open(f"{column}.npy", "w") as member:
                header = {"descr": "<f8", "fortran_order": False, "shape": (10**11,)}
                np.lib.format.write_array_header_1_0(member, header)
    return tmp_path


def test_each_is_refused_with_its_cause_under_a_cap_of_half_a_gigabyte(oversized):
    command = [sys.executable, "-c", ATTEMPTS, *CAUSES]
    done = subprocess.run(command, cwd=oversized, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for (attempt, cause), message in zip(CAUSES.items(), json.loads(done.stdout), strict=True):
        assert cause in message, attempt

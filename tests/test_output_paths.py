"""Every file that a command writes appears whole, or the command says why not."""

import os
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import gna
from gna import cli
from gna.io import hdf5_writing
from gna.models import sar

SCRIPT = """\
import gna
rate = gna.Parameter("rate", 400.0, bounds=(0, None))
events, data = rate * gna.constant([1.0, 1.0], "bin"), gna.variable([500.0, 510.0], "bin")
model = gna.Model(events, data, gna.chi2(events, data), [rate])
"""
ENDINGS = {"json": ".json", "plot": ".pdf", "picture": ".png", "out": ".h5"}
FOCUS = "focus sar {0}/echoes.npy --radar {0}/radar.yaml"
# One command for each writer. The last word is the file.
WRITERS = [
    "info --json a.json",
    "graph {0}/mine.py --out a.dot",
    "fit {0}/mine.py --plot a.pdf",
    "toys {0}/mine.py --count 20 --out a.h5",
    "merge {0}/run.h5 --out a.h5",
    *(f"sample {{0}}/mine.py --chains 2 --draws 20 --out a.{x}" for x in ("csv", "h5", "root")),
    *(f"track tpc --particles 5 --out a.{x}" for x in ("csv.gz", "h5", "npz")),
    "track stt {0}/hits.csv --out a.csv",
    "digitize tpc --particles 1 --out a.h5",
    *(f"{FOCUS} --out a.{x}" for x in ("npy", "h5", "slc")),
    f"{FOCUS} --picture a.png",
]

pytestmark = pytest.mark.filterwarnings("ignore")


def output_options():
    commands = cli.running._all_commands()
    for verb, parser in commands._verbs.choices.items():
        subjects = commands._subjects[verb].choices if verb in commands._subjects else {"": parser}
        for subject, own in subjects.items():
            for action in own._actions:
                if action.dest in ENDINGS:
                    yield f"{verb} {subject} --{action.dest}", own, action


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    (folder / "mine.py").write_text(SCRIPT)
    (folder / "hits.csv").write_text("event,tube,radius\n0,1,0.2\n")
    np.save(folder / "echoes.npy", np.random.default_rng(0).normal(size=(256, 64, 2)))
    sar.Radar.standard(pulse_length=2e-7, chirp_rate=5e14).save(folder / "radar.yaml")
    assert cli.main(f"toys {folder}/mine.py --count 20 --out {folder}/run.h5".split()) == 0
    return folder


@contextmanager
def disk_with_room_for(size):
    """Python ignores the signal of this limit, and so gets an error as from a full disk."""
    old = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, old[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, old)


def test_every_output_option_refuses_a_bad_path_while_the_command_line_is_read():
    options = list(output_options())
    assert len(options) > 50
    for ending in (".dot", *ENDINGS.values()):
        Path(f"folder{ending}").mkdir()
        Path(f"locked{ending}").touch(0o444)
    for words, parser, action in options:
        ending = ".dot" if words.startswith("graph") and action.dest == "out" else None
        ending = ending or ENDINGS[action.dest]
        causes = {"absent/a": "no folder", "folder": "is a folder", "locked": "read-only"}
        for stem, cause in causes.items():
            with pytest.raises(gna.Error, match=f"cannot write {stem}{ending}: .*{cause}"):
                parser.parse_known_args([f"--{action.dest}", stem + ending])
    assert {path.stem for path in Path().iterdir()} == {"folder", "locked"}


@pytest.mark.parametrize("words", WRITERS)
def test_a_full_disk_is_named_and_leaves_what_was_there(inputs, capsys, words):
    arguments = [*words.format(inputs).split(), "--device", "cpu"]
    path = Path(arguments[-3])
    path.touch(0o600)
    assert cli.main(arguments) in (0, 1)  # So few draws have not converged.
    size, files = path.stat().st_size, sorted(os.listdir())
    assert size and path.stat().st_mode & 0o777 == 0o600
    # A run's file would be resumed, and other files are replaced.
    path.write_bytes(old := b"" if arguments[0] in ("toys", "merge") else b"old")
    for room in (10, size // 2):
        capsys.readouterr()
        with disk_with_room_for(room):
            status = cli.main(arguments)
        complaint = capsys.readouterr().err.splitlines()[-1]
        assert status == 2 and complaint.startswith(f"gna: cannot write {path}: File too large")
        assert path.read_bytes() == old and sorted(os.listdir()) == files


def test_a_report_does_not_overwrite_the_run_that_it_is_about(inputs, capsys):
    assert cli.main(["merge", f"{inputs}/run.h5", "--json", f"{inputs}/run.h5"]) == 2
    assert "would be overwritten" in capsys.readouterr().err
    assert gna.load_run(inputs / "run.h5").count == 20


def test_printing_to_a_full_disk_takes_one_line():
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "gna", "info"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert done.stderr == "gna: cannot print the result: No space left on device\n"


def test_ctrl_c_within_the_hdf5_library_ends_the_save_cleanly(monkeypatch):
    def interrupted(disk, data, write=hdf5_writing._Disk.write):
        signal.raise_signal(signal.SIGINT)
        return write(disk, data)

    monkeypatch.setattr(hdf5_writing._Disk, "write", interrupted)
    with pytest.raises(KeyboardInterrupt):
        gna.Table({"a": np.arange(10)}).save("a.h5")
    assert not os.listdir()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler

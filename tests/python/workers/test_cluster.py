"""Runs that are disturbed, on a real scheduler with worker processes, all on loopback."""

import json
import os
import resource
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import h5py
import pytest

import gna
from gna import cli
from gna.runs import campaign
from gna.workers import cluster as _cluster
from gna.workers.gpu_claim import claim_gpu

distributed = pytest.importorskip("distributed")

pytestmark = pytest.mark.slow

# Small chunks, so that a run has many.
CHUNK_BYTES = 20_000
SCRIPT = """
import gna
signal = gna.Parameter("signal", 1.0, bounds=(0, None))
scale = gna.Parameter("scale", 1.0, sigma=0.1)
seen = gna.variable([11.0, 25.0, 9.0], "bin")
mean = scale * (10 + signal * gna.constant([1.0, 12.0, 2.0], "bin"))
model = gna.Model(mean, seen, gna.poisson(mean, seen) + gna.pulls(scale), [signal, scale])
"""
DRIVER = f"""
import os, sys
from gna import cli
from gna.runs import campaign
campaign.MAX_CHUNK_BYTES = {CHUNK_BYTES}

def write(descriptor, data, offset, real=os.pwrite, chunks=[]):
    if len(data) > {CHUNK_BYTES} - 100:
        chunks.append(offset)
    if len(chunks) == int(os.environ.get("KILLED_AT", -1)):
        real(descriptor, data[: len(data) // 2], offset)
        os.kill(os.getpid(), 9)
    return real(descriptor, data, offset)

os.pwrite = write
sys.exit(cli.main())
"""


def model():
    exec(SCRIPT, namespace := {})
    return namespace["model"]


@contextmanager
def local_cluster(workers, threads=1):
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": quiet}
    with (
        distributed.LocalCluster(
            n_workers=workers, threads_per_worker=threads, **options
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def client():
    with local_cluster(2, threads=2) as made:
        yield made


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(campaign, "MAX_CHUNK_BYTES", CHUNK_BYTES)
    Path("model.py").write_text(SCRIPT)


@contextmanager
def driver(*words, **options):
    """Of a run that would go on for a long time."""
    words = ["toys", "model.py", "--count=1000000000", "--out=run.h5", "--device=cpu", *words]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", DRIVER, *words], **pipes, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def finished():
    """The toys in the file, to a reader that knows nothing of gna."""
    if not os.path.exists("run.h5"):
        return 0
    with h5py.File("run.h5") as file:
        return int(file["committed"]["rows"])


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def numbers(fits):
    content = fits._content()
    summary = [content[name] for name in ("count", "failed", "mean", "std", "pull_width")]
    return json.dumps(summary), fits._rows.tobytes()


def assert_resumes_as_if_undisturbed(at_least, client=None):
    kept = finished()
    assert kept >= at_least > 0
    with h5py.File("run.h5") as file:
        count = int(file["toys"][:kept]["toy"].max()) + 1000
    resumed = gna.fit_toys(model(), count, seed=0, out="run.h5", client=client, device="cpu")
    assert resumed._computed == count - kept
    assert numbers(resumed) == numbers(gna.fit_toys(model(), count, seed=0))
    assert sorted(os.listdir()) == ["model.py", "run.h5"]


class Witness:
    """Leaves a folder behind whenever it is unpickled."""

    def __init__(self, folder):
        self.folder = str(folder)

    def __reduce__(self):
        return tempfile.mkdtemp, ("", "loaded", self.folder)


def test_a_killed_worker_changes_nothing_and_each_worker_loads_the_model_once(client, tmp_path):
    watched = model()
    watched.witness = Witness(tmp_path)
    workers = client.run(os.getpid)

    def loaded():
        return len(list(tmp_path.glob("loaded*")))

    def disturb(done, total):
        if done and len(workers) == 2 and loaded() == 2:
            address, victim = workers.popitem()
            os.kill(victim, signal.SIGKILL)
            running = client.cluster.scheduler.running  # The victim is restarted.
            wait_until(lambda: len({worker.address for worker in list(running)} - {address}) == 2)

    fits = gna.fit_toys(watched, 30_000, seed=1, client=client, device="cpu", progress=disturb)
    assert numbers(fits) == numbers(gna.fit_toys(model(), 30_000, seed=1))
    assert (len(workers), loaded()) == (1, 3)
    assert not [name for name in client.cluster.scheduler.worker_plugins if "gna" in name]


def test_workers_take_a_gpu_if_they_have_one(client):
    fits = gna.fit_toys(model(), 500, seed=1, client=client.scheduler.address)
    assert fits.device == ("cuda" if gna.info()["cuda_usable"] else "cpu")
    assert fits.statistic == pytest.approx(gna.fit_toys(model(), 500, seed=1).statistic, abs=1e-5)
    if fits.device == "cpu":
        with pytest.raises(gna.DeviceError, match="the worker on .* has no GPU"):
            gna.fit_toys(model(), 500, seed=1, client=client, device="cuda")


@pytest.mark.filterwarnings("ignore:.*no derivative rule")
@pytest.mark.parametrize(
    "words", ["own.py", "model.py --precision float32", "juno --setup yellow-book --goodness"]
)
def test_the_command_gives_the_same_on_workers(client, words, capsys):
    Path("own.py").write_text(SCRIPT.replace("scale * (", "gna.call(lambda x: x**2, scale) * ("))
    found = []
    for scheduler in ([], ["--scheduler", client.scheduler.address]):
        assert cli.main(f"toys {words} --count 20 --device cpu --json -".split() + scheduler) == 0
        found.append(json.loads(capsys.readouterr().out))
        del found[-1]["fits_per_second"], found[-1]["setup_seconds"], found[-1]["seconds"]
    assert found[0] == found[1]


@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_run_that_is_stopped_resumes(client, remote, stop, status):
    scheduler = [f"--scheduler={client.scheduler.address}"] * remote
    # A shell has its background jobs ignore Ctrl-C.
    with driver(*scheduler, preexec_fn=lambda: signal.signal(stop, signal.SIG_DFL)) as process:
        wait_until(lambda: finished() > 1000)
        with pytest.raises(gna.Error, match=f"run.h5 is locked .* process {process.pid}"):
            gna.fit_toys(model(), 10, seed=0, out="run.h5")
        before = finished()
        process.send_signal(stop)
        complaint = process.communicate(timeout=120)[1]
    assert process.returncode == status
    # On a busy machine, Dask may log a line of its own.
    assert "Traceback" not in complaint if remote else complaint.count("\n") == 1
    assert f"{finished()} toys are in run.h5, and the same command resumes it" in complaint
    assert_resumes_as_if_undisturbed(before, client if remote else None)


@pytest.mark.parametrize("remote", [False, True])
def test_a_driver_that_is_killed_in_mid_write_resumes(client, remote):
    scheduler = [f"--scheduler={client.scheduler.address}"] * remote
    with driver(*scheduler, env=os.environ | {"KILLED_AT": "6"}) as process:
        assert process.wait(120) == -signal.SIGKILL
    wait_until(lambda: not any("gna" in x for x in list(client.cluster.scheduler.worker_plugins)))
    assert_resumes_as_if_undisturbed(CHUNK_BYTES // 50, client if remote else None)


def test_a_run_that_fills_the_disk_resumes():
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))

    with driver(preexec_fn=limit) as process:
        (complaint,) = process.communicate(timeout=120)[1].splitlines()
    assert process.returncode == 2
    assert f"cannot write run.h5: File too large. Its {finished()} toys are safe" in complaint
    assert_resumes_as_if_undisturbed(1000)


def test_a_scheduler_that_is_not_there_is_named(monkeypatch):
    monkeypatch.setattr(_cluster, "CONNECTING", 0.3)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(gna.Error, match=f"cannot reach the scheduler at {address}"):
            gna.fit_toys(model(), 10, seed=1, client=address, out="run.h5")
    assert os.listdir() == ["model.py"]


def test_a_cluster_without_workers_is_reported_and_then_given_up(monkeypatch):
    monkeypatch.setattr(_cluster, "QUIET_WITHOUT_WORKERS", 0)
    monkeypatch.setenv("GNA_WAIT_FOR_WORKERS", "0.2")
    with (
        local_cluster(0) as empty,
        pytest.warns(RuntimeWarning, match="has no workers; waiting"),
        pytest.raises(gna.Error, match="has no workers, after 0.2 s"),
    ):
        gna.fit_toys(model(), 10, seed=1, client=empty)


def test_a_scheduler_that_goes_away_is_an_error():
    with local_cluster(0) as empty:
        scheduler = empty.cluster.scheduler

        def close():
            wait_until(lambda: scheduler.tasks)
            empty.cluster.close()

        (closing := threading.Thread(target=close)).start()
        with pytest.raises(gna.Error, match=f"at {scheduler.address}"):
            gna.fit_toys(model(), 10, seed=1, client=scheduler.address)
        closing.join()


def test_a_worker_that_has_started_cuda_still_takes_its_own_gpu_or_says_why_not(
    tmp_path, monkeypatch
):
    kept = []
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(gna._core, "gpus_of_started_cuda", lambda: [b"a" * 16, b"b" * 16])
    monkeypatch.setattr(gna._core, "keep_to_gpu", kept.append)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5")
    for _ in range(3):
        claim_gpu.__wrapped__()
    assert kept == [0, 1, 0]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6")
    with pytest.raises(gna.DeviceError, match="cannot take a GPU of its own"):
        claim_gpu.__wrapped__()


def test_workers_on_one_host_share_out_its_gpus(tmp_path):
    script = """if True:
        import os
        from gna.workers.gpu_claim import claim_gpu
        claim_gpu()
        print(os.environ["CUDA_VISIBLE_DEVICES"], flush=True)
        input()"""
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "4,5", "TMPDIR": str(tmp_path)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    started = []

    def claimed():
        started.append(subprocess.Popen([sys.executable, "-c", script], env=environment, **pipes))
        return started[-1].stdout.readline().strip()

    try:
        assert [claimed() for _ in range(3)] == ["4", "5", "4"]
        started[0].communicate("\n")
        assert claimed() == "4"
    finally:
        for process in started:
            with suppress(ValueError):
                process.communicate("\n")

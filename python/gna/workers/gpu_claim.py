"""Spreading the worker processes of one host over its GPUs."""

import fcntl
import itertools
import os
import subprocess
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from urllib.parse import quote
from uuid import UUID

from gna import _core
from gna.base.errors import DeviceError

VISIBLE = "CUDA_VISIBLE_DEVICES"


@cache
def claim_gpu() -> None:
    """Keep this process to the least claimed of the GPUs that it sees."""
    started = [f"GPU-{UUID(bytes=uuid)}" for uuid in _core.gpus_of_started_cuda()]
    if len(started) == 1 or len(gpus := _gpus()) < 2:
        return
    gpu = _least_claimed(gpus)
    if not started:
        os.environ[VISIBLE] = gpu  # which other libraries follow too
        return
    try:
        if len(started) != len(gpus):
            raise DeviceError(f"{VISIBLE} has changed since CUDA started")
        _core.keep_to_gpu((started if gpu in started else gpus).index(gpu))
    except DeviceError as error:
        raise DeviceError(
            f"the worker on {os.uname().nodename} cannot take a GPU of its own: {error}. Restart "
            f"the workers, or start each with {VISIBLE} set to one GPU."
        ) from error


def _least_claimed(gpus: list[str]) -> str:
    """A claim is a lock on a file, so it ends with the process however that ends."""
    folder = Path(tempfile.gettempdir())
    for turn, gpu in ((turn, gpu) for turn in itertools.count() for gpu in gpus):
        path = folder / f"gna-{os.getuid()}-gpu-{quote(gpu, safe='')}-{turn}.lock"
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            break
        os.close(descriptor)
    return gpu


def _gpus() -> list[str]:
    if VISIBLE in os.environ:
        return os.environ[VISIBLE].replace(",", " ").split()
    try:
        query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
        found = subprocess.run(query, capture_output=True, text=True, timeout=60, check=True)
    except (OSError, subprocess.SubprocessError):
        return []
    return found.stdout.split()

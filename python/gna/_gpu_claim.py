"""Spreading the worker processes of one host over its GPUs."""

import fcntl
import itertools
import os
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from urllib.parse import quote

VISIBLE = "CUDA_VISIBLE_DEVICES"


@cache
def claim_gpu() -> None:
    """Hide all GPUs but the least claimed one from this process, before it starts CUDA.

    A claim is a lock on a file, so it ends with the process however that ends.
    """
    cards = _cards()
    if len(cards) < 2:
        return
    folder = Path(tempfile.gettempdir())
    for turn in itertools.count():
        for card in cards:
            path = folder / f"gna-{os.getuid()}-gpu-{quote(card, safe='')}-{turn}.lock"
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                os.close(descriptor)
            else:
                os.environ[VISIBLE] = card
                return


def _cards() -> list[str]:
    if VISIBLE in os.environ:
        return os.environ[VISIBLE].replace(",", " ").split()
    try:
        query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
        found = subprocess.run(query, capture_output=True, text=True, timeout=60, check=True)
    except (OSError, subprocess.SubprocessError):
        return []
    return found.stdout.split()

"""Where and how nodes compute: devices, precision, threads and GPU memory."""

import os
import sys
import threading
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gna import _core
from gna.base.errors import WiringError, warn

__version__ = "0.1.0"

_core.set_package_folders([os.fsencode(folder) for folder in sys.path if os.path.isabs(folder)])


@cache
def check_gpu() -> bool:
    """Whether there is a GPU to use. If not, warns once."""
    _, usable, reason, _ = _core.device_info()
    if not usable:
        warn(f"Running on the CPU, because no GPU can be used: {reason}")
    return usable


os.register_at_fork(after_in_child=check_gpu.cache_clear)


class _Outer(threading.local):
    def __init__(self) -> None:
        self.placements: list[tuple[_core.Device, _core.DType | None]] = []


_outer = _Outer()


class Scope:
    """Within a `with` block, new nodes go to a device or take a precision. Scopes nest."""

    def __init__(self, device: str | None = None, dtype: _core.DType | None = None) -> None:
        self._device, self._dtype = device, dtype

    def __enter__(self) -> None:
        device, dtype = outer = _core.placement()
        if self._device is not None:
            device = as_device(self._device)
        _outer.placements.append(outer)
        _core.set_placement(device, dtype if self._dtype is None else self._dtype)

    def __exit__(self, *exception: object) -> None:
        _core.set_placement(*_outer.placements.pop())


cpu = Scope("cpu")
cuda = Scope("cuda")


def as_device(name: str) -> _core.Device:
    if name not in ("cpu", "cuda"):
        raise WiringError(f'The device must be "cpu" or "cuda", not {name!r}.')
    return _core.Device.cuda if name == "cuda" and check_gpu() else _core.Device.cpu


def as_precision(dtype: DTypeLike) -> _core.DType:
    for known in (_core.DType.float32, _core.DType.float64):
        if dtype in (known.name, np.dtype(known.name)):
            return known
    raise WiringError(f'The precision must be "float32" or "float64", not {dtype!r}.')


def precision(dtype: DTypeLike) -> Scope:
    """A scope whose nodes compute in "float32" or "float64". Statistics always take the latter."""
    return Scope(dtype=as_precision(dtype))


@dataclass(frozen=True)
class Transfers:
    to_device: int
    to_host: int
    bytes_to_device: int
    bytes_to_host: int


def transfers() -> Transfers:
    """The copies between host and GPU that this process has made so far."""
    return Transfers(*_core.transfers())


@dataclass(frozen=True)
class GpuMemory:
    """In bytes: what arrays hold, what is kept for reuse, and the cap on their sum."""

    used: int
    cached: int
    limit: int | None


def gpu_memory() -> GpuMemory:
    """The state of the pool of GPU memory."""
    used, cached, limit = _core.pool_state()
    return GpuMemory(used, cached, limit or None)


def limit_gpu_memory(limit: int | None) -> None:
    """Cap the GPU memory that gna takes, in bytes. None lifts the cap."""
    if limit is not None and limit < 1:
        raise WiringError(f"The limit must be a positive number of bytes, not {limit}.")
    _core.set_pool_limit(int(limit or 0))


def release_gpu_memory() -> None:
    """Give the memory that is kept for reuse back to the driver."""
    _core.reclaim()
    _core.release_pool()


def set_threads(count: int) -> None:
    """The CPU threads to use. The default is OMP_NUM_THREADS, else the cores that may be used."""
    _core.set_thread_count(count)


def info() -> dict[str, Any]:
    """What this build and this machine can do."""
    built, usable, reason, name = _core.device_info()
    return {
        "version": __version__,
        "threads": _core.thread_count(),
        "instructions": _core.instructions,
        "fft": _core.fourier_library,
        "cuda_build": built,
        "cuda_usable": usable,
        "cuda_reason": reason,
        "gpu": name or None,
    }

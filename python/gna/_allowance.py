"""The threads and the memory that this process may use, for work that sizes itself."""

import re
import resource
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from gna import _core
from gna._runtime import gpu_memory

Item = TypeVar("Item")
Result = TypeVar("Result")

# More threads than these do not move memory any faster.
_COPYING_THREADS = 8
# The addresses that glibc reserves for a thread's stack and heap.
_THREAD_BYTES = 72 * 2**20
_UNLIMITED = 2**62


def in_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`map` for pieces of NumPy work, which release the GIL."""
    listed = list(items)
    if (count := min(_core.thread_count(), _COPYING_THREADS, len(listed))) < 2:
        return list(map(work, listed))
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(work, listed))


def scope_device() -> str:
    """Where new nodes go."""
    return str(_core.placement()[0].name)


def device_memory() -> int:
    """The bytes of the GPU, or of `limit_gpu_memory`, that no array of this process holds."""
    pool = gpu_memory()
    return int(min(_core.card_memory(), pool.limit or _UNLIMITED) - pool.used)


def host_memory() -> int:
    """The bytes still to be had: the least that the machine, the cgroups and ulimit leave."""
    kilobytes = _number(Path("/proc/meminfo"), "MemAvailable:")
    rooms = [_UNLIMITED if kilobytes is None else 1024 * kilobytes, *_rooms_in_cgroups()]
    for kind, usage in ((resource.RLIMIT_AS, "VmSize:"), (resource.RLIMIT_DATA, "VmData:")):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            room = limit - 1024 * (_number(Path("/proc/self/status"), usage) or 0)
            rooms.append(max(room - 2 * _core.thread_count() * _THREAD_BYTES, room // 2))
    return max(min(rooms), 0)


def _rooms_in_cgroups() -> Iterable[int]:
    versions = {
        "": ("memory.max", "memory.current", ""),
        "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
    }
    for kind, group in re.findall(r"^\d+:(|memory):/(.*)", _text(Path("/proc/self/cgroup")), re.M):
        limit_file, usage_file, prefix = versions[kind]
        for level in (Path(group), *Path(group).parents):
            folder = Path("/sys/fs/cgroup", kind, level)
            if (limit := _number(folder / limit_file)) is not None:
                # Cached files count as usage, but give way to allocations.
                keys = (f"{prefix}{state}_file" for state in ("active", "inactive"))
                files = sum(_number(folder / "memory.stat", key) or 0 for key in keys)
                yield limit - max((_number(folder / usage_file) or 0) - files, 0)


def _number(file: Path, key: str = "") -> int | None:
    found = re.search(rf"^{key}\s*(\d+)", _text(file), re.M)
    return int(found[1]) if found else None


def _text(file: Path) -> str:
    try:
        return file.read_text()
    except OSError:
        return ""

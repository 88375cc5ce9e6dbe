"""The threads and the memory that this process may use, for work that sizes itself."""

import resource
from collections.abc import Callable, Iterable
from typing import TypeVar

from gna import _core
from gna.base.errors import OutOfMemoryError

Item = TypeVar("Item")
Result = TypeVar("Result")

# More threads than these do not move memory any faster.
_COPYING_THREADS = 8
# The addresses that glibc reserves for a thread's stack and heap.
_THREAD_BYTES = 72 * 2**20
_WORTH_ASKING = 64 * 2**20


def in_threads(
    work: Callable[[Item], Result], items: Iterable[Item], most: int = _COPYING_THREADS
) -> list[Result]:
    """`map` for pieces of NumPy work, which release the GIL, on at most so many threads."""
    listed = list(items)
    if (count := min(_core.thread_count(), most, len(listed))) < 2:
        return list(map(work, listed))
    from concurrent.futures import ThreadPoolExecutor  # `import gna` does without it.

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(work, listed))


def scope_device() -> str:
    """Where new nodes go."""
    return str(_core.placement()[0].name)


def device_memory() -> int:
    """The bytes that the GPU has free, within `limit_gpu_memory`."""
    return _core.available_bytes(_core.Device.cuda)


def host_memory() -> int:
    """The bytes still to be had. Under a ulimit, threads that have yet to start need some."""
    room = _core.available_bytes(_core.Device.cpu)
    limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    if all(limit == resource.RLIM_INFINITY for limit in limits):
        return room
    return max(room - 2 * _core.thread_count() * _THREAD_BYTES, room // 2)


def require_room(size: int, what: str) -> None:
    """Linux grants more bytes than it has, and kills the process once they are touched."""
    if size >= _WORTH_ASKING and size > (free := _core.available_bytes(_core.Device.cpu)):
        raise OutOfMemoryError(f"{what} takes {size / 1e9:.3g} GB, but {free / 1e9:.3g} are free.")

"""New HDF5 files, which appear whole or not at all.

The HDF5 library cannot close a file after a write has failed, and may crash trying. So it never
learns of a failure: that is kept, and raised between its calls.
"""

import io
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from gna.base.paths import PathLike, write_atomically
from gna.io.hdf5_reading import h5py_for

Part = TypeVar("Part")


class _Disk(io.FileIO):
    """A file that drops all writes from the first that fails."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data).cast("B")
        try:
            while rest and not self.failure:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error.with_traceback(None)
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = self.failure or error
            return size or 0


@contextmanager
def _undisturbed(disk: _Disk) -> Iterator[None]:
    """Ctrl-C, termination and the failure of a write are raised only after the block."""
    handlers: dict[int, Any] = {}
    arrived: list[int] = []
    if threading.current_thread() is threading.main_thread():
        for kind in (signal.SIGINT, signal.SIGTERM):
            if callable(signal.getsignal(kind)):
                handlers[kind] = signal.signal(kind, lambda number, _: arrived.append(number))
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for number in arrived:
            signal.raise_signal(number)
        if disk.failure:
            raise disk.failure


def write_hdf5(
    path: PathLike,
    parts: Iterable[Part],
    add: Callable[[Any, Part], object],
    *,
    room: int = 0,
    sync: bool = False,
    **options: Any,
) -> None:
    """Call `add` with an `h5py.File` of those options and each part in turn.

    room: as for `write_atomically`.
    sync: wait until the file is on the disk.
    """
    h5py_for(f"writing {path}")
    with write_atomically(path, room) as temporary, temporary.open("w+b", buffering=0) as file:
        fill_hdf5(file.fileno(), parts, add, **options)
        if sync:
            os.fsync(file.fileno())


def fill_hdf5(
    descriptor: int, parts: Iterable[Part], add: Callable[[Any, Part], object], **options: Any
) -> None:
    """The same for an empty file that is open already."""
    file = None
    with _Disk(descriptor, "r+", closefd=False) as disk:
        try:
            with _undisturbed(disk):
                file = h5py_for("writing HDF5").File(disk, "w", **options)
            for part in parts:
                with _undisturbed(disk):
                    add(file, part)
        finally:
            with _undisturbed(disk):
                if file is not None:
                    file.close()

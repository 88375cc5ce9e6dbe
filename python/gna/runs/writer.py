"""Appending to the file of a run, so that it is whole at every moment and has one writer."""

from __future__ import annotations

import errno
import fcntl
import os
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from gna.base.errors import Error, warn
from gna.base.paths import PathLike, _writing, as_path, check_writable
from gna.runs.file import BLOCK_BYTES, COMMITTED, Layout, RunFile, hdf5, lay_out, write_all
from gna.runs.header import Header, Rows

GROWTH = 8

# A POSIX lock, unlike flock, is not inherited by a forked child. But it does not keep out its own
# process, and closing any descriptor of the file would drop it.
_locked: dict[Path, object] = {}
os.register_at_fork(after_in_child=_locked.clear)


@contextmanager
def _sole_writer(target: Path, shown: PathLike) -> Iterator[None]:
    """It locks a file beside: the target gets replaced, and h5py locks what it reads."""
    path, token = target.with_name(f".{target.name}.lock"), object()
    if _locked.setdefault(path, token) is not token:
        raise Error(f"{shown} already has a writer, in this process")
    try:
        descriptor = _lock(path, shown)
        try:
            yield
        finally:
            path.unlink(missing_ok=True)
            os.close(descriptor)
    finally:
        _locked.pop(path, None)


def _lock(path: Path, shown: PathLike) -> int:
    while True:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EAGAIN):
                warn(f"{shown} cannot be locked ({error.strerror}). Start no second writer.")
                return descriptor
            holder = os.read(descriptor, 200).decode(errors="replace").strip()
            os.close(descriptor)
            raise Error(
                f"{shown} is locked by another writer{holder and f', {holder}'}."
                " Wait for it, or give each run its own file."
            ) from None
        # The last writer may have removed the file between our opening and our locking it.
        if os.fstat(descriptor).st_nlink:
            with suppress(OSError):
                os.ftruncate(descriptor, 0)
                os.write(descriptor, f"process {os.getpid()} on {os.uname().nodename}\n".encode())
            return descriptor
        os.close(descriptor)


class RunWriter:
    """stored: what the file held at first, if there was one. Nothing changes before `begin`."""

    def __init__(self, path: PathLike) -> None:
        hdf5()
        self.path, self._target = as_path(path), as_path(path).resolve()
        if self._target.exists() and not self._target.is_file():
            raise Error(f"cannot write {path}: it is not a regular file")
        check_writable(path)
        self.stored: RunFile | None = None
        self.size = self._checksum = 0
        self._descriptor: int | None = None
        self._layout = Layout(0, 0, 0)
        self._spare = self._target.with_name(f".{self._target.name}.new")
        self._hidden = False
        with ExitStack() as stack, _writing(path):
            stack.enter_context(_sole_writer(self._target, path))
            self._spare.unlink(missing_ok=True)
            if self._target.exists() and self._target.stat().st_size:
                self.stored = RunFile(self.path)
                stack.callback(self.stored.close)
            # Ctrl-C reaches only the main thread, so it cannot tear a change that another makes.
            self._thread = ThreadPoolExecutor(1, "gna writer")
            self._held = stack.pop_all()

    def begin(self, header: Header, dtype: np.dtype[Any], *, afresh: bool = False) -> None:
        """afresh: leave out the stored rows, and keep the old file until `finish`."""
        self._header, self._dtype, self._hidden = header, dtype, afresh
        self._do(self._resume if self.stored and not afresh else self._rewrite, 0)

    def append(self, rows: Rows, expected: int) -> None:
        """expected: the rows that the file will have in the end, as far as that is known."""
        self._do(self._append, rows, expected)

    def finish(self) -> None:
        """Cut off the spare room, so that a finished file has only rows that count."""
        self._do(self._finish)

    def close(self) -> None:
        self._thread.shutdown()
        with self._held:
            if self._descriptor is not None:
                os.close(self._descriptor)
            self._spare.unlink(missing_ok=True)

    def _do(self, work: Any, *arguments: Any) -> None:
        try:
            self._thread.submit(work, *arguments).result()
        except OSError as error:
            kept = f". Its {self.size} toys are safe, and the same command resumes it"
            cause = f"{error.strerror or error}{kept * bool(self.size and not self._hidden)}"
            raise Error(f"cannot write {self.path}: {cause}") from error

    def _resume(self, _: int) -> None:
        assert self.stored
        self.size, self._checksum = self.stored.size, self.stored.checksum
        self._layout = self.stored.layout
        self._count = self.stored.header.count

    def _open(self) -> int:
        if self._descriptor is None:
            self._descriptor = os.open(self._target, os.O_RDWR)
        return self._descriptor

    def _append(self, rows: Rows, expected: int) -> None:
        needed, capacity = self.size + len(rows), self._layout.capacity
        if needed > capacity:
            ample = expected if self._hidden else min(expected, GROWTH * needed)
            self._rewrite(max(needed, ample, capacity * 3 // 2))
        elif self._count != self._header.count:
            self._rewrite(capacity)
        descriptor, data = self._open(), rows.view(np.uint8).data
        if not os.fstat(descriptor).st_nlink:
            raise OSError("it was removed or replaced while the run went on")
        write_all(descriptor, data, self._layout.rows + self.size * self._dtype.itemsize)
        if not self._hidden:
            os.fdatasync(descriptor)
        checksum = zlib.crc32(data, self._checksum)
        _commit(descriptor, self._layout, needed, checksum)
        self.size, self._checksum = needed, checksum

    def _finish(self) -> None:
        if self._layout.capacity > self.size:
            with suppress(OSError):  # The file is good as it is.
                self._rewrite(self.size)
        if self._descriptor is not None:
            os.fsync(self._descriptor)
        if self._hidden:
            self._publish()

    def _rewrite(self, capacity: int) -> None:
        """Copy the rows to a file of this capacity, which takes the place of the old one."""
        source = self._open() if self.size else -1
        self._spare.unlink(missing_ok=True)
        descriptor = os.open(self._spare, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o666)
        try:
            layout = lay_out(descriptor, self._header, self._dtype, capacity)
            for at in range(0, length := self.size * self._dtype.itemsize, BLOCK_BYTES):
                block = os.pread(source, min(BLOCK_BYTES, length - at), self._layout.rows + at)
                write_all(descriptor, block, layout.rows + at)
            _commit(descriptor, layout, self.size, self._checksum)
            os.fsync(descriptor)
            if not self._hidden:
                self._publish()
        except BaseException:
            os.close(descriptor)
            raise
        if self._descriptor is not None:
            os.close(self._descriptor)
        self._descriptor, self._layout, self._count = descriptor, layout, self._header.count

    def _publish(self) -> None:
        with suppress(OSError):
            self._spare.chmod(self._target.stat().st_mode)
        self._spare.replace(self._target)
        with suppress(OSError):  # Not every file system can sync a folder.
            folder = os.open(self._target.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)


def _commit(descriptor: int, layout: Layout, rows: int, checksum: int) -> None:
    write_all(descriptor, np.array((rows, checksum), COMMITTED).tobytes(), layout.committed)

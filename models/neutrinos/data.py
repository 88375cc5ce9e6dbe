"""Where the data are: in the user's folder, in the cache of downloads, or among our own tables.

A file is named by its path in such a folder, like "minos/dataRelease.root".
"""

import hashlib
import logging
import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from gna import DataError
from gna.application import PathLike, as_path, optional_module, progress_bar, read_yaml

SERVER = "https://raw.githubusercontent.com"
TIMEOUT = 20  # seconds without an answer
_HERE = Path(__file__).parent
_MOST_LISTED = 4


@dataclass(frozen=True)
class Download:
    """origin: the repository, the commit and the path there."""

    name: str
    origin: str
    size: int
    sha256: str | None

    def flaw(self, path: Path) -> str:
        """How a file differs from this one, if it does."""
        if (size := path.stat().st_size) != self.size:
            return f"it has {size} bytes in place of {self.size}"
        is_same = self.sha256 in (None, hashlib.sha256(path.read_bytes()).hexdigest())
        return "" if is_same else "its SHA-256 is not the known one"


@cache
def downloads() -> dict[str, Download]:
    found = [
        Download(
            f"{block['folder']}/{name}",
            f"{block['origin']}/{entry.get('named', name)}",
            entry["size"],
            entry.get("sha256"),
        )
        for block in read_yaml(_HERE / "downloads.yaml")
        for name, entry in block["files"].items()
    ]
    return {download.name: download for download in found}


def cache_folder() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gna"
    return Path(os.environ.get("GNA_CACHE_DIR") or usual) / "neutrino"


def table(name: str, data: PathLike | None) -> Path:
    """One of our own tables. A file of that name in the user's folder takes its place."""
    if data is not None and (own := _users_folder(data) / name).exists():
        return own
    return _HERE / "tables" / name


def folder_with(prefixes: Iterable[str], data: PathLike | None) -> Path:
    """The folder that has the files whose names begin so: the user's, or else the filled cache."""
    wanted = [x for x in downloads().values() if x.name.startswith(tuple(prefixes))]
    if data is not None:
        folder = _users_folder(data)
        if missing := [x for x in wanted if not (folder / x.name).is_file()]:
            raise DataError(
                f"{folder} lacks these files. Put them there, or leave out --data to have them"
                f" downloaded.\n{_listing(missing)}"
            )
        return folder
    folder = cache_folder()
    if missing := [x for x in wanted if not (folder / x.name).is_file() or x.flaw(folder / x.name)]:
        _download(missing, folder)
    return folder


def _users_folder(data: PathLike) -> Path:
    if not (folder := as_path(data)).is_dir():
        raise DataError(
            f"{folder} is no folder. --data takes one with a folder for each experiment."
        )
    known = {x.name for x in (_HERE / "tables").iterdir()} | {x.split("/")[0] for x in downloads()}
    if not any((folder / name).is_dir() for name in known):
        hint = f" Give the one above it, {folder.resolve().parent}." * (
            folder.resolve().name in known
        )
        raise DataError(f"{folder} has none of the folders {', '.join(sorted(known))}.{hint}")
    return folder


def _download(files: list[Download], folder: Path) -> None:
    pooch = optional_module("pooch", "downloading data")
    server = (os.environ.get("GNA_DATA_MIRROR") or SERVER).rstrip("/")
    total, done = sum(x.size for x in files), 0
    count = f"{len(files)} files" if len(files) > 1 else files[0].name
    print(f"downloading {count} ({total / 1e6:.2g} MB) from {server} to {folder}", file=sys.stderr)
    logger, level = pooch.get_logger(), pooch.get_logger().level
    logger.setLevel(logging.WARNING)
    try:
        with progress_bar(True, "download", "bytes") as show:
            for number, file in enumerate(files):
                meter = _Meter(show, done, total)
                get = pooch.HTTPDownloader(progressbar=meter, chunk_size=2**16, timeout=TIMEOUT)
                path = folder / file.name
                try:
                    path.unlink(missing_ok=True)
                    # Pooch moves the file into place only after the downloader has passed it.
                    checked = partial(_checked, get, file)
                    pooch.retrieve(
                        f"{server}/{file.origin}", None, path.name, path.parent, None, checked
                    )
                except (OSError, ValueError) as error:
                    raise DataError(
                        f"cannot download {file.name} from {server}: {_cause(error)}.\nPut these"
                        f" files into {folder}, or into a folder that you give as --data:\n"
                        + _listing(files[number:])
                    ) from error
                done += file.size
    finally:
        logger.setLevel(level)


def _checked(get: Any, file: Download, url: str, temporary: str, _: object) -> None:
    get(url, temporary, None)
    if flaw := file.flaw(Path(temporary)):
        raise ValueError(f"the file was cut or changed, since {flaw}")


def _cause(error: Exception) -> str:
    failures = optional_module("requests", "downloading data").exceptions
    if isinstance(error, failures.HTTPError):
        return f"the server answered {error.response.status_code} {error.response.reason}"
    if isinstance(error, failures.ChunkedEncodingError):
        return "the file was cut, since the connection broke"
    if isinstance(error, failures.SSLError):
        return "its certificate was not accepted"
    if isinstance(error, failures.ConnectionError | failures.Timeout):
        return "there is no connection"
    return str(error)


class _Meter:
    """What pooch takes for a progress bar."""

    def __init__(self, show: Callable[[int, int], None], before: int, in_all: int) -> None:
        self._show, self._before, self._in_all = show, before, in_all
        self._received = self.total = 0  # of this file

    def update(self, size: int) -> None:
        self._received += size
        self._show(self._before + min(self._received, self.total), self._in_all)

    def reset(self) -> None:
        self._received = 0

    def close(self) -> None:
        self.reset()


def _listing(files: list[Download]) -> str:
    """Each with its address. Many from one folder of a repository get one entry."""
    groups: dict[str, list[Download]] = {}
    for file in files:
        groups.setdefault(file.origin.rpartition("/")[0], []).append(file)
    lines = []
    for origin, group in groups.items():
        if len(group) > 2 * _MOST_LISTED:
            owner, repository, place = origin.split("/", 2)
            names = ", ".join(x.name for x in group[:_MOST_LISTED])
            lines += [f"  {names} and {len(group) - _MOST_LISTED} more"]
            lines += [f"      the files in https://github.com/{owner}/{repository}/tree/{place}"]
        else:
            lines += [f"  {x.name}\n      {SERVER}/{x.origin}" for x in group]
    return "\n".join(lines)

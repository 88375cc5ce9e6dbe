"""Objects in HDF5 files. Links within a file are followed, and nothing leads to another file."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from gna.base.optional import optional_module
from gna.base.paths import PathLike
from gna.base.versions import stamped_kind

MAX_NAMES = 100_000
_MAX_SOFT_LINKS = 16  # HDF5's own limit.


class _Elsewhere(ValueError):
    pass


def _followed(group: Any, path: str) -> Any:
    """None if there is no such object. h5py by itself would open the files that links name."""
    h5py = optional_module("h5py", "reading HDF5")
    entry, parts, hops = group.file if path.startswith("/") else group, deque(path.split("/")), 0
    while parts:
        if (part := parts.popleft()) in ("", "."):
            continue
        link = entry.get(part, getlink=True) if isinstance(entry, h5py.Group) else None
        if isinstance(link, h5py.ExternalLink):
            raise _Elsewhere
        if link is None or (hops := hops + isinstance(link, h5py.SoftLink)) > _MAX_SOFT_LINKS:
            return None
        if isinstance(link, h5py.SoftLink):
            parts.extendleft(reversed(link.path.split("/")))
            entry = entry.file if link.path.startswith("/") else entry
        else:
            entry = entry[part]
    if isinstance(entry, h5py.Dataset) and (entry.external or entry.is_virtual):
        raise _Elsewhere
    return entry


def local(group: Any, path: str) -> Any:
    """The object, or None. One whose values are in other files is refused."""
    try:
        return _followed(group, path)
    except _Elsewhere:
        raise ValueError(
            f'the values of "{path}" are in other files, which are not followed. Read those files,'
            " or copy the values into this one"
        ) from None


def members(group: Any) -> Iterator[tuple[str, Any]]:
    """Each name with its object, or with None if that is in another file."""
    for name in group:
        try:
            if (entry := _followed(group, name)) is not None:
                yield name, entry
        except _Elsewhere:
            yield name, None


def datasets(file: Any) -> dict[str, Any]:
    """Each dataset under each of its paths, and None for whatever is in another file."""
    h5py = optional_module("h5py", "reading HDF5")
    found, waiting, count = {}, deque([("", file, {file.id})]), 0
    while waiting:
        stem, group, above = waiting.popleft()
        for name, entry in members(group):
            if (count := count + 1) > MAX_NAMES:
                raise ValueError(f"it has more names than the limit of {MAX_NAMES}, counting links")
            if entry is None or isinstance(entry, h5py.Dataset):
                found[stem + name] = entry
            elif isinstance(entry, h5py.Group) and entry.id not in above:
                waiting.append((f"{stem}{name}/", entry, above | {entry.id}))
    return found


def distinct(found: dict[str, Any]) -> list[str]:
    """The first of each dataset's paths."""
    first: dict[Any, str] = {}
    for name, entry in found.items():
        first.setdefault(name if entry is None else entry.id, name)
    return list(first.values())


def open_datasets(path: PathLike, key: str | None, suits: Callable[[Any], bool]) -> dict[str, Any]:
    """The datasets of an HDF5 file by name, as h5py gives them, and so not read yet.

    Those with values in other files are left out. That is an error for the one named `key`, or
    without a key, if none of the others `suits`.
    """
    file = optional_module("h5py", f"reading {path}").File(path, "r")
    stamped_kind(file.attrs)
    found = datasets(file)
    names = distinct(found) if key is None else list(found)
    here = {name: found[name] for name in names if found[name] is not None}
    for name in [key] if key is not None else [] if any(map(suits, here.values())) else names:
        local(file, name)
    return here

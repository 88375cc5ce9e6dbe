"""Reading a workspace's JSON, and changing it by patches (RFC 6902) and patch sets."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from gna.base.errors import WiringError
from gna.base.paths import PathLike
from gna.base.spelling import advice
from gna.histfactory.fields import listed, name_of
from gna.io.reading import MAX_TEXT_CHARACTERS, blaming, read_text

Document: TypeAlias = PathLike | Mapping[str, Any]
Patch: TypeAlias = PathLike | Sequence[Any]

DIGESTS = ("sha256", "md5")


def source_of(given: object, role: str) -> str:
    """What messages call it."""
    return os.fspath(given) if isinstance(given, str | os.PathLike) else f"the {role}"


def read_json(given: object, role: str) -> Any:
    """That of a file. What Python has read already is copied, with NumPy's values as plain ones."""
    with blaming(source_of(given, role)):
        if not isinstance(given, str | os.PathLike):
            return json.loads(json.dumps(given, default=_plain))
        text = read_text(Path(given))
        if text.lstrip().startswith("<"):
            raise ValueError("HistFactory's XML is not supported. Convert it with `pyhf xml2json`")
        try:
            return json.loads(text)
        except json.JSONDecodeError as error:
            raise ValueError(f"it is not JSON: {error}") from None
        except RecursionError:
            raise ValueError("it is nested too deeply to be read") from None


def _plain(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise ValueError(
            f"expected a file's name or the values of JSON, not {type(value).__name__}"
        )
    return value.tolist()


def patched(workspace: Any, patch: Patch | None, patchset: Document | None) -> Any:
    """The workspace is changed in place."""
    if patchset is not None:
        document = read_json(patchset, "patch set")
        with blaming(source_of(patchset, "patch set")):
            return _applied(workspace, _chosen(document, patch, workspace))
    if patch is None:
        return workspace
    if not isinstance(patch, str | os.PathLike | list | tuple):
        raise WiringError(
            f"A patch is a file, a list of operations or several of those: {patch!r}."
        )
    several = isinstance(patch, list | tuple) and not any(isinstance(x, Mapping) for x in patch)
    for given in patch if several else [patch]:  # type: ignore[union-attr]
        operations = read_json(given, "patch")
        with blaming(source_of(given, "patch")):
            if isinstance(operations, dict) and "patches" in operations:
                raise ValueError("it is a patch set. Give it as the patchset, with a patch's name")
            workspace = _applied(workspace, operations)
    return workspace


def _chosen(patchset: Any, wanted: Any, workspace: Any) -> Any:
    """The operations of the patch with that name, or with those values."""
    if not (isinstance(patchset, dict) and isinstance(patchset.get("metadata"), dict)):
        raise ValueError('a patch set must have "metadata" and "patches"')
    if (version := patchset.get("version", "1.0.0")) != "1.0.0":
        raise ValueError(f'version {version!r} of patch sets is not supported, only "1.0.0"')
    _require_made_for(workspace, patchset["metadata"].get("digests", {}))
    names, found = [], []
    for entry in listed(patchset.get("patches"), 'its "patches"'):
        facts: Any = entry.get("metadata") if isinstance(entry, dict) else None
        names.append(name := name_of(facts, 'the "metadata" of each patch'))
        values = list(wanted) if isinstance(wanted, list | tuple) else [wanted]
        if values in ([name], facts.get("values")):
            found.append(entry.get("patch"))
    if len(found) == 1:
        return found[0]
    if wanted is None:
        raise ValueError(f"choose one of its {len(names)} patches. {advice('', names)}")
    if found:
        raise ValueError(f"it has {len(found)} patches for {wanted!r}")
    raise ValueError(f"it has no patch {wanted!r}. {advice(str(wanted), names)}")


def _require_made_for(workspace: Any, digests: Any) -> None:
    """A patch names places by their positions, so on another workspace it does something else."""
    text = json.dumps(workspace, sort_keys=True, ensure_ascii=False).encode()
    for kind, digest in dict(digests).items():
        if kind not in DIGESTS:
            raise ValueError(f'the digest "{kind}" is not supported, only {" and ".join(DIGESTS)}')
        if hashlib.new(kind, text, usedforsecurity=False).hexdigest() != str(digest).lower():
            raise ValueError(f"it was made for another workspace: the {kind} digests differ")


def _applied(workspace: Any, operations: Any) -> Any:
    import jsonpatch
    import jsonpointer

    copied = 0
    for number, operation in enumerate(listed(operations, "a patch"), start=1):
        if not (isinstance(operation, dict) and {"op", "path"} <= operation.keys()):
            raise ValueError(f'operation {number} must be an object with an "op" and a "path"')
        try:
            if operation["op"] == "copy":  # Each one may double the workspace.
                original = jsonpointer.resolve_pointer(workspace, operation["from"])
                if (copied := copied + len(json.dumps(original))) > MAX_TEXT_CHARACTERS:
                    raise ValueError(f"a patch may copy {MAX_TEXT_CHARACTERS} characters at most")
            workspace = jsonpatch.apply_patch(workspace, [operation], in_place=True)
        except Exception as error:
            # These libraries quote the whole document after the cause.
            cause = str(error).partition(" in {")[0][:200]
            place = f"{operation['op']} {operation['path']}"
            raise ValueError(f"operation {number} ({place}) does not apply: {cause}") from None
    return workspace

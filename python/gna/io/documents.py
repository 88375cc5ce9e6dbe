"""Versioned YAML files that hold the fields of a dataclass."""

import json
import math
import os
from collections.abc import Mapping
from dataclasses import MISSING, fields
from typing import Any

import numpy as np

from gna.base.paths import PathLike, as_path, write_atomically
from gna.base.versions import VERSION, require_version
from gna.io.reading import blaming


def read_document(path: PathLike, kind: str) -> dict[str, Any]:
    """All but `format` and `version`, which may be left out."""
    from gna.io.yaml_reading import read_yaml

    values = read_yaml(as_path(path))
    with blaming(os.fspath(path)):
        if not isinstance(values, dict):
            raise ValueError(f'expected the keys and values of a "{kind}" file')
        if (found := values.pop("format", kind)) != kind:
            raise ValueError(f'its format is "{found}", not "{kind}"')
        require_version(values.pop("version", VERSION))
    return values


def require_keys(values: object, record: Any, what: str) -> None:
    """That a mapping has the fields which a dataclass needs, and no others."""
    known = [field.name for field in fields(record)]
    if not isinstance(values, dict):
        raise ValueError(f"{what} must have the keys {', '.join(known)}")
    for key in values:
        if key not in known:
            raise ValueError(f'{what} has the unknown key "{key}"; it takes {", ".join(known)}')
    for field in fields(record):
        if field.default is MISSING and field.name not in values:
            raise ValueError(f'{what} lacks the key "{field.name}"')


def as_json(value: Any) -> Any:
    """Lists for arrays, and null for the NaN and infinities that JSON lacks."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def write_document(path: PathLike, kind: str, values: dict[str, Any]) -> None:
    """A YAML file with `format` and `version` in front of the values, whole or not at all."""
    import yaml

    plain = json.loads(json.dumps(values, default=lambda number: number.item()))
    document = {"format": kind, "version": VERSION, **plain}
    with write_atomically(as_path(path)) as temporary:
        temporary.write_text(
            yaml.safe_dump(document, sort_keys=False, default_flow_style=None), "utf-8"
        )

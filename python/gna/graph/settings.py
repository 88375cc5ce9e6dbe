"""The attributes of a transformation, as the engine takes them."""

from typing import Any

import numpy as np

from gna.graph.axes import Axis, as_numbers


def as_settings(attributes: dict[str, Any]) -> dict[str, Any]:
    """Attributes in the few types that transformations take. None leaves one out."""

    def convert(name: str, value: Any) -> Any:
        if isinstance(value, bool | str):
            return value
        if isinstance(value, Axis):
            return value._raw
        if isinstance(value, list | tuple) and all(isinstance(entry, str) for entry in value):
            return list(value)
        numbers = as_numbers(value, f'Attribute "{name}"')
        return float(numbers) if numbers.ndim == 0 else np.ravel(numbers).tolist()

    return {name: convert(name, value) for name, value in attributes.items() if value is not None}

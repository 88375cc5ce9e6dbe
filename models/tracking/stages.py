"""Wiring many nodes that hand columns on by name."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import gna
from gna import LazyTable, Node, Output, WiringError
from gna.application import advice

# `gna.cpu` or `gna.cuda`.
Scope = AbstractContextManager[None]


def checked_placement(on: Mapping[str, str] | None, kinds: Mapping[str, str]) -> dict[str, Scope]:
    for stage, device in (on or {}).items():
        if stage not in kinds:
            raise WiringError(f'There is no stage "{stage}". {advice(stage, kinds)}')
        if device not in ("cpu", "cuda"):
            raise WiringError(f'The device of "{stage}" must be "cpu" or "cuda", not {device!r}.')
    return {stage: getattr(gna, device) for stage, device in (on or {}).items()}


class Stages:
    """Each stage takes the latest columns that have the names of its inputs, and adds its own.

    kinds: the transformation of each stage, by the name that its nodes and a placement have.
    """

    def __init__(
        self, kinds: Mapping[str, str], columns: Mapping[str, Output], on: Mapping[str, Scope]
    ) -> None:
        self._kinds, self.columns, self._on = kinds, dict(columns), on

    def add(self, stage: str, number: int = 0, /, **attributes: Any) -> None:
        """`number` tells the nodes of one stage apart."""
        with self._on.get(stage, nullcontext()):
            label = f"{stage}_{number + 1}" if number else stage
            node = Node(self._kinds[stage], label, **attributes)
            for name, port in node.inputs.items():
                self.columns[name] >> port
        self.columns |= node.outputs

    def table(self, offsets: str | None, /, **columns: str) -> LazyTable:
        chosen = {name: self.columns[port] for name, port in columns.items()}
        return LazyTable(chosen, self.columns[offsets] if offsets else None)

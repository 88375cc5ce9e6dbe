"""The tables of atmospheric neutrino fluxes by Honda and others, Phys. Rev. D 92, 023004."""

from __future__ import annotations

import os
import re
from collections import defaultdict

import numpy as np

from gna.base.paths import PathLike, as_path
from gna.graph.axes import Array
from gna.io.reading import blaming, read_text
from gna.ops.propagation.atmosphere import AtmosphericFlux

_RANGE = r"\s*=\s*([-+]?[\d.]+)\s*--\s*([-+]?[\d.]+)"
_TITLE = re.compile(rf"cosZ{_RANGE}\s*,\s*phi_Az{_RANGE}", re.IGNORECASE)
# By flavour and lepton number, as `AtmosphericFlux` has them.
COLUMNS = ("nue", "nuebar", "numu", "numubar")
MEV_PER_GEV, CM2_PER_M2 = 1e3, 1e4

Block = tuple[float, float, float, float]  # the ranges of the cosine and of the azimuth


def load_honda(path: PathLike) -> AtmosphericFlux:
    """The flux in one of Honda's files, like kam-ally-20-01-solmin.d, in the mean over azimuth."""
    with blaming(os.fspath(file := as_path(path))):
        blocks = _blocks(read_text(file))
        by_cosine: dict[tuple[float, float], list[Block]] = defaultdict(list)
        energies = next(iter(blocks.values()))[:, 0]
        for block, rows in blocks.items():
            if len(rows) < 2 or not np.array_equal(rows[:, 0], energies):
                raise ValueError(
                    f"the block for cosZ = {block[0]:g} to {block[1]:g} has other energies than the"
                    f" first, in {len(rows)} rows; the file may be cut"
                )
            by_cosine[block[:2]].append(block)
        ranges = sorted(by_cosine)
        edges = [-1.0, *(high for _, high in ranges)]
        around = (sum(b[3] - b[2] for b in own) for own in by_cosine.values())
        if edges != [*(low for low, _ in ranges), 1] or any(x != 360 for x in around):
            raise ValueError("its blocks do not cover the sky once; the file may be cut")
        means = [sum((b[3] - b[2]) / 360 * blocks[b][:, 1:] for b in by_cosine[x]) for x in ranges]
        table = np.array(means).reshape(len(ranges), -1, 2, 2) / (MEV_PER_GEV * CM2_PER_M2)
        return AtmosphericFlux(MEV_PER_GEV * energies, edges, table.transpose(1, 0, 2, 3))


def _blocks(text: str) -> dict[Block, Array]:
    """Each has the energy, and then the `COLUMNS`."""
    blocks: dict[Block, list[list[float]]] = {}
    rows = None
    order: list[int] = []
    for number, line in enumerate(text.splitlines(), 1):
        words = line.replace(",", " ").lower().split()
        if title := _TITLE.search(line):
            (low, high), (first, last) = np.sort(np.reshape([*map(float, title.groups())], (2, 2)))
            if (low, high, first, last) in blocks:
                raise ValueError(f"line {number} starts a block that the file has had before")
            rows, order = blocks.setdefault((low, high, first, last), []), []
        elif rows is None or not words or words[0].startswith("#"):
            continue
        elif not order:
            if not {*COLUMNS} <= {*words[1:5]}:
                raise ValueError(f"line {number} should name Enu(GeV), NuMu, NuMubar, NuE, NuEbar")
            order = [0, *map(words.index, COLUMNS)]
        else:
            numbers = _numbers(words, number)
            rows.append([numbers[k] for k in order])
    if not blocks:
        raise ValueError('no line starts a block like "average flux in [cosZ = 0.90 -- 1.00, ..."')
    return {block: np.reshape(rows, (-1, 5)) for block, rows in blocks.items()}


def _numbers(words: list[str], line: int) -> list[float]:
    try:
        numbers = [float(word) for word in words]
    except ValueError:
        numbers = []
    if len(numbers) != 5 or not all(0 < x < np.inf for x in numbers):
        raise ValueError(f"line {line} should have five positive numbers: {' '.join(words)[:80]}")
    return numbers

"""What a gas does to electrons, from YAML or from MpdRoot's table."""

import os
import re
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gna import WiringError
from gna.application import (
    PathLike,
    as_path,
    blaming,
    read_document,
    read_text,
    require_keys,
    require_number,
    write_document,
)

FORMAT = "gna tpc gas"
MAX_CLUSTER = 10_000


def _argon_methane() -> tuple[float, ...]:
    """Four measured probabilities, and a power law that brings the mean to 2.396.

    Rounded, because the last bit of NumPy's power depends on the processor.
    """
    power = 2.21665
    tail = np.append(np.arange(5, 100.0) ** -power, 99.5 ** (1 - power) / (power - 1))
    return (0.634, 0.190, 0.073, 0.033, *(0.07 * tail / tail.sum()).round(12).tolist())


@dataclass(frozen=True)
class Gas:
    """By default 90% argon and 10% methane, at 130 V/cm and 0.5 T.

    drift_velocity: in cm/ns.
    transverse_diffusion, longitudinal_diffusion: in √cm.
    attachment: per cm.
    energy_per_electron: in eV.
    cluster_sizes: the probabilities of 1, 2, ... electrons in a cluster.
    """

    drift_velocity: float = 0.0055
    transverse_diffusion: float = 0.0185
    longitudinal_diffusion: float = 0.032
    attachment: float = 0.0
    energy_per_electron: float = 35.2394
    cluster_sizes: tuple[float, ...] = field(default=_argon_methane(), repr=False)

    def __post_init__(self) -> None:
        require_number("drift_velocity", self.drift_velocity, 1e-6, 1)
        require_number("transverse_diffusion", self.transverse_diffusion, 0, 10)
        require_number("longitudinal_diffusion", self.longitudinal_diffusion, 0, 10)
        require_number("attachment", self.attachment, 0, 1e3)
        require_number("energy_per_electron", self.energy_per_electron, 1e-3, 1e6)
        sizes: Any = self.cluster_sizes
        if not isinstance(sizes, list | tuple | np.ndarray) or not 0 < len(sizes) <= MAX_CLUSTER:
            raise WiringError(f'"cluster_sizes" must be a list of 1 to {MAX_CLUSTER} probabilities')
        for probability in sizes:
            require_number("cluster_sizes", probability, 0, 1)
        if abs(sum(sizes) - 1) > 0.01:
            raise WiringError(f'"cluster_sizes" must add up to 1, not to {sum(sizes):.4g}')
        object.__setattr__(self, "cluster_sizes", tuple(map(float, sizes)))

    def save(self, path: PathLike) -> None:
        """As YAML, for `read_gas`."""
        write_document(path, FORMAT, asdict(self))


def alias_table(gas: Gas) -> NDArray[np.int32]:
    """Walker's: column k gives k + 1 electrons below its threshold, and else its other size."""
    share = np.array(gas.cluster_sizes) * len(gas.cluster_sizes) / sum(gas.cluster_sizes)
    other = np.arange(len(share))
    small, large = np.flatnonzero(share < 1).tolist(), np.flatnonzero(share >= 1).tolist()
    while small and large:
        filled, giver = small.pop(), large.pop()
        other[filled] = giver
        share[giver] -= 1 - share[filled]
        (small if share[giver] < 1 else large).append(giver)
    return np.column_stack([np.clip(share * 2**31, 0, 2**31 - 1), other + 1]).astype(np.int32)


def read_gas(path: PathLike) -> Gas:
    """From YAML (`.yaml`, `.yml`), or else from one of MpdRoot's tables (`.asc`)."""
    is_yaml = as_path(path).suffix.lower() in (".yaml", ".yml")
    with blaming(os.fspath(path)):
        values = read_document(path, FORMAT) if is_yaml else _table(read_text(as_path(path)))
        require_keys(values, Gas, "the gas")
        return Gas(**values)


_LABELS = {
    "drift_velocity": "Drift velocity in cm/ns:",
    "transverse_diffusion": "Transverse Diffusion in cm/sqrt(cm):",
    "longitudinal_diffusion": "Longitudinal Diffusion in cm/sqrt(cm):",
    "attachment": "Attachment coefficient in 1/cm:",
    "energy_per_electron": "Average energy for the creation of one electron in eV:",
}


def _table(text: str) -> dict[str, Any]:
    def after(label: str, within: str) -> str:
        pattern = r"\s+".join(map(re.escape, label.split()))
        if not (found := re.search(pattern, within, re.IGNORECASE)):
            raise ValueError(f'expected one of MpdRoot\'s gas tables, with a line "{label}"')
        return within[found.end() :]

    def numbers(label: str, within: str) -> list[float]:
        found = []
        for word in after(label, within).split():
            if not re.match(r"[-+.\d]", word):
                break
            try:
                found.append(float(word))
            except ValueError:
                raise ValueError(f'"{word}" after "{label}" is not a number') from None
        return found

    values: dict[str, Any] = {}
    for name, label in _LABELS.items():
        if len(found := numbers(label, text)) != 1:
            raise ValueError(f'expected one number after "{label}", for one electric field')
        values[name] = found[0]
    sizes = numbers("Entries:", after(_LABELS["energy_per_electron"], text))
    if not sizes or sizes[0] != len(sizes) - 1:
        raise ValueError('the cluster sizes are not as many as their line "Entries:" says')
    return {**values, "cluster_sizes": sizes[1:]}

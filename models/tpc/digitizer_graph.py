"""The digitizer's nodes on one table of steps, with their lazy side branches."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

import gna
from gna import Axis, LazyTable, Node, Output, WiringError
from gna.application import ByName, advice, cached_property
from gna.models.tpc.digits import CHARGES, DIGIT_COLUMNS, ELECTRONS
from gna.models.tpc.distortion import Distortion
from gna.models.tpc.geometry import Geometry
from gna.models.tpc.steps import DTYPES
from gna.models.tracking.stages import Scope, Stages

KINDS = {
    "ionisation": "TpcIonisation",
    "drift": "TpcDrift",
    "distortion": "TpcDistortion",
    "gain": "TpcGain",
    "pad_response": "TpcPadResponse",
    "accumulation": "TpcAccumulation",
    "electronics": "TpcElectronics",
    "shaping": "TpcShaping",
    "ledger": "TpcLedger",
    "clusters": "TpcClusters",
    "histogram": "TpcElectronHistogram",
}
CLUSTER_COLUMNS = ("sector", "row", "y", "z", "charge", "particle")
_QUANTITIES = ("created_x", "created_y", "created_z", "x", "y", "time", "gain")


@dataclass(frozen=True)
class Setup:
    """All that a digitizer's graphs share. `inputs` has its constants and parameters by port."""

    geometry: Geometry
    inputs: Mapping[str, Output]
    distortion: Distortion | None
    seed: int
    bins: int
    bunch: int | None
    gain_fluctuation: bool
    electronics: bool
    on: Mapping[str, Scope]

    def stages(self, columns: Mapping[str, Output]) -> Stages:
        return Stages(KINDS, {**columns, **self.inputs}, self.on)

    def shape(self, stages: Stages) -> LazyTable:
        stages.add("electronics", raw=not self.electronics)
        stages.add("shaping", bins=self.bins)
        return stages.table("digit_offsets", **{name: f"digit_{name}" for name in DIGIT_COLUMNS})

    def find_clusters(self, digits: LazyTable) -> LazyTable:
        assert digits.offsets is not None
        columns = {f"digit_{name}": digits[name] for name in DIGIT_COLUMNS}
        stages = self.stages({**columns, "digit_offsets": digits.offsets})
        stages.add("clusters")
        return stages.table("cluster_offsets", **{k: f"cluster_{k}" for k in CLUSTER_COLUMNS})


class DigitizerGraph:
    """What `Digitizer.wire` gives: the lazy tables `steps`, `digits`, `ledger` and `clusters`.

    nodes: those of the stages, by name.
    """

    def __init__(self, setup: Setup, steps: LazyTable) -> None:
        if steps.offsets is None:
            raise WiringError("The digitizer takes steps that are grouped into events.")
        if missing := [name for name in DTYPES if name not in steps.columns]:
            remedy = " Add it with tpc.numbered." * missing[0].endswith("_number")
            raise WiringError(f'The steps have no column "{missing[0]}".{remedy}')
        columns = {
            name: steps[name] if steps[name].dtype == dtype else steps[name].astype(dtype)
            for name, dtype in DTYPES.items()
        }
        self.steps, self._setup = steps, setup
        self._stages = stages = setup.stages({**columns, "step_offsets": steps.offsets})
        stages.add("ionisation", seed=setup.seed, bunch=setup.bunch)
        stages.add("drift")
        if (grid := setup.distortion) is not None:
            axes = grid.x, grid.y, grid.z
            low, high = ([axis[end] for axis in axes] for end in (0, -1))
            stages.add("distortion", low=low, high=high, points=grid.displacement.shape[:3])
        stages.add("gain", fixed=not setup.gain_fluctuation)
        stages.add("pad_response")
        self._transport: dict[str, Any] = {"seed": setup.seed, "distorted": grid is not None}
        stages.add("accumulation", bins=setup.bins, **self._transport)
        self.digits = setup.shape(stages)
        stages.add("ledger")
        self.ledger = stages.table(None, **{name: name for name in (*ELECTRONS, *CHARGES)})
        self.clusters = setup.find_clusters(self.digits)
        made = [x.node for x in (*stages.columns.values(), self.clusters["y"])]
        self.nodes: Mapping[str, Node] = ByName(
            {node.name: node for node in made if node.kind in KINDS.values()}
        )

    def electrons(self, quantity: str, bins: Axis) -> Output:
        """A histogram of the electrons, which are made again when it is read.

        quantity: "created_x", "created_y" or "created_z" of all of them; or "x", "y", "time" or
            "gain" of those that reach a pad plane.
        """
        if quantity not in _QUANTITIES:
            raise WiringError(f'There is no quantity "{quantity}". {advice(quantity, _QUANTITIES)}')
        if not isinstance(bins, Axis) or bins.edges is None:
            raise WiringError("A histogram needs a gna.Axis with edges.")
        stages = self._setup.stages(self._stages.columns)
        stages.columns["edges"] = gna.constant(bins.edges, "edge")
        stages.add("histogram", quantity=_QUANTITIES.index(quantity), bins=bins, **self._transport)
        return stages.columns["counts"]

    @cached_property
    def histograms(self) -> Mapping[str, Output]:
        """For each stage, of all events together. Their edges suit the parameters at first use."""
        setup, digits = self._setup, self.digits
        geometry, radius = setup.geometry, 1.1 * setup.geometry.regions[-1].end
        length = geometry.drift_length
        gain, width, top = (
            float(setup.inputs[name].data) for name in ("gain", "bin_width", "saturation")
        )

        def axis(name: str, low: float, high: float, bins: int = 100) -> Axis:
            return Axis(name, edges=np.linspace(low, high, bins + 1))

        def summed(**sizes: int) -> Output:
            places = {Axis(name, size): digits[name] for name, size in sizes.items()}
            return gna.histogram(places, digits["amplitude"], over=digits.axis)

        amplitudes = axis("amplitude", 0, top if setup.electronics else 100 * gain)
        pads = int(geometry.pads.max())
        return ByName(
            ionisation=self.electrons("created_z", axis("z", -length, length)),
            drift_x=self.electrons("x", axis("x", -radius, radius)),
            drift_y=self.electrons("y", axis("y", -radius, radius)),
            arrival=self.electrons("time", axis("time", 0, setup.bins * width, setup.bins)),
            gain=self.electrons("gain", axis("gain", 0, 5 * gain)),
            pad_plane=summed(sector=2 * geometry.sectors, row=geometry.rows, pad=pads),
            time=summed(bin=setup.bins),
            amplitude=gna.histogram({amplitudes: digits["amplitude"]}, over=digits.axis),
        )

    def _charges(self) -> LazyTable:
        ports = ("charge_cell", "charge_track", "charge_units")
        return self._stages.table("charge_offsets", **{name: name for name in ports})

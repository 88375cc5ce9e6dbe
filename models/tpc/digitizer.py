"""From energy deposits to the charge in each pad and time bin, and on to clusters."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

import gna
from gna import LazyTable, Output, Parameter, RowError, Stream, Table, WiringError
from gna.application import ByName, PathLike, advice, require_number
from gna.models.tpc import digitizer_parts, pad_plane
from gna.models.tpc.digitizer_graph import KINDS, DigitizerGraph, Setup
from gna.models.tpc.digits import DIGIT_COLUMNS, Digitized, as_dense, joined
from gna.models.tpc.distortion import Distortion
from gna.models.tpc.gas import Gas, alias_table, read_gas
from gna.models.tpc.geometry import Geometry, read_geometry
from gna.models.tpc.steps import DTYPES, NO_STEPS, numbered
from gna.models.tracking.stages import checked_placement

_OF_GAS = {
    "energy_per_electron": "eV",
    "drift_velocity": "cm/ns",
    "transverse_diffusion": "√cm",
    "longitudinal_diffusion": "√cm",
    "attachment": "1/cm",
}
# MpdRoot's settings of 2017.
_OF_READOUT = {
    "distortion_scale": (1.0, ""),
    "gain": (1000.0, ""),
    "polya_theta": (1.5, ""),
    "pad_response_width": (0.196, "cm"),
    "bin_width": (100.0, "ns"),
    "shaping_time": (190.0, "ns"),
    "electrons_per_count": (30.0, ""),
    "threshold": (30.0, "counts"),
    "saturation": (4095.0, "counts"),
    "least_peak": (100.0, "counts"),
}
# A step is about 70 electrons, and takes 3 kB on the way.
_STEPS_A_CHUNK = {"cpu": 2**13, "cuda": 2**18}


class Digitizer:
    """Steps have `x0`, `y0`, `z0`, `t0`, `x1`, `y1`, `z1`, `t1`, `energy` and `track`.

    parameters: other values for some of `digitizer.parameters`, which are `gna.Parameter`s.
    attachment, diffusion, gain_fluctuation: switch these effects off.
    electronics: without them, amplitudes are electrons, and there is no threshold. With them, a
        pulse reaches four bins to either side, or 4 sigma if that is more.
    bins: the number of time bins.
    bunch: the most electrons that a thread takes in one go. It never changes a digit.
    on: "cpu" or "cuda" for stages by name. The others are placed by `with gna.cuda:` around this.
    options: those of `gna.stream`, such as `chunk_rows` or `client`.

    >>> from gna.models import tpc
    >>> digits, ledger = Digitizer(seed=1)(tpc.simulate_steps(particles=3).steps)
    >>> list(digits.columns)
    ['sector', 'row', 'pad', 'bin', 'amplitude', 'track']
    """

    def __init__(
        self,
        geometry: Geometry | PathLike = "mpd",
        gas: Gas | PathLike | None = None,
        *,
        seed: int = 0,
        parameters: Mapping[str, float] | None = None,
        distortion: Distortion | None = None,
        attachment: bool = True,
        diffusion: bool = True,
        gain_fluctuation: bool = True,
        electronics: bool = True,
        bins: int = 512,
        bunch: int | None = None,
        on: Mapping[str, str] | None = None,
        **options: Any,
    ) -> None:
        require_number("seed", seed, 0, 2**53 - 1, whole=True)
        if not isinstance(distortion, Distortion | None):
            raise WiringError(f"Expected a tpc.Distortion, not a {type(distortion).__name__}.")
        self.geometry = read_geometry(geometry)
        self.gas = Gas() if gas is None else gas if isinstance(gas, Gas) else read_gas(gas)
        self.parameters = _parameters(self.gas, parameters or {})
        inputs: dict[str, Output] = {**self.parameters, **pad_plane.constants(self.geometry)}
        sizes: list[Any] = ["cluster_size", {"field": ["threshold", "otherwise"]}]
        inputs["cluster_sizes"] = gna.constant(alias_table(self.gas), sizes, dtype=np.int32)
        if distortion is not None:
            points: list[Any] = ["grid_point", {"field": ["x", "y", "z"]}]
            shifts = distortion.displacement.reshape(-1, 3)
            inputs["displacement"] = gna.constant(shifts, points, dtype=np.float32)
        off = ["attachment"] * (not attachment)
        off += ["transverse_diffusion", "longitudinal_diffusion"] * (not diffusion)
        inputs |= {name: gna.constant(0.0, name=f"no_{name}") for name in off}
        switches = bool(gain_fluctuation), bool(electronics)
        placed = checked_placement(on, KINDS)
        self._setup = Setup(self.geometry, inputs, distortion, seed, bins, bunch, *switches, placed)
        self._wire_streams(options)

    def __call__(self, steps: Table, *, parts: int = 1) -> Digitized:
        """A table without offsets is one event.

        parts: split each event's steps into so many chunks, for several GPUs or workers.
        """
        require_number("parts", parts, 1, 4096, whole=True)
        if parts > 1 and len(starts := np.asarray((steps := numbered(steps)).offsets)[:-1]):
            return joined(self._in_parts(steps.event(k), parts, at) for k, at in enumerate(starts))
        return joined(self.stream(steps))

    def stream(self, steps: Table | Iterable[Table]) -> Iterator[Digitized]:
        """The results for consecutive runs of events, in bounded memory."""
        for chunk in self._digits(as_input(steps)):
            yield Digitized(chunk["digits"], with_events(chunk["ledger"], chunk.input))

    def wire(self, steps: Table | LazyTable) -> DigitizerGraph:
        """The lazy graph, for scans, histograms or a graph of your own."""
        if not isinstance(steps, LazyTable):
            steps = numbered(steps)
            needed = Table({name: steps[name] for name in DTYPES}, steps.offsets)
            steps = gna.table(needed, "step", dtypes=DTYPES)
        return DigitizerGraph(self._setup, steps)

    def clusters(self, digits: Table) -> Table:
        """`sector`, `row`, `y`, `z`, `charge` and true `particle` of each maximum in a pad row."""
        if isinstance(digits, Table) and digits.offsets is None:
            digits = Table(digits.columns, [0, len(digits)])
        found: Table = self._clusters.collect(digits)["clusters"]
        return found

    def dense(self, digits: Table) -> NDArray[np.float32]:
        """One event's amplitudes by sector, row, pad and time bin."""
        return as_dense(digits, self.geometry, self._setup.bins)

    def _wire_streams(self, options: dict[str, Any]) -> None:
        graph = self.wire(NO_STEPS)
        self._digits = steps_stream(
            graph, {"digits": graph.digits, "ledger": graph.ledger}, options
        )
        parts = {"charges": graph._charges(), "ledger": graph.ledger}
        self._charges = steps_stream(graph, parts, options)

        charges = gna.table(digitizer_parts.NO_CHARGES, "charge")
        assert charges.offsets is not None
        stages = self._setup.stages({**charges.columns, "charge_offsets": charges.offsets})
        self._shaped = gna.stream({"digits": self._setup.shape(stages)}, charges, **options)

        none = {name: np.empty(0, graph.digits[name].dtype) for name in DIGIT_COLUMNS}
        digits = gna.table(Table(none, [0]), "digit")
        found = {"clusters": self._setup.find_clusters(digits)}
        self._clusters = gna.stream(found, digits, **options)

    def _in_parts(self, event: Table, parts: int, first_row: int) -> Digitized:
        try:
            found = self._charges.collect(digitizer_parts.parts_of(event, parts))
        except RowError as error:
            row = error.row + int(first_row)
            raise RowError(error.axis, row, error.cause, error.where) from None
        digits = self._shaped.collect(digitizer_parts.summed_charges(found["charges"]))["digits"]
        ledger = digitizer_parts.summed_ledger(found["ledger"])
        return Digitized(digits, with_events(ledger, event))


def steps_stream(
    graph: DigitizerGraph, results: Mapping[str, LazyTable], options: Mapping[str, Any]
) -> Stream:
    device = options.get("device") or graph.nodes["accumulation"].device
    rows = options.get("chunk_rows")
    sized = {**options, "chunk_rows": _STEPS_A_CHUNK.get(device) if rows is None else rows}
    return gna.stream(results, graph.steps, **sized)


def as_input(steps: Table | Iterable[Table]) -> Table | Iterator[Table]:
    if isinstance(steps, Table | str) or not isinstance(steps, Iterable):
        return numbered(steps)
    return map(numbered, steps)


def with_events(ledger: Table, steps: Table) -> Table:
    return Table({"event": np.asarray(steps.events), **ledger.columns})


def _parameters(gas: Gas, given: Mapping[str, float]) -> Mapping[str, Parameter]:
    known = {name: (getattr(gas, name), unit) for name, unit in _OF_GAS.items()} | _OF_READOUT
    for name in given:
        if name not in known:
            raise WiringError(f'There is no parameter "{name}". {advice(name, known)}')
    return ByName(
        {k: Parameter(k, given.get(k, value), unit=unit) for k, (value, unit) in known.items()}
    )

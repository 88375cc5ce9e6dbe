"""The tables of the data release, checked and turned into constants with named axes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

import gna
from gna.application import Array
from gna.models.dayabay import layout
from gna.models.dayabay.exposure import read_exposure
from gna.models.dayabay.folder import ENERGY_TOLERANCE, Folder, same_grid
from gna.models.dayabay.parameter_files import ParameterFile

REACTOR = gna.Axis("reactor", labels=layout.REACTORS)
ISOTOPE = gna.Axis("isotope", labels=layout.ISOTOPES)
FISSILE = gna.Axis("fissile", labels=layout.FISSILE)
SITE = gna.Axis("site", labels=layout.SITES)
DETECTOR = gna.Axis("detector", labels=layout.DETECTORS)
PERIOD = gna.Axis("period", labels=layout.PERIODS)
CURVE = gna.Axis("curve", labels=layout.PULL_CURVES)


@dataclass(frozen=True)
class Curves:
    """Heights tabulated at energies in MeV, along the axis `row`."""

    energies: gna.Output
    heights: gna.Output


class Pairs:
    """The detectors and periods that took data, as one axis with labels like `AD11.6AD`."""

    def __init__(self, live: Sequence[tuple[str, str]]) -> None:
        self.members = tuple(live)
        self.axis = gna.Axis("pair", labels=[f"{detector}.{period}" for detector, period in live])
        positions = {
            "site": [layout.SITES.index(layout.SITE_OF[detector]) for detector, _ in live],
            "detector": [layout.DETECTORS.index(detector) for detector, _ in live],
            "period": [layout.PERIODS.index(period) for _, period in live],
        }
        self._index = {
            name: gna.constant(np.array(index), axes=self.axis, name=f"{name} of pair")
            for name, index in positions.items()
        }

    def pick(self, x: gna.Output) -> gna.Output:
        """Replace the axes site, detector and period, where `x` has them, with `pair`."""
        for name, index in self._index.items():
            if name in x.axes:
                x = gna.take(x, over=name, index=index)
        return x

    def keys(self, source: str) -> list[str]:
        """Where a parameter file keeps a background's rate for each pair."""
        return [f"{source}.{period}.{detector}" for detector, period in self.members]


class Dataset:
    """Everything but the parameters. Spectra are in the fine bins; energies are in MeV."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder

        exposure = read_exposure(folder)
        live = np.argwhere(exposure.livetime > 0)
        self.pairs = Pairs([(layout.DETECTORS[d], layout.PERIODS[p]) for d, p in live])
        slots = [DETECTOR, PERIOD]
        self.livetime = gna.constant(exposure.livetime, slots, "livetime")  # seconds
        self.emitted = gna.constant(
            exposure.antineutrinos, [REACTOR, *slots], "reactors.antineutrinos"
        )
        self.accidentals = gna.constant(
            exposure.accidentals, slots, "backgrounds.accidental coincidences"
        )

        detector, period = self.pairs.members[0]
        name = f"dayabay_dataset/dayabay_ibd_spectra_{period}"
        self._edges, self._binned_like = folder.histogram(name, f"ibd_spectrum_{detector}")
        self.energy = gna.Axis("energy", edges=self._edges)
        self.final_edges = self._final_edges()
        self.observed = self._spectra("dayabay_ibd_spectra", "ibd_spectrum")
        self.background_shapes = {
            source: self._spectra("dayabay_background_spectra", f"spectrum_shape_{source}")
            for source in layout.BACKGROUNDS
        }
        self.background_rates = self._background_rates()  # per day, with their uncertainties

        knots = folder.grid("reactor_antineutrino_spectrum_edges", "E_neutrino_MeV")
        self.knots = gna.constant(
            knots["E_neutrino_MeV"], "knot", "reactors.knots of the free shape"
        )
        self.isotope_spectra = self._curves(  # per fission and MeV
            "reactor_antineutrino_spectra_hm", ISOTOPE, "N_density", positive=True
        )
        self.nonequilibrium = self._curves("nonequilibrium_correction", FISSILE, "C")
        self.spent_fuel = self._curves("snf_correction", REACTOR, "C")
        self.spectrum_errors = self._spectrum_errors()  # relative

        vessel = folder.matrix("detector_iav_matrix", "iav_matrix", self.energy.size)
        self.vessel = gna.constant(
            vessel, [self.energy, self.energy.primed], "detectors.tabulated vessel"
        )
        keys = ("nominal", *layout.PULL_CURVES)
        self.scintillation, ratios = folder.curves("detector_lsnl_curves", keys, "f", positive=True)
        # Visible over scintillation energy.
        self.nominal_ratio = gna.constant(ratios[0], "row", "detectors.nominal non-linearity")
        self.pulled_ratios = gna.constant(
            ratios[1:], [CURVE, "row"], "detectors.pulled non-linearities"
        )

    def _final_edges(self) -> Array:
        table = self._folder.grid("final_erec_bin_edges", "E_rec_MeV")
        nearest: Array = self._edges[abs(table["E_rec_MeV"][:, None] - self._edges).argmin(axis=1)]
        on_edge = abs(nearest - table["E_rec_MeV"]) < ENERGY_TOLERANCE
        table.require("E_rec_MeV", on_edge, "hold only edges of the fine bins")
        return nearest

    def _spectra(self, name: str, key: str) -> gna.Output:
        rows = []
        for detector, period in self.pairs.members:
            file = f"dayabay_dataset/{name}_{period}"
            edges, table = self._folder.histogram(file, f"{key}_{detector}")
            if not same_grid(edges, self._edges):
                raise table.error(f"its bins differ from those of {self._binned_like.source}")
            if not table["N"].any():
                raise table.error("the spectrum is empty")
            rows.append(table["N"])
        return gna.constant(np.array(rows), [self.pairs.axis, self.energy], f"backgrounds.{key}")

    def _background_rates(self) -> Mapping[str, tuple[gna.Output, gna.Output]]:
        file = ParameterFile(self._folder.parameters / "background_rates_correlated.yaml")
        rates = {}
        for source in ("lithium_helium", "fast_neutrons", "amc"):
            keys = self.pairs.keys(source)
            entries = file.entries(keys)
            if (entries.value < 0).any():
                raise file.error(f'"{keys[entries.value.argmin()]}" must not be negative')
            sigma = np.zeros(len(keys)) if entries.sigma is None else entries.sigma
            rates[source] = (
                gna.constant(entries.value, self.pairs.axis, f"backgrounds.{source} rate"),
                gna.constant(sigma, self.pairs.axis, f"backgrounds.{source} uncertainty"),
            )
        return rates

    def _curves(self, name: str, axis: gna.Axis, column: str, positive: bool = False) -> Curves:
        energies, heights = self._folder.curves(name, axis.labels or (), column, positive=positive)
        return Curves(
            gna.constant(energies, "row"), gna.constant(heights, [axis, "row"], f"reactors.{name}")
        )

    def _spectrum_errors(self) -> Curves:
        name = "reactor_antineutrino_spectra_hm_uncertainties"
        kind = gna.Axis("kind", labels=("corr", "uncorr"))
        keys = [f"{k}_{isotope}" for k in ("corr", "uncorr") for isotope in layout.ISOTOPES]
        energies, heights = self._folder.curves(name, keys, "sigma_rel")
        errors = gna.constant(
            heights.reshape(2, ISOTOPE.size, -1), [kind, ISOTOPE, "row"], f"reactors.{name}"
        )
        return Curves(gna.constant(energies, "row"), errors)

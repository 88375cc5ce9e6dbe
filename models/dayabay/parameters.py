"""The model's parameters: where each is read from, its axes, and its group."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

import gna
from gna.application import Array
from gna.models.dayabay import fourth
from gna.models.dayabay.dataset import (
    CURVE,
    DETECTOR,
    FISSILE,
    ISOTOPE,
    PERIOD,
    REACTOR,
    SITE,
    Dataset,
)
from gna.models.dayabay.folder import Folder
from gna.models.dayabay.parameter_files import ParameterFile

Parameters = Mapping[str, gna.Parameter]

ORDERINGS = ("normal", "inverted")
GROUPS = {
    "solar": ("sin2_2theta12", "dm2_21"),
    "resolution": ("resolution_a", "resolution_b", "resolution_c"),
    "nonlinearity": ("nonlinearity",),
    "vessel": ("vessel",),
    "relative": ("relative",),
    "energy_per_fission": ("energy_per_fission",),
    "power": ("power",),
    "spent_fuel": ("spent_fuel",),
    "nonequilibrium": ("nonequilibrium",),
    "fractions": ("fractions",),
    "backgrounds": ("accidentals", "alpha_neutron", "lithium_helium", "fast_neutrons", "amc"),
    "spectrum_correlated": ("spectrum_correlated",),
    "spectrum_uncorrelated": ("spectrum_uncorrelated",),
}
BOUNDS = {"sin2_2theta13": (0.0, 1.0), "sin2_2theta12": (0.0, 1.0), **fourth.BOUNDS}

_UNITS = {
    **dict.fromkeys(("dm2_32", "dm2_21"), "eV^2"),
    **dict.fromkeys(("electron_mass", "proton_mass", "neutron_mass", "energy_per_fission"), "MeV"),
    "nominal_power": "GW",
    "neutron_lifetime": "s",
    "baseline": "m",
}
_QUANTITY = gna.Axis("quantity", labels=("efficiency_factor", "energy_scale_factor"))
# Pulls and couplings take either sign; masses, lengths and counts must be above zero.
_SIGNED = ("nonlinearity", "lithium_helium", "fast_neutrons", "amc", "f", "g", "f2")
_MAY_BE_ZERO = (
    *GROUPS["solar"],
    *GROUPS["resolution"],
    *("vessel", "power", "spent_fuel", "nonequilibrium", "fractions"),
    *("accidentals", "alpha_neutron", "nominal_fractions", "nominal_power"),
)


@dataclass(frozen=True)
class _Source:
    """An entry of a file. Along `listed` it has a key for each label; along `shared` it repeats."""

    file: str
    key: str
    shared: Sequence[gna.Axis] = ()
    listed: Sequence[gna.Axis] = ()


def _sources(pair: gna.Axis) -> dict[str, _Source]:
    site_rates = "background_rate_uncertainty_scale_site"
    return {
        "sin2_2theta13": _Source("survival_probability", "SinSq2Theta13"),
        "dm2_32": _Source("survival_probability", "DeltaMSq32"),
        "sin2_2theta12": _Source("survival_probability_solar", "SinSq2Theta12"),
        "dm2_21": _Source("survival_probability_solar", "DeltaMSq21"),
        # Reactors
        "nominal_power": _Source("reactor_thermal_power_nominal", "nominal_thermal_power"),
        "power": _Source("reactor_thermal_power_uncertainty", "thermal_power_scale", [REACTOR]),
        "nominal_fractions": _Source(
            "reactor_fission_fractions", "fission_fractions", listed=[ISOTOPE]
        ),
        "fractions": _Source(
            "reactor_fission_fractions_scale", "fission_fractions_scale", [REACTOR], [ISOTOPE]
        ),
        "energy_per_fission": _Source(
            "reactor_energy_per_fission", "energy_per_fission", listed=[ISOTOPE]
        ),
        "antineutrinos_per_fission": _Source(
            "antineutrinos_per_fission_huber_mueller", "antineutrinos_per_fission", listed=[ISOTOPE]
        ),
        "nonequilibrium": _Source(
            "reactor_nonequilibrium_correction", "nonequilibrium_scale", [REACTOR, FISSILE]
        ),
        "spent_fuel": _Source("reactor_snf", "snf_scale", [REACTOR]),
        # Inverse beta decay
        "electron_mass": _Source("pdg2024", "ElectronMass"),
        "proton_mass": _Source("pdg2024", "ProtonMass"),
        "neutron_mass": _Source("pdg2024", "NeutronMass"),
        "neutron_lifetime": _Source("pdg2024", "NeutronLifeTime"),
        "phase_space": _Source("ibd_constants", "PhaseSpaceFactor"),
        "f": _Source("ibd_constants", "f"),
        "g": _Source("ibd_constants", "g"),
        "f2": _Source("ibd_constants", "f2"),
        # Detectors
        "baseline": _Source("baselines", "baseline", listed=[DETECTOR, REACTOR]),
        "protons": _Source("detector_n_protons_nominal", "n_protons_nominal_ad"),
        "proton_correction": _Source(
            "detector_n_protons_correction", "n_protons_correction", listed=[DETECTOR]
        ),
        "efficiency": _Source("detector_efficiency", "efficiency"),
        "normalization": _Source("detector_normalization", "global_normalization"),
        "relative": _Source("detector_relative", "detector_relative", [DETECTOR], [_QUANTITY]),
        "vessel": _Source("detector_iav_offdiag_scale", "iav_offdiag_scale_factor", [DETECTOR]),
        "nonlinearity": _Source("detector_lsnl", "lsnl_scale_a", [CURVE]),
        "resolution_a": _Source("detector_eres", "eres.a_nonuniform"),
        "resolution_b": _Source("detector_eres", "eres.b_stat"),
        "resolution_c": _Source("detector_eres", "eres.c_noise"),
        # Backgrounds
        "accidentals": _Source("background_rate_scale_accidentals", "accidentals", [pair]),
        "alpha_neutron": _Source("background_rates_uncorrelated", "alpha_neutron", listed=[pair]),
        "lithium_helium": _Source(site_rates, "lithium_helium", [SITE, PERIOD]),
        "fast_neutrons": _Source(site_rates, "fast_neutrons", [SITE, PERIOD]),
        "amc": _Source("background_rate_uncertainty_scale_amc", "amc"),
    }


def read_parameters(
    folder: Folder, data: Dataset, ordering: str | None, sterile: bool
) -> Parameters:
    """Each is fixed, constrained or free as its file says."""
    sources = _sources(data.pairs.axis)
    names = dict.fromkeys([*(s.file for s in sources.values()), "survival_probability_constants"])
    files = {name: ParameterFile(folder.parameters / f"{name}.yaml") for name in names}
    splitting = sources.pop("dm2_32")
    parameters = {name: _read(name, s, files[s.file], data) for name, s in sources.items()}
    for name, file in files.items():
        usable = [s.key for s in sources.values() if s.file == name and len(s.listed) == 1]
        if ignored := [key for key in file.correlated_keys() if key not in usable]:
            raise file.error(f'the model cannot use correlations of "{ignored[0]}"')

    signs = files["survival_probability_constants"]
    table_rows = [ISOTOPE, data.spectrum_errors.heights.axis("row")]
    return {
        "sin2_2theta13": parameters.pop("sin2_2theta13"),
        "dm2_32": _dm2_32(
            files[splitting.file], splitting.key, signs, ordering, sterile, parameters
        ),
        **(fourth.parameters() if sterile else {}),
        "spectrum_shape": gna.Parameter("spectrum_shape", 0.0, axes=data.knots.axis("knot")),
        **parameters,
        "spectrum_correlated": gna.Parameter("spectrum_correlated", 0.0, sigma=1.0),
        "spectrum_uncorrelated": gna.Parameter(
            "spectrum_uncorrelated", 0.0, sigma=1.0, axes=table_rows
        ),
    }


def check_range(name: str, values: Array) -> str | None:
    """What is wrong with these values of a parameter, if anything."""
    if not np.isfinite(values).all():
        return "must be finite"
    if name in BOUNDS and ((values < BOUNDS[name][0]) | (values > BOUNDS[name][1])).any():
        return "must be from {:g} to {:g}".format(*BOUNDS[name])
    if name in (*_SIGNED, *BOUNDS, "dm2_32") or name.startswith("spectrum_"):
        return None
    if name in _MAY_BE_ZERO:
        return "must not be negative" if (values < 0).any() else None
    return "must be positive" if (values <= 0).any() else None


def check_fixed(fix: Mapping[str, float], parameters: gna.Parameters) -> None:
    for text, value in fix.items():
        (name,) = parameters.resolve({text: 0.0})
        if problem := check_range(name, np.array(value)):
            raise gna.Error(f"cannot fix {text} at {value:g}: it {problem}")
        if name == "dm2_32" and value * parameters[name].value < 0:
            other = "inverted" if value < 0 else "normal"
            raise gna.Error(f"cannot fix {text} at {value:g}: that sign needs the {other} ordering")


def _read(name: str, source: _Source, file: ParameterFile, data: Dataset) -> gna.Parameter:
    labels = [axis.labels or () for axis in source.listed]
    keys = [".".join((source.key, *each)) for each in product(*labels)]
    if name == "alpha_neutron":
        keys = data.pairs.keys(source.key)
    entries = file.entries(keys)
    if problem := check_range(name, entries.value):
        raise file.error(f'"{source.key}" {problem}')

    sigma = None if file.fixed else entries.sigma
    # The free spectrum shape can do all that a free normalisation could.
    fixed = file.fixed or (name == "normalization" and sigma is None)
    if sigma is not None and not sigma.any():
        sigma, fixed = None, True
    if sigma is not None and not sigma.all():
        raise file.error(
            f'the uncertainty of "{keys[sigma.argmin()]}" is 0 and others are not; '
            "keep it above 0 and fix that element in the fit"
        )
    correlated = sigma is not None and len(labels) == 1
    shape = [axis.size for axis in source.listed]
    return gna.Parameter(
        name,
        entries.value.reshape(shape),
        sigma=None if sigma is None else sigma.reshape(shape),
        correlation=file.correlation(source.key, labels[0]) if correlated else None,
        bounds=BOUNDS.get(name),
        fixed=fixed,
        axes=[*source.shared, *source.listed] or None,
        unit=_UNITS.get(name, ""),
    )


def _dm2_32(
    file: ParameterFile,
    key: str,
    signs: ParameterFile,
    ordering: str | None,
    sterile: bool,
    solar: Parameters,
) -> gna.Parameter:
    entries, sign = file.entries([key]), signs.entries(["nmo"]).value[0]
    if abs(sign) != 1:
        raise signs.error('"nmo" must be 1 (normal ordering) or -1 (inverted)')
    value = entries.value[0] if sign > 0 else -abs(entries.value[0])
    if value == 0:
        raise file.error(f'"{key}" must not be 0')
    if ordering is not None and (ordering == "normal") != (value > 0):
        # These baselines measure |dm2_ee| = |dm2_32 + cos^2(theta12) dm2_21|. Keeping it keeps the
        # nominal spectrum, and with it the covariance, the same in both orderings.
        cos2_theta12 = (1 + math.sqrt(1 - float(solar["sin2_2theta12"].value))) / 2
        value = -value - 2 * cos2_theta12 * float(solar["dm2_21"].value)
    sigma = None if file.fixed or entries.sigma is None else float(entries.sigma[0])
    bounds = (0.0, math.inf) if value > 0 else (-math.inf, 0.0)
    return gna.Parameter(
        "dm2_32",
        float(value),
        sigma=sigma or None,
        bounds=fourth.atmospheric_range(float(value)) if sterile else bounds,
        fixed=file.fixed or sigma == 0,
        unit=_UNITS["dm2_32"],
    )

"""JUNO's measured spectra: the conditions under which each was taken, and what was published."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from gna.models.juno.corrections import NONLINEARITY_59D, NONLINEARITY_207D, Nonlinearity
from gna.models.juno.setups import DESIGN, Setup

# How far a study may move a published exposure: about eight times its uncertainty.
_EXPOSURE_SLACK = 0.2


@dataclass(frozen=True)
class Release:
    """setup: its bins are left aside, since the spectrum has its own.
    unoscillated_per_day: before the selection. None takes it from the powers of the cores.
    published: values and errors, by parameter.
    tables: by option, those among our own that it takes unless others are given.
    fits_splitting: dm2_31 and sin2_theta13 are fitted with Daya Bay's constraint, and not fixed.
    graded: as in `Spectrum`.
    """

    reference: str
    candidates: int
    setup: Setup
    unoscillated_per_day: float | None
    nonlinearity: Nonlinearity
    published: Mapping[str, tuple[float, float]]
    notes: tuple[str, ...] = ()
    tables: Mapping[str, str] = field(default_factory=dict)
    fits_splitting: bool = False
    graded: bool = False

    def difference(self, setup: Setup) -> str:
        """Why these cannot be the settings of this release's own spectrum, if they cannot."""
        ours, theirs = (x.days * x.efficiency for x in (self.setup, setup))
        if abs(theirs / ours - 1) <= _EXPOSURE_SLACK:
            return ""
        return (
            f"it was taken in {self.setup.days:g} days at an efficiency of"
            f" {self.setup.efficiency:g}, not in {setup.days:g} at {setup.efficiency:g}"
        )


# The recipe is simplified from arXiv:2601.09791.
_FIRST = Release(
    reference="arXiv:2511.14593",
    candidates=2379,
    setup=replace(
        DESIGN,
        density=2.55,
        efficiency=0.699,
        days=59.1,
        duty=1,
        resolution=(0.01, 0.033, 0),
        shape_error=0,
        backgrounds={
            "li9he8": (4.3, 0.33),
            "geo": (1.2, 0.42),
            "world": (0.88, 0.10),
            "bipo": (0.18, 0.56),
            "other": (0.24, 1.00),
        },
    ),
    unoscillated_per_day=150.9,
    nonlinearity=NONLINEARITY_59D,
    published={"sin2_theta12": (0.3092, 0.0087), "dm2_21": (7.50e-5, 0.12e-5)},
)

# The settings are the paper's, as the project Newtrinos.jl transcribed them. The mean loads of the
# cores, in the order of the design's, are that project's estimates.
_LOADS = (0.921, 0.946, 0.890, 0.886, 0.956, 0.912, 0.698, 0.41, 0.918)
_SECOND = Release(
    reference="arXiv:2609.37895",
    candidates=8294,
    setup=replace(
        _FIRST.setup,
        cores={
            name: (load * power, baseline)
            for load, (name, (power, baseline)) in zip(_LOADS, DESIGN.cores.items(), strict=True)
        },
        oscillation={**DESIGN.oscillation, "dm2_31": 2.509e-3},
        density=2.5,
        efficiency=0.7401,
        days=207.2,
        resolution=(0.01032, 0.02914, 0.00954),
        backgrounds={
            "li9he8": (1.05, 0.27 / 1.05),
            "geo": (1.3, None),
            "world": (0.92, 0.09 / 0.92),
            "bipo": (0.42, 0.31 / 0.42),
            "other": (0.33, 0.11 / 0.33),
        },
    ),
    unoscillated_per_day=None,
    nonlinearity=NONLINEARITY_207D,
    published={
        "sin2_theta12": (0.3036, 0.0064),
        "dm2_21": (7.388e-5, 0.078e-5),
        "dm2_31": (2.509e-3, 0.026e-3),
    },
    # Daya Bay's unfolded yield, which the first release takes, lacks the long-lived fission
    # products and the spent fuel. They add 5% under 2.5 MeV.
    tables={"spectrum": "juno_207d/spectrum_207d.csv", "flux_ratio": "juno_207d/flux_ratio.csv"},
    fits_splitting=True,
    graded=True,
    notes=("the powers of the cores are estimates by Newtrinos.jl, and not JUNO's",),
)

RELEASES: Mapping[str, Release] = {"59d": _FIRST, "207d": _SECOND}


# The published dm2_31 in the inverted ordering, and the minima that JUNO has by itself, in eV^2.
INVERTED = (-2.482e-3, 0.026e-3)
OWN_MINIMA = (1.96e-3, 2.19e-3, 2.75e-3, -1.92e-3, -2.15e-3, -2.70e-3)
# Phys. Rev. Lett. 130, 161802.
DAYA_BAY = {"sin2_2theta13": (0.0851, 0.0024), "dm2_ee": (2.519e-3, 0.060e-3)}


def default_release(days: float | None, spectrum: object) -> str:
    """The one whose spectrum is built in; or that with this exposure within 10%; or the first."""
    if spectrum is None:
        return "207d"
    same = (
        k for k, x in RELEASES.items() if days and math.isclose(days, x.setup.days, rel_tol=0.1)
    )
    return next(same, "59d")

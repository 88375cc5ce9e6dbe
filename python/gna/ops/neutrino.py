"""Antineutrinos from reactors and the Earth, and their detection. Energies are in MeV."""

from collections.abc import Mapping

import numpy as np

from gna.base.errors import WiringError
from gna.base.spelling import advice
from gna.graph.output import Operand, Output, apply, apply_all
from gna.graph.ranges import COSINE, FINITE, NON_NEGATIVE, POSITIVE, in_range
from gna.graph.sources import as_output, constant

ELECTRON_MASS, PROTON_MASS, NEUTRON_MASS = 0.51099895, 938.27208816, 939.56542052
NEUTRON_LIFETIME = 878.4  # s
PHASE_SPACE = 1.7152
VECTOR, AXIAL, MAGNETIC = 1.0, 1.2756, 3.706
ENERGY_PER_FISSION = {"U235": 202.36, "U238": 205.99, "Pu239": 211.12, "Pu241": 214.26}


def inverse_beta_decay(
    energy: Operand,
    cosine: Operand,
    *,
    electron_mass: Operand = ELECTRON_MASS,
    proton_mass: Operand = PROTON_MASS,
    neutron_mass: Operand = NEUTRON_MASS,
    neutron_lifetime: Operand = NEUTRON_LIFETIME,
    phase_space: Operand = PHASE_SPACE,
    f: Operand = VECTOR,
    g: Operand = AXIAL,
    f2: Operand = MAGNETIC,
) -> tuple[Output, Output, Output]:
    """To first order in 1/M, after Vogel and Beacom, Phys. Rev. D 60, 053003.

    For the deposited energy, the positron's plus its mass, and the cosine of the positron's angle,
    gives the antineutrino's energy, its derivative with respect to the deposited energy, and the
    cross section per unit cosine in cm^2. The lifetime is in s. The cross section needs float64.
    An energy above 60 MeV is an error, since the first order does not hold there.
    """
    constants = electron_mass, proton_mass, neutron_mass, neutron_lifetime, phase_space, f, g, f2
    neutrino, jacobian, cross_section = _decay("InverseBetaDecay", energy, cosine, *constants)
    return neutrino, jacobian, cross_section


def inverse_beta_decay_of_neutrino(
    energy: Operand,
    cosine: Operand,
    *,
    electron_mass: Operand = ELECTRON_MASS,
    proton_mass: Operand = PROTON_MASS,
    neutron_mass: Operand = NEUTRON_MASS,
    neutron_lifetime: Operand = NEUTRON_LIFETIME,
    phase_space: Operand = PHASE_SPACE,
    f: Operand = VECTOR,
    g: Operand = AXIAL,
    f2: Operand = MAGNETIC,
) -> tuple[Output, Output]:
    """The same as `inverse_beta_decay`, starting from the antineutrino's energy.

    Gives the deposited energy, and the cross section per unit cosine in cm^2. Below the threshold
    they are two electron masses and 0.

    >>> import gna
    >>> cosine = gna.Quadrature((-1, 1), 3)
    >>> _, cross_section = inverse_beta_decay_of_neutrino(4.0, cosine.points)
    >>> f"{cosine.integrate(cross_section).value:.3e}"
    '6.742e-43'
    """
    constants = electron_mass, proton_mass, neutron_mass, neutron_lifetime, phase_space, f, g, f2
    deposited, cross_section = _decay("InverseBetaDecayOfNeutrino", energy, cosine, *constants)
    return deposited, cross_section


def _decay(kind: str, *inputs: Operand) -> list[Output]:
    positive = "electron_mass", "proton_mass", "neutron_mass", "neutron_lifetime", "phase_space"
    ranges = {"energy": NON_NEGATIVE, "cosine": COSINE} | dict.fromkeys(positive, POSITIVE)
    ranges |= dict.fromkeys(("f", "g", "f2"), FINITE)
    named = {name: (x, ranges[name]) for name, x in zip(ranges, inputs, strict=True)}
    return apply_all(kind, *in_range(**named))


def huber_mueller(energy: Operand) -> Output:
    """Antineutrinos per fission and MeV, along "isotope": "U235", "U238", "Pu239" and "Pu241".

    These are the polynomials of Huber, arXiv:1106.0687, and for U-238 of Mueller and others,
    arXiv:1101.2663. Outside 2 to 8 MeV they are extrapolations.
    """
    return apply("HuberMueller", energy)


def geoneutrinos(energy: Operand) -> Output:
    """Antineutrinos per MeV and decay of a chain, along "isotope": "U238" and "Th232".

    They are the beta decays that reach the threshold of inverse beta decay, with allowed shapes. An
    energy below 1.8 MeV is an error, since other decays add to the spectra there.

    >>> geoneutrinos(2.5).data.round(2)
    array([0.09, 0.  ])
    """
    return apply("Geoneutrinos", energy)


def reactor_flux(
    spectra: Output,
    *,
    power: Operand,
    fractions: Output | Mapping[str, float],
    energy_per_fission: Output | Mapping[str, float] = ENERGY_PER_FISSION,
    over: str = "isotope",
) -> Output:
    """Antineutrinos per second and MeV from a core: W sum(f S) / sum(f Q), summed `over` isotopes.

    spectra: per fission and MeV.
    power: thermal, in GW.
    fractions, energy_per_fission: along `over`, or by its labels. The energies are in MeV. An
        isotope that is not among the fractions has none.

    >>> flux = reactor_flux(huber_mueller(4.0), power=2.9, fractions={"U235": 0.6, "Pu239": 0.4})
    >>> f"{flux.value:.2e}"
    '2.24e+19'
    """
    axis = as_output(spectra, "spectra").axis(over)
    labels = axis.labels or ()
    if isinstance(fractions, Mapping):
        for name in fractions:
            if name not in labels:
                raise WiringError(f'The spectra have no isotope "{name}". {advice(name, labels)}')
        shares = np.array([fractions.get(name, 0) for name in labels], spectra.dtype)
        fractions = constant(shares, axis, "fission fractions")
    if isinstance(energy_per_fission, Mapping):
        if not labels or not set(labels) <= set(energy_per_fission):
            raise WiringError(
                f'Give energy_per_fission for every entry of axis "{over}": it is known for'
                f" {', '.join(energy_per_fission)}."
            )
        energies = np.array([energy_per_fission[name] for name in labels], spectra.dtype)
        energy_per_fission = constant(energies, axis, "energy per fission")
    return apply("ReactorFlux", spectra, power, fractions, energy_per_fission, over=over)

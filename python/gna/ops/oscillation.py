"""Neutrino oscillations.

Energies are in MeV, baselines in m, splittings in eV^2, densities in g/cm^3 and phases in radians.
`sin2_theta` is sin^2(theta), and `sin2_2theta` is sin^2(2 theta).
"""

import numpy as np

from gna.base.errors import WiringError
from gna.base.spelling import advice
from gna.graph.output import Operand, Output, apply, apply_all
from gna.graph.ranges import FINITE, FRACTION, NON_NEGATIVE, POSITIVE, in_range
from gna.graph.sources import constant

FLAVOURS = ("e", "mu", "tau")


def survival(
    energy: Operand,
    baseline: Operand,
    *,
    sin2_2theta12: Operand,
    sin2_2theta13: Operand,
    dm2_21: Operand,
    dm2_31: Operand | None = None,
    dm2_32: Operand | None = None,
    sin2_2theta14: Operand | None = None,
    dm2_41: Operand | None = None,
) -> Output:
    """The probability that an electron (anti)neutrino stays one, in vacuum.

    The energy is in MeV, the baseline in m and the splittings in eV^2. All angles lie in the first
    octant.

    dm2_31, dm2_32: give one of the two. It is negative for the inverted ordering.
    sin2_2theta14, dm2_41: together they add a sterile neutrino, with |U_e4| = sin(theta14).

    >>> three = dict(sin2_2theta12=0.85, sin2_2theta13=0.085, dm2_21=7.5e-5, dm2_32=2.5e-3)
    >>> round(survival(4.0, 500.0, **three, sin2_2theta14=0.1, dm2_41=0.01).value, 3)
    0.888
    """
    if (sin2_2theta14 is None) != (dm2_41 is None):
        raise WiringError("A sterile neutrino needs both sin2_2theta14 and dm2_41.")
    sterile = {}
    if sin2_2theta14 is not None and dm2_41 is not None:
        sterile = {"sin2_2theta14": (sin2_2theta14, FRACTION), "dm2_41": (dm2_41, FINITE)}
    name, large = _large_splitting(dm2_31, dm2_32)
    inputs = in_range(
        energy=(energy, POSITIVE),
        baseline=(baseline, NON_NEGATIVE),
        sin2_2theta12=(sin2_2theta12, FRACTION),
        sin2_2theta13=(sin2_2theta13, FRACTION),
        dm2_21=(dm2_21, FINITE),
        **{name: (large, FINITE)},
        **sterile,
    )
    if name == "dm2_31":
        inputs[5] = apply("Subtract", inputs[5], inputs[4])
    return apply("SterileSurvival" if sterile else "Survival", *inputs)


def pmns(
    *,
    sin2_theta12: Operand,
    sin2_theta13: Operand,
    sin2_theta23: Operand,
    delta_cp: Operand,
    alpha_21: Operand = 0.0,
    alpha_31: Operand = 0.0,
) -> tuple[Output, Output]:
    """The real and imaginary parts of the mixing matrix, along "flavour" and "mass".

    U = R23 R13 R12 diag(1, exp(i alpha_21 / 2), exp(i alpha_31 / 2)), where element (1, 3) of R13
    is sin(theta13) exp(-i delta_cp). The alphas are the Majorana phases.

    >>> real, _ = pmns(sin2_theta12=0.36, sin2_theta13=0, sin2_theta23=0.5, delta_cp=0)
    >>> real.sel(flavour="e").data.round(12)
    array([0.8, 0.6, 0. ])
    """
    angles = sin2_theta12, sin2_theta13, sin2_theta23
    real, imaginary = apply_all("PMNS", *angles, delta_cp, alpha_21, alpha_31)
    return real, imaginary


def oscillation(
    energy: Operand,
    baseline: Operand,
    initial: str | Operand | None = None,
    final: str | Operand | None = None,
    *,
    sin2_theta12: Operand,
    sin2_theta13: Operand,
    sin2_theta23: Operand | None = None,
    delta_cp: Operand | None = None,
    dm2_21: Operand,
    dm2_31: Operand | None = None,
    dm2_32: Operand | None = None,
    lepton_number: Operand = 1,
    density: Operand | None = None,
    electron_fraction: Operand = 0.5,
) -> Output:
    """The probability that a neutrino of one flavour arrives as another, exact to rounding.

    The energy is in MeV, the baseline in m, the splittings in eV^2 and the phase in radians.

    initial, final: "e", "mu" or "tau", or an array of their positions 0, 1 and 2. One that is left
        out becomes an axis of that name.
    sin2_theta23, delta_cp: may be left out for "e" to "e", which does not depend on them.
    dm2_31, dm2_32: give one of the two. It is negative for the inverted ordering.
    lepton_number: 1 for neutrinos and -1 for antineutrinos.
    density: of uniform matter, in g/cm^3. Without it, vacuum.

    >>> angles = dict(sin2_theta12=0.307, sin2_theta13=0.0218, sin2_theta23=0.55, delta_cp=-2)
    >>> splittings = dict(dm2_21=7.53e-5, dm2_31=2.5283e-3)
    >>> oscillation(2500, 1300e3, "mu", "e", **angles, **splittings, density=2.85).data.round(6)
    np.float64(0.084767)
    """
    matter = [] if density is None else [density, electron_fraction]
    every = initial is None and final is None
    return apply(
        "Oscillation",
        energy,
        baseline,
        sin2_theta12,
        sin2_theta13,
        *_atmospheric(sin2_theta23, delta_cp, initial, final),
        dm2_21,
        _dm2_31(dm2_21, dm2_31, dm2_32),
        _lepton_number(lepton_number),
        *matter,
        *([] if every else _channel(initial, final, energy)),
        matter=bool(matter),
        all=every,
    )


def oscillation_components(
    energy: Operand,
    baseline: Operand,
    *,
    dm2_21: Operand,
    dm2_31: Operand | None = None,
    dm2_32: Operand | None = None,
) -> Output:
    """What a probability in vacuum takes from the splittings, along the axis "component".

    With D = dm2 L / 4E, its entries are "one"; sin^2 D for "dm2_21", "dm2_31" and "dm2_32"; and
    "cp", the product of the three sines. Summed with `oscillation_weights` they give the
    probability, and then a new angle costs no sine. Arguments are as in `oscillation`.
    """
    return apply("OscillationComponents", energy, baseline, dm2_21, _dm2_31(dm2_21, dm2_31, dm2_32))


def oscillation_weights(
    initial: str | Operand | None = None,
    final: str | Operand | None = None,
    *,
    sin2_theta12: Operand,
    sin2_theta13: Operand,
    sin2_theta23: Operand | None = None,
    delta_cp: Operand | None = None,
    lepton_number: Operand = 1,
) -> Output:
    """The weights of `oscillation_components`. Arguments are as in `oscillation`.

    >>> oscillation_weights("e", "e", sin2_theta12=0.5, sin2_theta13=0).data.round(12) + 0
    array([ 1., -1.,  0.,  0.,  0.])
    """
    return apply(
        "OscillationWeights",
        sin2_theta12,
        sin2_theta13,
        *_atmospheric(sin2_theta23, delta_cp, initial, final),
        _lepton_number(lepton_number),
        *_channel(initial, final, sin2_theta12),
    )


def sterile_oscillation(
    energy: Operand,
    baseline: Operand,
    initial: str | Operand | None = None,
    final: str | Operand | None = None,
    *,
    sin2_theta12: Operand,
    sin2_theta13: Operand,
    sin2_theta23: Operand | None = None,
    delta_cp: Operand | None = None,
    sin2_theta14: Operand = 0.0,
    sin2_theta24: Operand = 0.0,
    sin2_theta34: Operand = 0.0,
    delta_14: Operand = 0.0,
    delta_24: Operand = 0.0,
    dm2_21: Operand,
    dm2_31: Operand | None = None,
    dm2_32: Operand | None = None,
    dm2_41: Operand,
    lepton_number: Operand = 1,
    energy_width: Operand = 0.0,
) -> Output:
    """Like `oscillation` in vacuum, with a fourth flavour "sterile", at position 3.

    U = R34 R24(delta_24) R14(delta_14) R23 R13(delta_cp) R12.

    energy_width: average over the bin energy +- energy_width / 2, uniformly in L / E. A phase that
        is too fast to sample then gives its mean, and a slow one is left as it is.
    """
    return apply(
        "SterileOscillation",
        energy,
        baseline,
        energy_width,
        sin2_theta12,
        sin2_theta13,
        *_atmospheric(sin2_theta23, delta_cp, initial, final),
        sin2_theta14,
        sin2_theta24,
        sin2_theta34,
        delta_14,
        delta_24,
        dm2_21,
        _dm2_31(dm2_21, dm2_31, dm2_32),
        dm2_41,
        _lepton_number(lepton_number),
        *_channel(initial, final, energy, (*FLAVOURS, "sterile")),
    )


def _large_splitting(dm2_31: Operand | None, dm2_32: Operand | None) -> tuple[str, Operand]:
    """The one that is given, after its name."""
    name, value = ("dm2_31", dm2_31) if dm2_32 is None else ("dm2_32", dm2_32)
    if value is None or (dm2_31 is not None and dm2_32 is not None):
        raise WiringError("Give one of dm2_31 and dm2_32: the other follows from dm2_21.")
    if isinstance(value, Output) and (_other_splitting(value.name) or "").endswith(name):
        raise WiringError(
            f'"{value.name}" is given as {name}, but dm2_31 = dm2_32 + dm2_21. Give it as '
            f"{_other_splitting(name)}=, or rename it."
        )
    return name, value


def _dm2_31(dm2_21: Operand, dm2_31: Operand | None, dm2_32: Operand | None) -> Operand:
    name, large = _large_splitting(dm2_31, dm2_32)
    if name == "dm2_31":
        return large
    if isinstance(large, float | int) and isinstance(dm2_21, float | int):
        return large + dm2_21
    return apply("Add", large, dm2_21)


def _atmospheric(
    sin2_theta23: Operand | None, delta_cp: Operand | None, *channel: str | Operand | None
) -> tuple[Operand, Operand]:
    if sin2_theta23 is not None and delta_cp is not None:
        return sin2_theta23, delta_cp
    if not all(isinstance(flavour, str) and flavour == "e" for flavour in channel):
        raise WiringError('Give sin2_theta23 and delta_cp: only "e" to "e" does without them.')
    return 0.0, 0.0


def _lepton_number(given: Operand) -> Operand:
    if isinstance(given, bool):
        raise WiringError(f"lepton_number is 1 for neutrinos, -1 for antineutrinos, not {given}.")
    return given


def _channel(
    initial: str | Operand | None,
    final: str | Operand | None,
    like: Operand,
    known: tuple[str, ...] = FLAVOURS,
) -> list[Operand]:
    """The positions of the flavours. An axis of them takes the precision of `like`."""
    dtype = like.dtype if isinstance(like, Output) else np.float64

    def position(flavour: str | Operand | None, axis: str) -> Operand:
        if flavour is None:
            return constant(np.arange(len(known), dtype=dtype), {axis: known}, f"{axis} flavour")
        if not isinstance(flavour, str):
            return flavour
        if flavour not in known:
            raise WiringError(f'There is no flavour "{flavour}". {advice(flavour, known)}')
        return known.index(flavour)

    return [position(initial, "initial"), position(final, "final")]


def _other_splitting(name: str) -> str | None:
    """The name with dm2_31 and dm2_32 exchanged. They look like a slip, but are 3% apart."""
    group, found, last = name.casefold().rpartition("dm2_3")
    return f"{group}dm2_3{3 - int(last)}" if found and last in ("1", "2") else None

"""Neutrino oscillations.

Energies are in MeV, baselines in m, splittings in eV^2, densities in g/cm^3 and phases in radians.
`sin2_theta` is sin^2(theta), and `sin2_2theta` is sin^2(2 theta).
"""

from typing import Any

from gna.base.errors import WiringError
from gna.graph.output import Operand, Output, apply, apply_all
from gna.graph.ranges import FINITE, FRACTION, NON_NEGATIVE, POSITIVE, in_range
from gna.ops.propagation.averaging import averaged
from gna.ops.propagation.hamiltonians import nsi_ports
from gna.ops.propagation.layers import Baseline, matter_of
from gna.ops.propagation.probability import FLAVOURS, Oscillation, channel_ports

_ANGLES = ("sin2_theta12", "sin2_theta13", "sin2_theta23", "delta_cp")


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
    decoherence: Operand | None = None,
    energy_width: Operand | None = None,
    l_over_e_width: Operand | None = None,
) -> Output:
    """The probability that an electron (anti)neutrino stays one, in vacuum.

    The energy is in MeV, the baseline in m and the splittings in eV^2. All angles lie in the first
    octant.

    dm2_31, dm2_32: give one of the two. It is negative for the inverted ordering.
    sin2_2theta14, dm2_41: together they add a sterile neutrino, with |U_e4| = sin(theta14).
    decoherence, energy_width, l_over_e_width: as in `oscillation`.

    >>> three = dict(sin2_2theta12=0.85, sin2_2theta13=0.085, dm2_21=7.5e-5, dm2_32=2.5e-3)
    >>> round(survival(4.0, 500.0, **three, sin2_2theta14=0.1, dm2_41=0.01).value, 3)
    0.888
    """
    if not matter_of(baseline).in_vacuum:
        raise WiringError("gna.survival is for vacuum. For layers, use gna.oscillation.")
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
    energy, baseline, solar, reactor, small, large, *fourth = inputs
    dm2_32 = apply("Subtract", large, small) if name == "dm2_31" else large

    def ports() -> dict[str, Operand]:
        angles = {"sin2_theta12": _sin2(solar), "sin2_theta13": _sin2(reactor)}
        unseen = dict.fromkeys(("sin2_theta23", "delta_cp"), 0.0)
        if fourth:
            angles["sin2_theta14"] = _sin2(fourth[0])
            unseen |= dict.fromkeys(("sin2_theta24", "sin2_theta34", "delta_14", "delta_24"), 0.0)
        return {**angles, **unseen, "lepton_number": 1.0, "initial": 0.0, "final": 0.0}

    kind = "SterileSurvival" if sterile else "Survival"
    probability = Oscillation(
        matter_of(baseline),
        {"dm2_21": small, name: large, **({"dm2_41": fourth[1]} if fourth else {})},
        ports,
        lambda energy: apply(kind, energy, baseline, solar, reactor, small, dm2_32, *fourth),
    )
    return averaged(probability, energy, energy_width, l_over_e_width, decoherence)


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
    baseline: Baseline,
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
    electron_fraction: Operand | None = None,
    nsi: Any = None,
    decay: Operand | None = None,
    decoherence: Operand | None = None,
    energy_width: Operand | None = None,
    l_over_e_width: Operand | None = None,
) -> Output:
    """The probability that a neutrino of one flavour arrives as another, exact to rounding.

    The energy is in MeV, the baseline in m, the splittings in eV^2 and the phase in radians.

    baseline: a length, a path through the `Earth`, `Layers`, or a list of layers as pairs
        (length, density) or triples (length, density, electron fraction).
    initial, final: "e", "mu" or "tau", or an array of their positions 0, 1 and 2. One that is left
        out becomes an axis of that name.
    sin2_theta23, delta_cp: may be left out for "e" to "e", which does not depend on them.
    dm2_31, dm2_32: give one of the two. It is negative for the inverted ordering.
    lepton_number: 1 for neutrinos and -1 for antineutrinos.
    density: of uniform matter, in g/cm^3. Without it, vacuum.
    electron_fraction: electrons for each nucleon, by default 0.5.
    nsi: the Hermitian 3 x 3 matrix of non-standard interactions, per electron. It is an array,
        rows that may hold parameters, or an output along "flavour" and "flavour'".
    decay: m3 / tau3 in eV^2, for a third neutrino that decays into what is not seen.
    decoherence: the width in momentum of a Gaussian wave packet, over its mean.
    energy_width: average over energy +- energy_width / 2, uniformly in L / E. Without a width,
        what the points of a `Quadrature` cannot resolve is averaged. A width of 0 forbids that.
    l_over_e_width: average over L / E +- l_over_e_width / 2, in m / MeV.

    >>> angles = dict(sin2_theta12=0.307, sin2_theta13=0.0218, sin2_theta23=0.55, delta_cp=-2)
    >>> splittings = dict(dm2_21=7.53e-5, dm2_31=2.5283e-3)
    >>> oscillation(2500, 1300e3, "mu", "e", **angles, **splittings, density=2.85).data.round(6)
    np.float64(0.084767)
    """
    matter = matter_of(baseline, density, electron_fraction, like=energy)
    angles = [sin2_theta12, sin2_theta13, *_atmospheric(sin2_theta23, delta_cp, initial, final)]
    splittings = {"dm2_21": dm2_21, "dm2_31": dm2_31_from(dm2_21, dm2_31, dm2_32)}
    sign = _lepton_number(lepton_number)
    every = initial is None and final is None
    others = _new_physics(nsi, decay, matter.in_vacuum, energy)

    def channel() -> dict[str, Operand]:
        return channel_ports(initial, final, energy)

    def ports() -> dict[str, Operand]:
        mixing = dict(zip(_ANGLES, angles, strict=True))
        return {**mixing, "lepton_number": sign, **others, **channel()}

    def standard(energy: Operand) -> Output:
        uniform = [] if matter.in_vacuum else [matter.densities, matter.electron_fractions]
        rest = [
            *angles,
            *splittings.values(),
            sign,
            *uniform,
            *([] if every else channel().values()),
        ]
        return apply("Oscillation", energy, matter.lengths, *rest, matter=bool(uniform), all=every)

    plain = None if others or matter.over else standard
    probability = Oscillation(matter, splittings, ports, plain, every=every)
    return averaged(probability, energy, energy_width, l_over_e_width, decoherence)


def oscillation_components(
    energy: Operand,
    baseline: Operand,
    *,
    dm2_21: Operand,
    dm2_31: Operand | None = None,
    dm2_32: Operand | None = None,
    decoherence: Operand | None = None,
    energy_width: Operand | None = None,
    l_over_e_width: Operand | None = None,
) -> Output:
    """What a probability in vacuum takes from the splittings, along the axis "component".

    With D = dm2 L / 4E, its entries are "one"; sin^2 D for "dm2_21", "dm2_31" and "dm2_32"; and
    "cp", the product of the three sines. Summed with `oscillation_weights` they give the
    probability, and then a new angle costs no sine. Arguments are as in `oscillation`.
    """
    matter = matter_of(baseline)
    if not matter.in_vacuum:
        raise WiringError("Components exist only in vacuum. For layers, use gna.oscillation.")
    splittings = {"dm2_21": dm2_21, "dm2_31": dm2_31_from(dm2_21, dm2_31, dm2_32)}

    def plain(energy: Operand) -> Output:
        return apply("OscillationComponents", energy, matter.lengths, *splittings.values())

    components = Oscillation(matter, splittings, dict, plain)
    return averaged(components, energy, energy_width, l_over_e_width, decoherence)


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
        *channel_ports(initial, final, sin2_theta12).values(),
    )


def sterile_oscillation(
    energy: Operand,
    baseline: Baseline,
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
    density: Operand | None = None,
    electron_fraction: Operand | None = None,
    nsi: Any = None,
    decay: Operand | None = None,
    decoherence: Operand | None = None,
    energy_width: Operand | None = None,
    l_over_e_width: Operand | None = None,
) -> Output:
    """Like `oscillation`, with a fourth flavour "sterile", at position 3.

    U = R34 R24(delta_24) R14(delta_14) R23 R13(delta_cp) R12. In matter, the sterile flavour does
    not feel the neutrons' neutral current.
    """
    matter = matter_of(baseline, density, electron_fraction, like=energy)
    angles = [sin2_theta12, sin2_theta13, *_atmospheric(sin2_theta23, delta_cp, initial, final)]
    mixing = dict(zip(_ANGLES, angles, strict=True))
    mixing |= {"sin2_theta14": sin2_theta14, "sin2_theta24": sin2_theta24}
    mixing |= {"sin2_theta34": sin2_theta34, "delta_14": delta_14, "delta_24": delta_24}
    splittings = {"dm2_21": dm2_21, "dm2_31": dm2_31_from(dm2_21, dm2_31, dm2_32), "dm2_41": dm2_41}
    rest = {"lepton_number": _lepton_number(lepton_number)}
    rest |= channel_ports(initial, final, energy, (*FLAVOURS, "sterile"))
    others = _new_physics(nsi, decay, matter.in_vacuum, energy)

    def in_vacuum(energy: Operand) -> Output:
        inputs = (mixing | splittings | rest).values()
        return apply("SterileOscillation", energy, matter.lengths, 0.0, *inputs)

    plain = in_vacuum if matter.in_vacuum and not others else None
    probability = Oscillation(matter, splittings, lambda: mixing | others | rest, plain)
    return averaged(probability, energy, energy_width, l_over_e_width, decoherence)


def _new_physics(
    nsi: Any, decay: Operand | None, in_vacuum: bool, like: Operand
) -> dict[str, Operand]:
    if nsi is not None and in_vacuum:
        raise WiringError("Non-standard interactions act in matter. Give a density, or layers.")
    return ({} if nsi is None else nsi_ports(nsi, like)) | (
        {} if decay is None else {"decay": decay}
    )


def _sin2(sin2_2theta: Output) -> Output:
    """Of an angle in the first octant. Its slope stays finite at maximal mixing."""
    return sin2_2theta / (2 + 2 * (1 - sin2_2theta + 1e-30) ** 0.5)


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


def dm2_31_from(dm2_21: Operand, dm2_31: Operand | None, dm2_32: Operand | None) -> Operand:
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


def _other_splitting(name: str) -> str | None:
    """The name with dm2_31 and dm2_32 exchanged. They look like a slip, but are 3% apart."""
    group, found, last = name.casefold().rpartition("dm2_3")
    return f"{group}dm2_3{3 - int(last)}" if found and last in ("1", "2") else None

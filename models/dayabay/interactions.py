"""Antineutrinos on their way to a detector, and their inverse beta decays in it."""

import math

import gna
from gna import Output
from gna.models.dayabay.dataset import Dataset
from gna.models.dayabay.parameters import Parameters
from gna.models.dayabay.reactors import emission

CENTIMETRES_PER_METRE = 100.0
ENERGY_ORDER, ANGLE_ORDER = 5, 3


def unoscillated_rate(data: Dataset, p: Parameters) -> tuple[Output, Output]:
    """The neutrino energy at each integration point, and the interactions that it stands for.

    The points have axes (energy, node, angle): Gauss-Legendre nodes in each bin of deposited
    energy and in the positron's direction. The interactions add (reactor, detector, period).
    """
    deposited = gna.Quadrature(data.energy, ENERGY_ORDER, over="node")
    cosine = gna.Quadrature((-1.0, 1.0), ANGLE_ORDER, over="angle")
    energy, jacobian, cross_section = gna.inverse_beta_decay(
        deposited.points,
        cosine.points,
        electron_mass=p["electron_mass"],
        proton_mass=p["proton_mass"],
        neutron_mass=p["neutron_mass"],
        neutron_lifetime=p["neutron_lifetime"],
        phase_space=p["phase_space"],
        f=p["f"],
        g=p["g"],
        f2=p["f2"],
    )
    weight = (deposited.weights * cosine.weights * cross_section * jacobian).named(
        "interactions.cross section"
    )
    return energy, (target(p) * weight * emission(energy, data, p)).named(
        "interactions.unoscillated rate"
    )


def target(p: Parameters) -> Output:
    """Protons, times the efficiency, per cm^2 of the sphere around a reactor."""
    sphere = 4 * math.pi * (CENTIMETRES_PER_METRE * p["baseline"]) ** 2
    return (p["efficiency"] * p["protons"] * p["proton_correction"] / sphere).named(
        "interactions.target"
    )


def survival(energy: Output, p: Parameters) -> Output:
    return gna.survival(
        energy,
        p["baseline"],
        sin2_2theta12=p["sin2_2theta12"],
        sin2_2theta13=p["sin2_2theta13"],
        dm2_21=p["dm2_21"],
        dm2_32=p["dm2_32"],
        sin2_2theta14=p.get("sin2_2theta14"),
        dm2_41=p.get("dm2_41"),
        energy_width=0 if "dm2_41" in p else None,  # The published search is made on these points.
    ).named("survival")


def deposited_spectrum(*factors: Output) -> Output:
    """Events in bins of deposited energy, with axes (detector, period, energy)."""
    return gna.contract(*factors, over=("reactor", "node", "angle"))

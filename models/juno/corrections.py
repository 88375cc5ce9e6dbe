"""The published corrections to the flux and to the energy scale. Energies are in MeV."""

from collections.abc import Mapping

# The measured yield over that of the Huber-Mueller spectra, by the antineutrino's energy. It is
# Daya Bay's unfolded total yield, Phys. Rev. Lett. 134, 201802, over our own in the same bins, at
# Daya Bay's fission fractions.
FLUX_RATIO = {
    1.925: 1.073,
    2.175: 0.913,
    2.425: 0.913,
    2.675: 0.913,
    2.925: 0.894,
    3.175: 0.914,
    3.425: 0.922,
    3.675: 0.911,
    3.925: 0.937,
    4.175: 0.938,
    4.425: 0.936,
    4.675: 0.897,
    4.925: 0.938,
    5.175: 0.991,
    5.425: 1.013,
    5.675: 1.055,
    5.925: 1.052,
    6.175: 1.055,
    6.425: 0.971,
    6.675: 1.001,
    6.925: 1.041,
    7.175: 0.889,
    7.425: 0.954,
    7.675: 0.975,
    8.65: 1.076,
}

# For positrons, by deposited energy: visible over deposited energy, and half the width of its band.
Nonlinearity = Mapping[float, tuple[float, float]]

# arXiv:2511.14593, Extended Data Fig. 2.
NONLINEARITY_59D: Nonlinearity = {
    1.022: (0.8948, 0.0037),
    1.05: (0.8927, 0.0039),
    1.1: (0.8958, 0.0036),
    1.25: (0.9078, 0.0021),
    1.5: (0.9277, 0.0014),
    2.0: (0.9573, 0.0014),
    2.5: (0.9764, 0.0023),
    3.0: (0.9892, 0.0030),
    4.0: (1.0051, 0.0037),
    6.0: (1.0196, 0.0035),
    8.0: (1.0257, 0.0028),
    12.0: (1.0294, 0.0021),
}
# arXiv:2609.37895, as the project Newtrinos.jl read it from the figure. It is no official release.
NONLINEARITY_207D: Nonlinearity = {
    1.022: (0.8937, 0.0045),
    1.05: (0.8911, 0.0048),
    1.1: (0.8945, 0.0044),
    1.25: (0.9076, 0.0026),
    1.5: (0.9280, 0.0013),
    2.0: (0.9583, 0.0019),
    2.5: (0.9772, 0.0031),
    3.0: (0.9898, 0.0039),
    4.0: (1.0045, 0.0046),
    6.0: (1.0178, 0.0042),
    8.0: (1.0228, 0.0030),
    10.0: (1.0246, 0.0020),
}

#pragma once

#include <numbers>

namespace gna {

// From the exact values of h, e and c in the SI.
inline constexpr double joules_per_mev = 1.602176634e-13;
inline constexpr double hbar = 6.62607015e-34 / (2 * std::numbers::pi) / joules_per_mev;  // MeV s
inline constexpr double hbar_c = hbar * 299792458e2;                                      // MeV cm

/// phase = dm2 L / (4 hbar c E), with dm2 in eV^2, L in m, E in MeV.
inline constexpr double phase_factor = 1e-10 / (4 * hbar_c);

inline constexpr double fermi_constant = 1.1663787e-11;  // 1 / MeV^2
inline constexpr double avogadro = 6.02214076e23;

/// 2 E V = 2 sqrt(2) G_F N_A Y_e rho E in eV^2, with rho in g/cm^3 and E in MeV.
inline constexpr double matter_factor =
    2e12 * std::numbers::sqrt2 * fermi_constant * avogadro * hbar_c * hbar_c * hbar_c;

}  // namespace gna

#pragma once

// What the field and the tubes do to a particle, for the generator and for the fit.
// Units: cm, T, GeV.

namespace gna::matter {

/// pT = bending B / |curvature|
inline constexpr double bending = 0.00299792458;

inline constexpr double pion_mass = 0.139570;

/// In x radiation lengths, a particle is deflected by highland sqrt(x) / (beta p) in each plane.
inline constexpr double highland = 0.0136;

/// It loses the energy loss_per_length x / beta^2 there. That is about 2 MeV cm^2/g / beta^2, in
/// plastic and gas with a radiation length of 35 g/cm^2.
inline constexpr double loss_per_length = 0.07;

/// The path through a tube grows as p / pT, but at most by this factor: tubes end.
inline constexpr double longest_crossing = 10;

}  // namespace gna::matter

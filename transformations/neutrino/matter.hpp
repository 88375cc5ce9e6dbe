#pragma once

#include "transformations/neutrino/mixing.hpp"

namespace gna::neutrino {

/// The probabilities of three flavours in matter of constant density, exact to rounding.
/// `delta` and `electrons`, which is Y_e rho in mol/cm^3, have the lepton number's sign.
Channels in_matter(Expr energy, Expr baseline, Expr sin2_12, Expr sin2_13, Expr sin2_23, Expr delta,
                   Expr dm2_21, Expr dm2_31, Expr electrons);

}  // namespace gna::neutrino

#pragma once

#include "transformations/neutrino/mixing.hpp"

namespace gna::neutrino {

/// The probabilities of three flavours in vacuum. `delta` has the lepton number's sign.
Channels in_vacuum(Expr energy, Expr baseline, Expr sin2_12, Expr sin2_13, Expr sin2_23, Expr delta,
                   Expr dm2_21, Expr dm2_31);

}  // namespace gna::neutrino

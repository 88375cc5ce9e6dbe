#pragma once

#include "transformations/neutrino/mixing.hpp"

namespace gna::neutrino {

/// The probabilities of three flavours in vacuum.
Channels in_vacuum(const Beam& beam);

/// Of the five parts of a probability that depend on the splittings.
Axis component_axis();

}  // namespace gna::neutrino

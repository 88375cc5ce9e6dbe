#pragma once

#include "transformations/neutrino/mixing.hpp"

namespace gna::neutrino {

/// The probabilities of three flavours in vacuum.
Channels in_vacuum(const Beam& beam);

}  // namespace gna::neutrino

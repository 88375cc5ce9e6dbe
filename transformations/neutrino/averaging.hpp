#pragma once

#include "transformations/neutrino/hamiltonian.hpp"

/// Probabilities whose waves are damped, in closed form. A node has any of these ports:
///
///     "spread"       the full width of a uniform distribution of 1/E, over its middle
///     "decoherence"  the relative width in momentum of a Gaussian wave packet
///     "filter"       the relative width of a Gaussian in each phase, as GLoBES has it
namespace gna::neutrino {

/// The probability from "initial" to "final". With "density" it is in uniform matter, where the
/// mixing is taken at the middle of the distribution. In vacuum it is exact.
Expr damped_probability(const Symbols& x);

}  // namespace gna::neutrino

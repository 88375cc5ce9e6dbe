#pragma once

#include "transformations/neutrino/mixing.hpp"

namespace gna::neutrino {

/// Three flavours in matter of constant density, exact to rounding.
class Matter {
   public:
    /// `electrons` is Y_e rho in mol/cm^3.
    Matter(const Beam& beam, Expr electrons);

    /// These share most of their work.
    Channels all() const;

    /// For flavours given by their positions, which may differ from element to element.
    Expr between(Expr initial, Expr final) const;

   private:
    std::array<Complex, 6> amplitudes_;  ///< before the rotation by theta23 and delta
    Expr sin2_23_;
    Complex phase_;
};

}  // namespace gna::neutrino

#include "core/shapes/map.hpp"
#include "transformations/neutrino/constants.hpp"

namespace gna {
namespace {

/// Of an angle in the first octant.
Expr cos2_from(Expr sin2_2theta) { return (1 + sqrt(1 - sin2_2theta)) / 2; }

Expr survival(Expr energy, Expr baseline, Expr sin2_2theta12, Expr sin2_2theta13, Expr dm2_21,
              Expr dm2_32) {
    const auto wave = [&](Expr dm2) {
        return square(sin(phase_factor * dm2 * baseline * (1 / energy)));
    };
    const Expr cos2_12 = cos2_from(sin2_2theta12);
    const Expr atmospheric = cos2_12 * wave(dm2_32 + dm2_21) + (1 - cos2_12) * wave(dm2_32);
    const Expr solar = square(cos2_from(sin2_2theta13)) * sin2_2theta12 * wave(dm2_21);
    return 1 - sin2_2theta13 * atmospheric - solar;
}

const Registration registration = register_map(
    "Survival", "The probability that an electron (anti)neutrino stays one, in vacuum",
    {"energy", "baseline", "sin2_2theta12", "sin2_2theta13", "dm2_21", "dm2_32"}, survival,
    {{.inputs = {{{{"i", 7}}, 2, 8},
                 {{{"j", 3}}, 300, 2000},
                 {{}, 0.8, 0.9},
                 {{}, 0.05, 0.1},
                 {{}, 7e-5, 8e-5},
                 {{}, 2e-3, 3e-3}}}});

}  // namespace
}  // namespace gna

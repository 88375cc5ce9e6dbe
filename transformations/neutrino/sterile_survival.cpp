#include "core/shapes/map.hpp"
#include "transformations/neutrino/constants.hpp"

namespace gna {
namespace {

/// Of an angle in the first octant. The slope stays finite, so that a fit can end at maximal
/// mixing. The choice keeps a plan from adding the tiny number to the 1.
Expr cos2_from(Expr sin2_2theta) {
    return (1 + sqrt(where(sin2_2theta <= 1, 1 - sin2_2theta, -1) + 1e-18)) / 2;
}

/// The fourth neutrino takes the share sin^2(theta14) of the electron neutrino. The other three
/// interfere among themselves as they would alone, and each of them with the fourth.
Expr sterile_survival(Expr energy, Expr baseline, Expr sin2_2theta12, Expr sin2_2theta13,
                      Expr dm2_21, Expr dm2_32, Expr sin2_2theta14, Expr dm2_41) {
    const auto wave = [&](Expr dm2) {
        return square(sin(phase_factor * dm2 * baseline * (1 / energy)));
    };
    const Expr cos2_12 = cos2_from(sin2_2theta12);
    const Expr cos2_13 = cos2_from(sin2_2theta13);
    const auto against_first_two = [&](Expr dm2_1, Expr dm2_2) {
        return cos2_12 * wave(dm2_1) + (1 - cos2_12) * wave(dm2_2);
    };
    const Expr dm2_31 = dm2_32 + dm2_21;
    const Expr active = sin2_2theta13 * against_first_two(dm2_31, dm2_32) +
                        square(cos2_13) * sin2_2theta12 * wave(dm2_21);
    const Expr sterile = cos2_13 * against_first_two(dm2_41, dm2_41 - dm2_21) +
                         (1 - cos2_13) * wave(dm2_41 - dm2_31);
    return 1 - square(cos2_from(sin2_2theta14)) * active - sin2_2theta14 * sterile;
}

const Registration registration = register_map(
    "SterileSurvival",
    "The probability that an electron (anti)neutrino stays one, in vacuum with a fourth neutrino",
    {"energy", "baseline", "sin2_2theta12", "sin2_2theta13", "dm2_21", "dm2_32", "sin2_2theta14",
     "dm2_41"},
    sterile_survival,
    {{.inputs = {{{{"i", 7}}, 2, 8},
                 {{{"j", 3}}, 300, 2000},
                 {{}, 0.8, 0.9},
                 {{}, 0.05, 0.1},
                 {{}, 7e-5, 8e-5},
                 {{}, 2e-3, 3e-3},
                 {{}, 0.05, 0.3},
                 {{}, 4e-3, 8e-3}}}});

}  // namespace
}  // namespace gna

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

/// The two atmospheric waves are one cosine, whose depth and shift follow from the solar phase.
Expr with_one_wave(Expr energy, Expr baseline, Expr sin2_2theta12, Expr sin2_2theta13, Expr dm2_21,
                   Expr dm2_32) {
    const Expr phase = 2 * phase_factor * baseline * (1 / energy);
    const Expr cos2_12 = cos2_from(sin2_2theta12);
    const Expr real = cos2_12 * cos(dm2_21 * phase) + 1 - cos2_12;
    const Expr imaginary = cos2_12 * sin(dm2_21 * phase);
    const Expr depth = sqrt(square(real) + square(imaginary)) / 2;
    const Expr atmospheric = 0.5 - depth * cos(dm2_32 * phase + atan2(imaginary, real));
    const Expr solar = sin2_2theta12 * square(sin(dm2_21 * phase / 2));
    return 1 - sin2_2theta13 * atmospheric - square(cos2_from(sin2_2theta13)) * solar;
}

TransformationPtr make_survival(const Attributes& /*none*/) {
    return std::make_shared<Map>(
        "Survival",
        Names{"energy", "baseline", "sin2_2theta12", "sin2_2theta13", "dm2_21", "dm2_32"},
        Names{"result"}, definition_of<6>(survival),
        Map::Shortcut{{"energy", "baseline", "sin2_2theta12", "dm2_21"},
                      definition_of<6>(with_one_wave)});
}

const Registration registration(
    "Survival", "The probability that an electron (anti)neutrino stays one, in vacuum", {},
    make_survival,
    {{.inputs = {{{{"i", 7}}, 2, 8},
                 {{{"j", 3}}, 300, 2000},
                 {{}, 0.8, 0.9},
                 {{}, 0.05, 0.1},
                 {{}, 7e-5, 8e-5},
                 {{}, 2e-3, 3e-3}}}});

}  // namespace
}  // namespace gna

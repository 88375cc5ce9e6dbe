#include "core/shapes/arrays/checked.hpp"
#include "core/shapes/arrays/map.hpp"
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

/// cos^2(theta12) cos(x + dm2_21 phase) + sin^2(theta12) cos(x) = 2 depth cos(x + shift): the waves
/// of a third neutrino against the first two are one cosine.
struct SolarPair {
    SolarPair(Expr energy, Expr baseline, Expr sin2_2theta12, Expr dm2_21)
        : phase(2 * phase_factor * baseline * (1 / energy)) {
        const Expr cos2_12 = cos2_from(sin2_2theta12);
        const Expr real = cos2_12 * cos(dm2_21 * phase) + 1 - cos2_12;
        const Expr imaginary = cos2_12 * sin(dm2_21 * phase);
        depth = sqrt(square(real) + square(imaginary)) / 2;
        shift = atan2(imaginary, real);
        loss = sin2_2theta12 * square(sin(dm2_21 * phase / 2));
    }

    /// cos^2(theta12) sin^2((x + dm2_21 phase) / 2) + sin^2(theta12) sin^2(x / 2), for `shifted` =
    /// x + shift. That is 1/2 - depth cos(shifted), which cancels for small phases. With
    /// 4 depth^2 = 1 - loss it is also a sum of two positive terms, at one product more.
    template <Accuracy accuracy>
    Expr waves(Expr shifted) const {
        if constexpr (accuracy == Accuracy::absolute) return 0.5 - depth * cos(shifted);
        return least() + 2 * depth * square(sin(shifted / 2));
    }

    Expr least() const { return loss / (2 + 4 * depth); }

    Expr phase;
    Expr depth;
    Expr shift;
    Expr loss;
};

template <Accuracy accuracy>
Expr with_one_wave(Expr energy, Expr baseline, Expr sin2_2theta12, Expr sin2_2theta13, Expr dm2_21,
                   Expr dm2_32) {
    const SolarPair solar(energy, baseline, sin2_2theta12, dm2_21);
    const Expr atmospheric = solar.waves<accuracy>(dm2_32 * solar.phase + solar.shift);
    return 1 - sin2_2theta13 * atmospheric - square(cos2_from(sin2_2theta13)) * solar.loss;
}

/// cos^4(theta14). Its slope stays finite, so that a fit can end at maximal mixing and can leave
/// it.
Expr cos4_from(Expr sin2_2theta) { return square((1 + sqrt((1 - sin2_2theta) + 1e-18)) / 2); }

/// A fourth neutrino takes the share sin^2(theta14) of the electron neutrino. The other three
/// interfere among themselves as they would alone, and each of them with the fourth.
Expr sterile_survival(Expr energy, Expr baseline, Expr sin2_2theta12, Expr sin2_2theta13,
                      Expr dm2_21, Expr dm2_32, Expr sin2_2theta14, Expr dm2_41) {
    const auto wave = [&](Expr dm2) {
        return square(sin(phase_factor * dm2 * baseline * (1 / energy)));
    };
    const Expr cos2_12 = cos2_from(sin2_2theta12);
    const Expr cos2_13 = cos2_from(sin2_2theta13);
    const Expr first_two = cos2_12 * wave(dm2_41) + (1 - cos2_12) * wave(dm2_41 - dm2_21);
    const Expr sterile = cos2_13 * first_two + (1 - cos2_13) * wave(dm2_41 - dm2_21 - dm2_32);
    const Expr active = survival(energy, baseline, sin2_2theta12, sin2_2theta13, dm2_21, dm2_32);
    return 1 - cos4_from(sin2_2theta14) * (1 - active) - sin2_2theta14 * sterile;
}

/// One wave for each heavy neutrino against the light ones, and one between the two. The first two
/// are added before they meet their depth, so that a plan reads the fixed arrays in one loop.
Expr with_three_waves(Expr energy, Expr baseline, Expr sin2_2theta12, Expr sin2_2theta13,
                      Expr dm2_21, Expr dm2_32, Expr sin2_2theta14, Expr dm2_41) {
    const SolarPair solar(energy, baseline, sin2_2theta12, dm2_21);
    const auto wave = [&](Expr dm2) { return square(sin((dm2 * solar.phase + solar.shift) / 2)); };
    const Expr between = square(sin((dm2_41 - dm2_21 - dm2_32) * solar.phase / 2));
    const Expr cos2_13 = cos2_from(sin2_2theta13);
    const Expr cos4_14 = cos4_from(sin2_2theta14);
    const Expr third = cos4_14 * sin2_2theta13;
    const Expr fourth = sin2_2theta14 * cos2_13;
    const Expr waves = third * wave(dm2_32) + fourth * wave(dm2_41 - dm2_21);
    return 1 - 2 * solar.depth * waves - (third + fourth) * solar.least() -
           cos4_14 * square(cos2_13) * solar.loss - sin2_2theta14 * (1 - cos2_13) * between;
}

/// The phase between the heavy neutrinos is the difference of their two against the light ones. A
/// fit needs the sines of those anyway, for the slopes.
Expr with_two_waves(Expr energy, Expr baseline, Expr sin2_2theta12, Expr sin2_2theta13, Expr dm2_21,
                    Expr dm2_32, Expr sin2_2theta14, Expr dm2_41) {
    const SolarPair solar(energy, baseline, sin2_2theta12, dm2_21);
    const Expr third = dm2_32 * solar.phase + solar.shift;
    const Expr fourth = dm2_41 * solar.phase + (solar.shift - dm2_21 * solar.phase);
    const Expr between = cos(third) * cos(fourth) + sin(third) * sin(fourth);
    const Expr cos2_13 = cos2_from(sin2_2theta13);
    const Expr active =
        sin2_2theta13 * (0.5 - solar.depth * cos(third)) + square(cos2_13) * solar.loss;
    const Expr sterile = 0.5 - cos2_13 * solar.depth * cos(fourth) - (1 - cos2_13) / 2 * between;
    return 1 - cos4_from(sin2_2theta14) * active - sin2_2theta14 * sterile;
}

/// The formula on checked inputs. Any splitting is valid, and one that is not finite gives NaN.
TransformationPtr checking(const std::string& kind, const Names& ports,
                           const Map::Definition& formula, const Map::Definition& for_fits,
                           const Map::Definition& for_plans) {
    const Names solar = {"energy", "baseline", "sin2_2theta12", "dm2_21"};
    const auto probability = std::make_shared<Map>(
        "Probability", ports, Names{"result"}, formula,
        Map::FasterForms{{solar, for_fits, Accuracy::absolute}, {solar, for_plans}});
    return composite_on_columns(kind, ports, {"result"}, [=](Outputs in) {
        in[0] = checked_positive(in[0], "the energy");
        in[1] = checked_non_negative(in[1], "the baseline");
        for (std::size_t k = 2; k < in.size(); ++k) {
            if (ports[k].starts_with("sin2")) in[k] = checked_fraction(in[k], ports[k]);
        }
        return apply_absorbing_numbers(probability, in);
    });
}

TransformationPtr make_survival(const Attributes& /*none*/) {
    return checking("Survival",
                    {"energy", "baseline", "sin2_2theta12", "sin2_2theta13", "dm2_21", "dm2_32"},
                    definition_of<6>(survival), definition_of<6>(with_one_wave<Accuracy::absolute>),
                    definition_of<6>(with_one_wave<Accuracy::relative>));
}

const Registration survival_registration(
    "Survival", "The probability that an electron (anti)neutrino stays one, in vacuum", {},
    make_survival,
    {{.inputs = {{{{"i", 7}}, 2, 8},
                 {{{"j", 3}}, 300, 2000},
                 {{}, 0.8, 0.9},
                 {{}, 0.05, 0.1},
                 {{}, 7e-5, 8e-5},
                 {{}, 2e-3, 3e-3}}}});

TransformationPtr make_sterile_survival(const Attributes& /*none*/) {
    return checking("SterileSurvival",
                    {"energy", "baseline", "sin2_2theta12", "sin2_2theta13", "dm2_21", "dm2_32",
                     "sin2_2theta14", "dm2_41"},
                    definition_of<8>(sterile_survival), definition_of<8>(with_two_waves),
                    definition_of<8>(with_three_waves));
}

const Registration sterile_registration(
    "SterileSurvival",
    "The probability that an electron (anti)neutrino stays one, in vacuum with a fourth neutrino",
    {}, make_sterile_survival,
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

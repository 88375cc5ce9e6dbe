// Electron neutrinos leave the Sun as a mixture of mass states, which the Earth mixes again.

#include "core/compiler/recurrences/iterate.hpp"
#include "core/graph/source.hpp"
#include "core/shapes/arrays/stacked_map.hpp"
#include "transformations/neutrino/constants.hpp"
#include "transformations/neutrino/hamiltonian.hpp"

namespace gna::neutrino {
namespace {

/// Over which the Sun's electron density falls by e, in m. Bahcall, Pinsonneault and Basu,
/// Astrophys. J. 555, 990.
constexpr double scale_height = 6.957e8 / 10.54;

/// That a neutrino jumps between the two light states on its way out, for an exponential density
/// (Petcov, Phys. Lett. B 200, 373). At the measured parameters it underflows.
Expr jump_probability(Expr energy, Expr matter, Expr sin2_12, Expr dm2_21) {
    const Expr gamma = 4 * std::numbers::pi * phase_factor * scale_height * abs(dm2_21) / energy;
    const Expr light = where(dm2_21 < 0, 1 - sin2_12, sin2_12);
    const Expr held = maximum(gamma, 1e-12);
    const Expr jump = exp(-held * light) * expm1(-held * (1 - light)) / expm1(-held);
    return where(matter > dm2_21 * (1 - 2 * sin2_12), jump, 0);
}

/// The levels do not cross, so each eigenstate in matter becomes the mass state of the same rank.
Exprs mass_fractions(Expr energy, Expr electrons, Expr sin2_12, Expr sin2_13, Expr dm2_21,
                     Expr dm2_31) {
    const Expr matter = matter_term(energy, energy.formula->number(1), electrons);
    const Eigensystem e(real_hamiltonian(sin2_12, sin2_13, dm2_21, dm2_31, matter));
    const auto [isolated, upper, lower] = e.projectors();
    const auto by_rank = [&, top = e.distance > 0, i = isolated[0][0].re, u = upper[0][0].re,
                          l = lower[0][0].re](Expr rank) {
        return where(rank < 1, where(top, l, i),
                     where(rank < 2, where(top, u, l), where(top, i, u)));
    };
    const Expr first = by_rank((dm2_21 < 0) + (dm2_31 < 0));
    const Expr second = by_rank((dm2_21 >= 0) + (dm2_31 < dm2_21));
    const Expr jumped =
        jump_probability(energy, matter * (1 - sin2_13), sin2_12, dm2_21) * (second - first);
    return {first + jumped, second - jumped, by_rank((dm2_31 >= 0) + (dm2_31 >= dm2_21))};
}

const Names fraction_ports = {"energy",       "electron_density", "sin2_theta12",
                              "sin2_theta13", "dm2_21",           "dm2_31"};

const Registration fractions_registration(
    "SolarMassFractions",
    "The shares of the mass states in electron neutrinos that leave the Sun, along \"mass\"", {},
    [](const Attributes& /*none*/) {
        return composite("SolarMassFractions", fraction_ports, {"result"}, [](const Outputs& in) {
            return Outputs{stacked_map("Fractions", checked_inputs(fraction_ports, in),
                                       {mass_axis()}, definition_of<6>(mass_fractions))};
        });
    },
    {example_of(fraction_ports, {"sin2_theta12", "dm2_21"})});

/// From "baseline" on they belong to the layers.
const Names regeneration_ports = {"energy",         "sin2_theta12", "sin2_theta13",
                                  "dm2_21",         "spread",       "baseline",
                                  "baseline_range", "density",      "electron_fraction"};
constexpr int first_of_layers = 5;

/// -log of what is kept of a wave that turns so far from one direction or energy to the next. Up to
/// pi that is nearly all, and from 2 pi on, where the wave would be mistaken for a slow one,
/// nothing.
Expr fading(Expr range) { return square(square(square(range * (1 / 4.5)))); }

/// The third state oscillates too fast to see and hardly feels the Earth. The other two have a
/// Bloch vector, which starts as an electron neutrino at the detector and is followed backwards.
/// It turns about each layer's Hamiltonian. As the lengths vary together, the ranges of the phases
/// add up, and damp what is across that axis.
Exprs turned_in_layer(const Symbols& x, const Exprs& state) {
    const auto [s, c] = Angle(x["sin2_theta12"]);
    const Expr electrons = x["density"] * x["electron_fraction"] * (1 - x["sin2_theta13"]);
    const Expr matter = matter_term(x["energy"], s.formula->number(1), electrons);
    const Expr bx = per_ev2 * 2 * s * c * x["dm2_21"];
    const Expr bz = per_ev2 * (matter - x["dm2_21"] * (1 - 2 * x["sin2_theta12"]));
    const Expr size = sqrt(square(bx) + square(bz) + 1e-24);
    const Expr nx = bx / size;
    const Expr nz = bz / size;

    const Expr per_metre = size * (2 * phase_factor / per_ev2 / x["energy"]);
    const Expr turned = state[3] + per_metre * (x["baseline_range"] + x["spread"] * x["baseline"]);
    const Expr damping = exp(fading(state[3]) - fading(turned));
    const Complex turn = damping * unit(per_metre * x["baseline"]);
    const Expr along = state[0] * nx + state[2] * nz;
    const Complex across = turn * Complex{state[0] * nz - state[2] * nx, state[1]};
    return {along * nx + across.re * nz, across.im, along * nz - across.re * nx, turned};
}

Output regenerated(const Outputs& inputs, const std::string& over) {
    const Axis layers = inputs[first_of_layers].type().axis(over);
    Outputs sliced;
    Axes axes;
    for (int k = 0; k < std::ssize(inputs); ++k) {
        if (k >= first_of_layers) sliced.push_back(repeated_along(inputs[k], {layers}));
        align(axes, without(inputs[k].axes(), {over}));
    }
    Outputs state;
    for (const double start : {0, 0, 1, 0}) state.push_back(repeated_along(number(start), axes));
    const auto step = [&](const Outputs& before, const Outputs& entries) {
        Outputs operands(inputs.begin(), inputs.begin() + first_of_layers);
        operands.insert(operands.end(), entries.begin(), entries.end());
        operands.insert(operands.end(), before.begin(), before.end());
        Outputs after;
        for (std::size_t k = 0; k < before.size(); ++k) {
            after.push_back(map("Turned", operands, [&](const Exprs& x) {
                return Exprs{turned_in_layer({regeneration_ports, x}, {x.end() - 4, x.end()})[k]};
            }));
        }
        return after;
    };
    state = iterate(step, state, layers, sliced).last;
    const auto shares = [](Expr x, Expr z, Expr sin2_12, Expr sin2_13) {
        const auto [s, c] = Angle(sin2_12);
        const Expr excess = z * (1 - 2 * sin2_12) - x * 2 * s * c;
        return Exprs{(1 - sin2_13) * (1 + excess) / 2, (1 - sin2_13) * (1 - excess) / 2, sin2_13};
    };
    return stacked_map("Shares", {state[0], state[2], inputs[1], inputs[2]}, {mass_axis()},
                       definition_of<4>(shares));
}

const Registration regeneration_registration(
    "SolarRegeneration",
    "The probability that each mass state is an electron neutrino after layers of uncertain length",
    {"over"},
    [](const Attributes& attributes) {
        return composite(
            "SolarRegeneration", regeneration_ports, {"result"},
            [over = attributes.get<std::string>("over")](const Outputs& in) {
                return Outputs{regenerated(checked_inputs(regeneration_ports, in), over)};
            });
    },
    {example_of(regeneration_ports, {"dm2_21", "density"}, {{"over", std::string("j")}})});

}  // namespace
}  // namespace gna::neutrino

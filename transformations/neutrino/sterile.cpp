#include "core/shapes/arrays/require.hpp"
#include "transformations/neutrino/averaging.hpp"

namespace gna::neutrino {
namespace {

const Names four_flavour_ports = {
    "energy",   "baseline",     "energy_width", "sin2_theta12",  "sin2_theta13", "sin2_theta23",
    "delta_cp", "sin2_theta14", "sin2_theta24", "sin2_theta34",  "delta_14",     "delta_24",
    "dm2_21",   "dm2_31",       "dm2_41",       "lepton_number", "initial",      "final"};

/// Over the bin, 1/E runs from 1 / (E + width / 2) to 1 / (E - width / 2).
Exprs sterile_oscillation(Exprs x) {
    Names ports = four_flavour_ports;
    if (const Expr width = x[2]; width.formula->as_number(width.id) != 0.0) {
        ports[2] = "spread";
        x[2] = width / x[0];
        x[0] = x[0] - x[2] * width / 4;
    }
    return {damped_probability({ports, x})};
}

Outputs expand(const Outputs& in) {
    Outputs inputs = checked_inputs(four_flavour_ports, in, 4);
    const Output above_zero = map(
        "IsValid", [](Expr energy, Expr width) { return width < 2 * energy; }, inputs[0],
        inputs[2]);
    inputs[0] =
        require(inputs[0], above_zero, "energy_width is so large that the bin reaches zero");
    return {map("Probability", inputs, sterile_oscillation)};
}

const Registration sterile_registration(
    "SterileOscillation",
    "The probability of a change of flavour in vacuum with a fourth neutrino, averaged over a bin",
    {},
    [](const Attributes& /*none*/) {
        return composite("SterileOscillation", four_flavour_ports, {"result"}, expand);
    },
    {example_of(four_flavour_ports, {"dm2_41", "sin2_theta24"})});

}  // namespace
}  // namespace gna::neutrino

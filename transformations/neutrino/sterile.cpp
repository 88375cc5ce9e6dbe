#include "core/shapes/arrays/require.hpp"
#include "transformations/neutrino/constants.hpp"
#include "transformations/neutrino/mixing.hpp"

namespace gna::neutrino {
namespace {

const Names sterile_ports = {
    "energy",   "baseline",     "energy_width", "sin2_theta12",  "sin2_theta13", "sin2_theta23",
    "delta_cp", "sin2_theta14", "sin2_theta24", "sin2_theta34",  "delta_14",     "delta_24",
    "dm2_21",   "dm2_31",       "dm2_41",       "lepton_number", "initial",      "final"};

/// 1 - sin(x) / x
Expr damping(Expr x) {
    const Expr z = square(x);
    const Expr series = z * (1.0 / 6 + z * (-1.0 / 120 + z * (1.0 / 5040 - z / 362880)));
    return where(z < 0.01, series, 1 - sin(x) / x);
}

Exprs sterile_oscillation(const Exprs& x) {
    const Expr sign = x[15];
    Mixing u(x[3], x[4], x[5], x[6], 4);
    u.rotate(0, 3, x[7], x[10]);
    u.rotate(1, 3, x[8], x[11]);
    u.rotate(2, 3, x[9], sign.formula->number(0));
    const Exprs masses = {sign.formula->number(0), x[12], x[13], x[14]};

    // Over the bin, D / dm2 = L / 4E runs through middle +- range / 2. The mean of exp(2 i D) is
    // then its value at the middle, times sinc(dm2 range).
    const Expr energy = x[0];
    const Expr baseline = x[1];
    const Expr width = x[2];
    const Expr common = phase_factor * baseline / ((energy - width / 2) * (energy + width / 2));
    const Expr middle = common * energy;
    const Expr range = common * width;
    const bool averaged = width.formula->as_number(width.id) != 0.0;

    return {pick(x[16], x[17], 4, [&](int a, int b) {
        Expr total = sign.formula->number(a == b ? 1 : 0);
        for (int i = 1; i < 4; ++i) {
            for (int j = 0; j < i; ++j) {
                const Expr dm2 = masses[i] - masses[j];
                const Expr lost = averaged ? damping(dm2 * range) : width;
                const Complex q = u.quartet(a, b, i, j);
                total = total + -4 * q.re * ((1 - lost) * square(sin(dm2 * middle)) + 0.5 * lost);
                if (a != b) total = total + 2 * q.im * sign * ((1 - lost) * sin(2 * dm2 * middle));
            }
        }
        return total;
    })};
}

Outputs expand(const Outputs& in) {
    Outputs inputs = checked_inputs(sterile_ports, in, 4);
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
        return composite("SterileOscillation", sterile_ports, {"result"}, expand);
    },
    {example_of(sterile_ports, {"dm2_41", "sin2_theta24"})});

}  // namespace
}  // namespace gna::neutrino

// In vacuum, a probability is a sum of five components that depend on the splittings, with weights
// that depend on the angles.

#include "transformations/neutrino/vacuum.hpp"

#include "core/shapes/arrays/stacked_map.hpp"
#include "transformations/neutrino/constants.hpp"

namespace gna::neutrino {
namespace {

const Axis component = component_axis();

Exprs components(Expr energy, Expr baseline, Expr dm2_21, Expr dm2_31) {
    const Expr reach = phase_factor * baseline / energy;
    const Expr s21 = sin(dm2_21 * reach);
    const Expr s31 = sin(dm2_31 * reach);
    const Expr s32 = sin((dm2_31 - dm2_21) * reach);
    return {energy.formula->number(1), square(s21), square(s31), square(s32), s21 * s31 * s32};
}

/// The imaginary parts of the three quartets differ only in sign, and
/// sin 2D21 + sin 2D32 - sin 2D31 = 4 sin D21 sin D31 sin D32.
Exprs weights(const Mixing& u, Expr sign, int a, int b) {
    const Complex solar = u.quartet(a, b, 1, 0);
    return {solar.re.formula->number(a == b ? 1 : 0), -4 * solar.re, -4 * u.quartet(a, b, 2, 0).re,
            -4 * u.quartet(a, b, 2, 1).re, 8 * solar.im * sign};
}

const Names component_ports = {"energy", "baseline", "dm2_21", "dm2_31"};

const Registration oscillation_components(
    "OscillationComponents",
    "1, the three sin^2(dm2 L / 4E), and the product of the three sines, along \"component\"", {},
    [](const Attributes& /*none*/) {
        return composite(
            "OscillationComponents", component_ports, {"result"}, [](const Outputs& in) {
                return Outputs{stacked_map("Components", checked_inputs(component_ports, in),
                                           {component}, definition_of<4>(components))};
            });
    },
    {example_of(component_ports, {"energy", "dm2_21", "dm2_31"})});

const Names weight_ports = {"sin2_theta12",  "sin2_theta13", "sin2_theta23", "delta_cp",
                            "lepton_number", "initial",      "final"};

Exprs picked_weights(const Exprs& x) {
    const Mixing u(x[0], x[1], x[2], x[3]);
    Exprs picked;
    for (Index k = 0; k < component.size; ++k)
        picked.push_back(
            pick(x[5], x[6], 3, [&](int a, int b) { return weights(u, x[4], a, b)[k]; }));
    return picked;
}

const Registration oscillation_weights(
    "OscillationWeights", "What each oscillation component adds to a probability in vacuum", {},
    [](const Attributes& /*none*/) {
        return composite("OscillationWeights", weight_ports, {"result"}, [](const Outputs& in) {
            return Outputs{stacked_map("Weights", checked_inputs(weight_ports, in), {component},
                                       picked_weights)};
        });
    },
    {example_of(weight_ports, {"sin2_theta13", "delta_cp"})});

}  // namespace

Axis component_axis() {
    return Axis::labelled("component", {"one", "dm2_21", "dm2_31", "dm2_32", "cp"});
}

Channels in_vacuum(const Beam& beam) {
    return
        [u = Mixing(beam.sin2_12, beam.sin2_13, beam.sin2_23, beam.delta), sign = beam.sign,
         waves = components(beam.energy, beam.baseline, beam.dm2_21, beam.dm2_31)](int a, int b) {
            const Exprs w = weights(u, sign, a, b);
            const Expr even = w[0] + w[1] * waves[1] + w[2] * waves[2] + w[3] * waves[3];
            return a == b ? even : even + w[4] * waves[4];
        };
}

}  // namespace gna::neutrino

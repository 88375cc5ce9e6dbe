#include "core/shapes/arrays/stacked_map.hpp"
#include "transformations/neutrino/mixing.hpp"

namespace gna::neutrino {
namespace {

const Names pmns_ports = {"sin2_theta12", "sin2_theta13", "sin2_theta23",
                          "delta_cp",     "alpha_21",     "alpha_31"};

Output part_of_pmns(const Outputs& inputs, Expr Complex::*part) {
    const Axes axes = {flavours("flavour"), mass_axis()};
    return stacked_map("Element", inputs, axes, [&](const Exprs& x) {
        const Mixing u(x[0], x[1], x[2], x[3]);
        Exprs elements;
        for (int flavour = 0; flavour < 3; ++flavour) {
            elements.push_back(u(flavour, 0).*part);
            for (const int mass : {1, 2})
                elements.push_back((u(flavour, mass) * unit(x[3 + mass] / 2)).*part);
        }
        return elements;
    });
}

const Registration pmns(
    "PMNS", "R23 R13(delta) R12 diag(1, exp(i alpha_21 / 2), exp(i alpha_31 / 2))", {},
    [](const Attributes& /*none*/) {
        return composite("PMNS", pmns_ports, {"real", "imaginary"}, [](const Outputs& in) {
            const Outputs inputs = checked_inputs(pmns_ports, in);
            return Outputs{part_of_pmns(inputs, &Complex::re), part_of_pmns(inputs, &Complex::im)};
        });
    },
    {example_of(pmns_ports, {"sin2_theta12", "delta_cp", "alpha_31"})});

}  // namespace
}  // namespace gna::neutrino

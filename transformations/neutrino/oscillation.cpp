#include "transformations/neutrino/matter.hpp"
#include "transformations/neutrino/stacked_map.hpp"
#include "transformations/neutrino/vacuum.hpp"

namespace gna::neutrino {
namespace {

Names ports_of(bool matter, bool all) {
    Names ports = {"energy",   "baseline", "sin2_theta12", "sin2_theta13", "sin2_theta23",
                   "delta_cp", "dm2_21",   "dm2_31",       "lepton_number"};
    if (matter) ports.insert(ports.end(), {"density", "electron_fraction"});
    if (!all) ports.insert(ports.end(), {"initial", "final"});
    return ports;
}

Channels channels(const Exprs& x, bool matter) {
    const Expr sign = x[8];
    if (!matter) return in_vacuum(x[0], x[1], x[2], x[3], x[4], sign * x[5], x[6], x[7]);
    return in_matter(x[0], x[1], x[2], x[3], x[4], sign * x[5], x[6], x[7], x[9] * x[10] * sign);
}

Output oscillation(const Outputs& inputs, bool matter, bool all) {
    if (!all) {
        return map("Probability", inputs, [&](const Exprs& x) {
            return Exprs{pick(x[x.size() - 2], x.back(), 3, channels(x, matter))};
        });
    }
    return stacked_map("Probabilities", inputs, {flavours("initial"), flavours("final")},
                       [&](const Exprs& x) {
                           const Channels probability = channels(x, matter);
                           Exprs nine;
                           for (int k = 0; k < 9; ++k) nine.push_back(probability(k / 3, k % 3));
                           return nine;
                       });
}

Example example(bool matter, bool all, const Names& varied) {
    return example_of(ports_of(matter, all), varied, {{"matter", matter}, {"all", all}});
}

const Registration registration(
    "Oscillation",
    "The probability of a change of flavour, or all nine, in vacuum or in uniform matter",
    {"matter", "all"},
    [](const Attributes& attributes) {
        const bool matter = attributes.flag("matter");
        const bool all = attributes.flag("all");
        const Names ports = ports_of(matter, all);
        return composite("Oscillation", ports, {"result"}, [=](const Outputs& in) {
            return Outputs{oscillation(checked_inputs(ports, in), matter, all)};
        });
    },
    {example(false, false, {"energy", "sin2_theta13"}), example(true, false, {"dm2_31", "density"}),
     example(true, true, {"sin2_theta13", "delta_cp"})});

}  // namespace
}  // namespace gna::neutrino

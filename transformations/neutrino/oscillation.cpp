#include "core/shapes/arrays/stacked_map.hpp"
#include "transformations/neutrino/matter.hpp"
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

Beam beam_of(const Exprs& x) { return {x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7], x[8]}; }
Matter matter_of(const Exprs& x) { return {beam_of(x), x[9] * x[10]}; }

Output one_channel(const Outputs& inputs, bool matter) {
    return map("Probability", inputs, [&](const Exprs& x) {
        return Exprs{matter ? matter_of(x).between(x[11], x[12])
                            : pick(x[9], x[10], 3, in_vacuum(beam_of(x)))};
    });
}

Output all_channels(const Outputs& inputs, bool matter) {
    const Axes axes = {flavours("initial"), flavours("final")};
    return stacked_map("Probabilities", inputs, axes, [&](const Exprs& x) {
        const Channels probability = matter ? matter_of(x).all() : in_vacuum(beam_of(x));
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
            return Outputs{(all ? all_channels : one_channel)(checked_inputs(ports, in), matter)};
        });
    },
    {example(false, false, {"energy", "sin2_theta13"}), example(true, false, {"dm2_31", "density"}),
     example(true, true, {"sin2_theta13", "delta_cp"})});

}  // namespace
}  // namespace gna::neutrino

#include "core/graph/source.hpp"
#include "core/shapes/arrays/checked.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/stacked_map.hpp"
#include "transformations/neutrino/constants.hpp"

namespace gna {
namespace {

// ln S(E) in rising powers of E. Huber, arXiv:1106.0687, and for U-238 Mueller, arXiv:1101.2663.
constexpr double polynomials[4][6] = {{4.367, -4.577, 2.100, -0.5294, 0.06186, -0.002777},
                                      {0.4833, 0.1927, -0.1283, -0.006762, 0.002233, -0.0001536},
                                      {4.757, -5.392, 2.563, -0.6596, 0.07820, -0.003536},
                                      {2.990, -2.882, 1.278, -0.3343, 0.03905, -0.001754}};

Exprs spectra(Expr energy) {
    Exprs results;
    for (const auto& a : polynomials) {
        Expr exponent = energy.formula->number(a[5]);
        for (int power = 4; power >= 0; --power) exponent = exponent * energy + a[power];
        results.push_back(exp(exponent));
    }
    return results;
}

const Registration huber_mueller(
    "HuberMueller", "Antineutrinos per fission and MeV, for four isotopes", {},
    [](const Attributes& /*none*/) {
        return composite("HuberMueller", {"energy"}, {"result"}, [](const Outputs& in) {
            return Outputs{
                stacked_map("Spectra", {checked_non_negative(in[0], "the energy")},
                            {Axis::labelled("isotope", {"U235", "U238", "Pu239", "Pu241"})},
                            definition_of<1>(spectra))};
        });
    },
    {{{{{{"i", 5}}, 2, 4}}}});

Output flux(const Outputs& in, const std::string& over) {
    for (const int k : {0, 2, 3}) in[k].type().axis(over);
    const Output fractions = checked_non_negative(in[2], "a fission fraction");
    const Output released = checked_positive(
        contract({fractions, checked_non_negative(in[3], "an energy per fission")}, {over}),
        "the mean energy per fission");
    const Output fissions = map(
        "Fissions", [](Expr gigawatts, Expr mev) { return 1e9 / joules_per_mev * gigawatts / mev; },
        checked_non_negative(in[1], "the power"), released);
    return contract({in[0], fissions * fractions}, {over});
}

const Registration reactor_flux(
    "ReactorFlux", "Antineutrinos per second and MeV from a core of some thermal power in GW",
    {"over"},
    [](const Attributes& attributes) {
        return composite("ReactorFlux", {"spectra", "power", "fractions", "energy_per_fission"},
                         {"result"},
                         [over = attributes.get<std::string>("over")](const Outputs& in) {
                             return Outputs{flux(in, over)};
                         });
    },
    {{{{{{"i", 3}, {"k", 2}}}, {{{"j", 2}}}, {{{"k", 2}}, 0.2, 0.6}, {{{"k", 2}}, 200, 215}},
      {{"over", "k"}}}});

}  // namespace
}  // namespace gna

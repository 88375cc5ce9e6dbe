// The beta decays in the chains of uranium and thorium that inverse beta decay can see. Each has
// the allowed shape, with the relativistic Fermi function of a point charge.

#include "core/shapes/arrays/checked.hpp"
#include "core/shapes/arrays/stacked_map.hpp"

namespace gna::neutrino {
namespace {

constexpr double electron_mev = 0.51099895;
constexpr double fine_structure = 1 / 137.035999;
constexpr double lowest_geoneutrino = 1.8;  // MeV; the branches that end below it are left out

struct Branch {
    int chain;
    double charge;     ///< of the daughter
    double end_point;  ///< MeV
    double share;      ///< of the decays of the chain's first isotope
};

// After Fiorentini, Lissia and Mantovani, Phys. Rep. 453, 117: Pa-234m and Bi-214 for U-238, and
// Bi-212 and Ac-228 for Th-232.
constexpr Branch geoneutrino_branches[] = {{0, 92, 2.26892, 0.9984 * 0.9836},
                                           {0, 84, 3.272, 0.182},
                                           {0, 84, 2.66268, 0.017},
                                           {0, 84, 1.89432, 0.0743},
                                           {0, 84, 1.85651, 0.0081},
                                           {1, 84, 2.254, 0.6406 * 0.8658},
                                           {1, 90, 2.06924, 0.08}};

/// log |Gamma(x + i y)|^2, by Stirling's series four steps on.
Expr log_gamma_norm(double x, Expr y) {
    constexpr int steps = 4;
    const Expr size = square(y) + (x + steps) * (x + steps);
    Expr total =
        (x + steps - 0.5) * log(size) - 2 * y * atan2(y, x + steps) + (x + steps) / (6 * size);
    for (int k = 0; k < steps; ++k) total = total - log(square(y) + (x + k) * (x + k));
    return total;  // but for a constant
}

/// But for a factor. The electron at the end point is at rest, and the spectrum has a step there.
Expr beta_spectrum(const Branch& branch, Expr energy) {
    const double coupling = fine_structure * branch.charge;
    const double gamma = std::sqrt(1 - coupling * coupling);
    const Expr kinetic = maximum(branch.end_point - energy, 1e-5);
    const Expr total = kinetic + electron_mev;
    const Expr momentum = sqrt(kinetic * (total + electron_mev));
    const Expr y = coupling * total / momentum;
    const Expr fermi =
        (2 * gamma - 2) * log(momentum) + std::numbers::pi * y + log_gamma_norm(gamma, y);
    return where(energy < branch.end_point, square(energy) * momentum * total * exp(fermi), 0);
}

double beta_integral(const Branch& branch) {
    constexpr int points = 200;
    Formula formula;
    Expr total = formula.number(0);
    for (int k = 0; k < points; ++k)
        total =
            total + beta_spectrum(branch, formula.number((k + 0.5) / points * branch.end_point));
    return formula.as_number(total.id).value_or(0) * branch.end_point / points;
}

Exprs chain_spectra(Expr energy) {
    Exprs chains(2, energy.formula->number(0));
    for (const Branch& branch : geoneutrino_branches) {
        chains[branch.chain] = chains[branch.chain] +
                               branch.share / beta_integral(branch) * beta_spectrum(branch, energy);
    }
    return chains;
}

const Registration geoneutrino_registration(
    "Geoneutrinos", "Antineutrinos per decay and MeV from the chains of U-238 and Th-232", {},
    [](const Attributes& /*none*/) {
        return composite("Geoneutrinos", {"energy"}, {"result"}, [](const Outputs& in) {
            const Output energy = checked(
                checked_finite(in[0], "the energy"),
                [](Expr x) { return x > lowest_geoneutrino - 1e-6; },
                "geoneutrino spectra start at 1.8 MeV, so the energy must be at least that");
            return Outputs{stacked_map("Spectra", {energy},
                                       {Axis::labelled("isotope", {"U238", "Th232"})},
                                       definition_of<1>(chain_spectra))};
        });
    },
    {{{{{{"i", 5}}, 1.9, 2.0}}}});

}  // namespace
}  // namespace gna::neutrino

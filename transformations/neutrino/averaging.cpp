#include "transformations/neutrino/averaging.hpp"

#include "core/shapes/arrays/require.hpp"
#include "core/shapes/arrays/stacked_map.hpp"
#include "transformations/neutrino/constants.hpp"
#include "transformations/neutrino/vacuum.hpp"

namespace gna::neutrino {
namespace {

/// 1 - sin(x) / x
Expr lost_in_box(Expr x) {
    const Expr z = square(x);
    const Expr series = z * (1.0 / 6 + z * (-1.0 / 120 + z * (1.0 / 5040 - z / 362880)));
    return where(z < 0.01, series, 1 - sin(x) / x);
}

/// The mean of exp(-i phase) is (1 - lost) exp(-2 i half).
struct Wave {
    /// `slope` is that of the half phase in the logarithm of 1/E. In vacuum the two are the same.
    Wave(const Symbols& x, Expr half_phase, Expr slope, Expr dm2)
        : half(half_phase), lost(dm2.formula->number(0)) {
        if (x.has("spread")) lose(lost_in_box(slope * x["spread"]));
        if (x.has("filter")) lose(-expm1(-2 * square(half_phase * x["filter"])));
        if (x.has("decoherence")) spread_packet(x["decoherence"], x["energy"], slope, dm2);
    }

    /// Daya Bay, Eur. Phys. J. C 77, 606, with L / L_coh = sqrt(2) sigma slope and
    /// L / L_d = 4 sigma^2 slope. A packet that is longer than a wave shows none.
    void spread_packet(Expr sigma, Expr energy, Expr slope, Expr dm2) {
        const Expr dispersion = 4 * square(sigma) * slope;
        const Expr widening = 1 + square(dispersion);
        const Expr separation = 2 * square(sigma * slope) / widening;
        const Expr length = 1e-12 * dm2 / (square(energy) * where(sigma > 0, sigma, 1));
        const Expr localisation = where(sigma > 0, square(length) / 32, 0);
        lose(-expm1(-(separation + localisation + log(widening) / 4)));
        half = half + (atan2(dispersion, 1) / 2 - dispersion * separation) / 2;
    }

    void lose(Expr share) {
        lost = lost.formula->as_number(lost.id) == 0.0 ? share : lost + (1 - lost) * share;
    }

    /// The means of sin^2(phase / 2) and of sin(phase).
    Expr squared_sine() const { return (1 - lost) * square(sin(half)) + 0.5 * lost; }
    Expr sine() const { return (1 - lost) * sin(2 * half); }

    Expr half, lost;
};

/// An eigenstate's part in an amplitude, its 2 E H in eV^2, and the slope of H in 1 / 2E.
struct Eigenstate {
    Complex amplitude;
    Expr mass, slope;
};

std::vector<Eigenstate> states_in_vacuum(const Symbols& x, bool same) {
    const Matrix u = mixing_of(x);
    const Vector from = row_at(u, x["initial"]);
    const Vector to = row_at(u, x["final"]);
    std::vector<Eigenstate> states;
    for (const Expr mass : masses_of(x)) {
        const std::size_t k = states.size();
        states.push_back({same ? real(norm(to[k])) : times(to[k], conj(from[k])), mass, mass});
    }
    return states;
}

/// The slopes follow from the Hellmann-Feynman theorem.
std::vector<Eigenstate> states_in_matter(const Symbols& x, bool same) {
    if (x.has("nsi_00")) throw WiringError("it has no closed form with non-standard interactions.");
    const Eigensystem e = eigensystem_of(x, x["density"], x["electron_fraction"]);
    const Expr matter =
        matter_term(x["energy"], x["lepton_number"], x["density"] * x["electron_fraction"]);
    const Matrix bras = flavours_in_basis(x);
    const Vector ket = conjugate(row_at(bras, x["initial"]));
    const Exprs eigenvalues = {e.distance, e.d, -e.d};
    std::vector<Eigenstate> states;
    for (const Matrix& p : e.projectors()) {
        const Expr mass = eigenvalues[states.size()] * (1 / per_ev2);
        const Complex amplitude = dot(row_at(bras, x["final"]), times(p, ket));
        states.push_back({same ? real(amplitude.re) : amplitude, mass, mass - matter * p[0][0].re});
    }
    return states;
}

Exprs damped_components(const Symbols& x) {
    const Expr reach = phase_factor * x["baseline"] / x["energy"];
    const auto wave = [&](Expr dm2) { return Wave(x, dm2 * reach, dm2 * reach, dm2); };
    const Wave w21 = wave(x["dm2_21"]);
    const Wave w31 = wave(x["dm2_31"]);
    const Wave w32 = wave(x["dm2_31"] - x["dm2_21"]);
    return {reach.formula->number(1), w21.squared_sine(), w31.squared_sine(), w32.squared_sine(),
            (w21.sine() + w32.sine() - w31.sine()) / 4};
}

Output damped(const Names& ports, const Outputs& inputs) {
    if (!contains(ports, "initial")) {
        return stacked_map("Components", inputs, {component_axis()}, [&](const Exprs& x) {
            return damped_components({ports, x});
        });
    }
    return map("Probability", inputs, [&](const Exprs& x) {
        return Exprs{damped_probability({ports, x})};
    });
}

Example damped_example(const Names& ports, const Names& varied) {
    return example_of(ports, varied, {{"ports", ports}});
}

const Registration damped_registration(
    "AveragedOscillation",
    "A probability in vacuum or uniform matter, or without flavours its components in vacuum, "
    "averaged over a spread of energies",
    {"ports"},
    [](const Attributes& attributes) {
        const Names ports = attributes.names("ports");
        return composite("AveragedOscillation", ports, {"result"}, [=](const Outputs& in) {
            return Outputs{damped(ports, checked_inputs(ports, in, flavour_count(ports)))};
        });
    },
    {damped_example({"energy", "baseline", "dm2_21", "dm2_31", "spread"}, {"dm2_31"}),
     damped_example(standard_ports({"baseline", "decoherence", "initial", "final"}),
                    {"decoherence"}),
     damped_example(standard_ports({"baseline", "spread", "density", "electron_fraction", "initial",
                                    "final"}),
                    {"dm2_31", "spread"})});

const Registration checked_registration(
    "Checked", "x, if the condition holds everywhere, and else an error with the complaint",
    {"complaint"},
    [](const Attributes& attributes) {
        return composite("Checked", {"x", "condition"}, {"result"},
                         [complaint = attributes.get<std::string>("complaint")](const Outputs& in) {
                             const auto holds = [](Expr condition) { return condition > 0; };
                             const Output valid = map("IsValid", holds, in[1]);
                             return Outputs{require(in[0], valid, complaint)};
                         });
    },
    {{{{{{"i", 3}}}, {.axes = {}, .differentiable = false}},
      {{"complaint", std::string("it fails")}}}});

}  // namespace

Expr damped_probability(const Symbols& x) {
    const Expr survives = equal(x["initial"], x["final"]);
    const bool same = survives.formula->as_number(survives.id) == 1.0;
    const auto states = x.has("density") ? states_in_matter(x, same) : states_in_vacuum(x, same);
    const Expr reach = phase_factor * x["baseline"] / x["energy"];
    Expr total = survives;
    for (std::size_t i = 1; i < states.size(); ++i) {
        for (std::size_t j = 0; j < i; ++j) {
            const Expr dm2 = states[i].mass - states[j].mass;
            const Wave wave(x, dm2 * reach, (states[i].slope - states[j].slope) * reach, dm2);
            const Complex quartet = times(states[i].amplitude, conj(states[j].amplitude));
            total = total + -4 * quartet.re * wave.squared_sine();
            if (!same) total = total + 2 * quartet.im * wave.sine();
        }
    }
    return total;
}

}  // namespace gna::neutrino

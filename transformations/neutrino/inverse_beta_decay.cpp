// First order in 1/M: Vogel and Beacom, Phys. Rev. D 60, 053003, equations 11 to 15. In MeV.

#include "core/shapes/arrays/checked.hpp"
#include "core/shapes/arrays/map.hpp"
#include "transformations/neutrino/constants.hpp"

namespace gna {
namespace {

// The expansion is in E / M. Just above this, the cross section turns negative at some angles.
constexpr double highest_energy = 60;

struct Reaction {
    Expr me, mp, mn, lifetime, phase_space, f, g, f2;

    /// From the inputs that follow the energy and the cosine.
    static Reaction of(const Exprs& x) { return {x[2], x[3], x[4], x[5], x[6], x[7], x[8], x[9]}; }

    Expr delta() const { return mn - mp; }
    Expr mass() const { return (mn + mp) / 2; }
    Expr momentum(Expr energy) const {
        return where(energy > me, sqrt(square(energy) - square(me)), 0);
    }
    Expr speed(Expr energy) const { return where(energy > me, momentum(energy) / energy, 0); }

    /// The positron's total energy.
    Expr positron(Expr neutrino, Expr c) const {
        const Expr e0 = neutrino - delta();
        return e0 * (1 - neutrino * (1 - speed(e0) * c) / mass()) -
               (square(delta()) - square(me)) / (2 * mass());
    }

    /// In cm^2 per unit cosine.
    Expr cross_section(Expr neutrino, Expr c) const {
        const Expr e0 = neutrino - delta();
        const Expr v0 = speed(e0);
        const Expr e1 = positron(neutrino, c);
        const Expr isotropic = square(f) + 3 * square(g);
        const Expr forward = square(f) - square(g);
        const Expr a = neutrino * (1 - c / v0) - delta();
        const Expr gamma =
            2 * g * (f + f2) * ((2 * e0 + delta()) * (1 - v0 * c) - square(me) / e0) +
            (square(f) + square(g)) * (delta() * (1 + v0 * c) + square(me) / e0) +
            (isotropic + forward * v0 * c) * a;
        const Expr sigma0 = 2 * std::numbers::pi * std::numbers::pi * hbar * hbar_c * hbar_c /
                            (phase_space * isotropic * pow(me, 4) * me * lifetime);  // cm^2 / MeV^2
        const Expr sigma = sigma0 / 2 *
                           ((isotropic + forward * speed(e1) * c) * e1 * momentum(e1) -
                            gamma * e0 * momentum(e0) / mass());
        const Expr threshold = (square(mn) / (mp - me) - mp + me) / 2;
        return where(either(either(e0 <= me, e1 <= me), neutrino < threshold), 0, sigma);
    }
};

Exprs from_deposit(const Exprs& x) {
    const Reaction r = Reaction::of(x);
    const Expr c = x[1];
    const Expr ee = x[0] - r.me;
    const Expr v = r.speed(ee);
    const Expr recoil = r.mp - ee * (1 - v * c);
    const Expr neutrino = (ee * r.mp + r.delta() * r.mass() - square(r.me) / 2) / recoil;
    const Expr jacobian = where(ee > r.me, (r.mp + neutrino * (1 - c / v)) / recoil, 0);
    return {neutrino, jacobian, r.cross_section(neutrino, c)};
}

Exprs from_neutrino(const Exprs& x) {
    const Reaction r = Reaction::of(x);
    // Below the threshold nothing happens, but the energy must stay fit for a detector's response.
    return {maximum(r.positron(x[0], x[1]), r.me) + r.me, r.cross_section(x[0], x[1])};
}

const Names ports = {"energy",
                     "cosine",
                     "electron_mass",
                     "proton_mass",
                     "neutron_mass",
                     "neutron_lifetime",
                     "phase_space",
                     "f",
                     "g",
                     "f2"};

const Example decay_example = {.inputs = {{.axes = {{"i", 4}}, .values = {0.7, 1.5, 4, 9}},
                                          {{{"j", 3}}, -1, 1},
                                          {{}, 0.51, 0.512},
                                          {{}, 938.2, 938.3},
                                          {{}, 939.5, 939.6},
                                          {{}, 870, 890},
                                          {{}, 1.7, 1.72},
                                          {{}, 0.9, 1.1},
                                          {{}, 1.2, 1.3},
                                          {{}, 3.6, 3.8}},
                               .fits_float32 = false};

/// The constants enter as they do above, so the derivatives in them need no second test.
Example with_fixed_constants(Example changed) {
    for (std::size_t k = 2; k < changed.inputs.size(); ++k)
        changed.inputs[k].differentiable = false;
    return changed;
}

Outputs checked_decay_inputs(Outputs in) {
    in[0] = checked(
        in[0], [](Expr e) { return both(e >= 0, e <= highest_energy); },
        text("the cross section is of first order in 1/M, so the energy must be from 0 to ",
             highest_energy, " MeV"));
    in[1] = checked(
        in[1], [](Expr c) { return abs(c) <= 1; }, "the cosine must be from -1 to 1");
    for (std::size_t k = 2; k < in.size(); ++k) {
        const bool coupling = ports[k] == "f" || ports[k] == "g" || ports[k] == "f2";
        if (!coupling) in[k] = checked_positive(in[k], ports[k]);
    }
    return in;
}

Registration register_decay(const std::string& kind, std::string summary, const Names& outputs,
                            const Map::Definition& formula, const Example& given) {
    const auto make = [=](const Attributes& /*none*/) {
        return composite_on_columns(kind, ports, outputs, [=](const Outputs& in) {
            return apply_absorbing_numbers(std::make_shared<Map>("Decay", ports, outputs, formula),
                                           checked_decay_inputs(in));
        });
    };
    return {kind, std::move(summary), {}, make, {given}};
}

const Registration registrations[] = {
    register_decay("InverseBetaDecay",
                   "For a deposited energy and a positron angle: the antineutrino's energy, its "
                   "derivative with respect to the positron's, and the cross section in cm^2 per "
                   "unit cosine",
                   {"neutrino_energy", "jacobian", "cross_section"}, from_deposit, decay_example),
    register_decay(
        "InverseBetaDecayOfNeutrino",
        "For an antineutrino's energy and a positron angle: the deposited energy, and the "
        "cross section in cm^2 per unit cosine",
        {"deposited_energy", "cross_section"}, from_neutrino, with_fixed_constants(decay_example)),
};

}  // namespace
}  // namespace gna

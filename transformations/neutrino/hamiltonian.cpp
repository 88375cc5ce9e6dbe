#include "transformations/neutrino/hamiltonian.hpp"

#include "core/shapes/arrays/stacked_map.hpp"
#include "transformations/neutrino/constants.hpp"

namespace gna::neutrino {
namespace {

/// Per electron. Antineutrinos have the conjugate.
Complex nsi_entry(const Symbols& x, int i, int j) {
    if (i > j) return conj(nsi_entry(x, j, i));
    const std::string port = text("nsi_", i, j);
    return i == j ? real(x[port]) : Complex{x[port], x["lepton_number"] * x[port + "_imag"]};
}

Output hamiltonian_in_ev(const Names& ports, const Outputs& inputs, Expr Complex::*part) {
    const Axis rows = flavours("flavour", flavour_count(ports));
    return stacked_map("Element", inputs, {rows, rows.primed()}, [&](const Exprs& symbols) {
        const Symbols x(ports, symbols);
        const Expr per_2e = 0.5e-6 / x["energy"];
        Exprs elements;
        for (const Vector& row : hamiltonian(x, x["density"], x["electron_fraction"])) {
            for (const Complex entry : row) elements.push_back(per_2e * (entry.*part));
        }
        return elements;
    });
}

Example hamiltonian_example(Names others, const Names& varied) {
    others.insert(others.end(), {"density", "electron_fraction"});
    const Names ports = standard_ports(others);
    return example_of(ports, varied, {{"ports", ports}});
}

const Registration hamiltonian_registration(
    "OscillationHamiltonian", "The parts of the Hamiltonian between flavours in matter, in eV",
    {"ports"},
    [](const Attributes& attributes) {
        const Names ports = attributes.names("ports");
        return composite("OscillationHamiltonian", ports, {"real", "imaginary"},
                         [=](const Outputs& in) {
                             const Outputs inputs = checked_inputs(ports, in);
                             return Outputs{hamiltonian_in_ev(ports, inputs, &Complex::re),
                                            hamiltonian_in_ev(ports, inputs, &Complex::im)};
                         });
    },
    {hamiltonian_example({"decay"}, {"decay", "density"}),
     hamiltonian_example(sterile_ports(), {"sin2_theta24", "dm2_41"})});

}  // namespace

Names standard_ports(const Names& others) {
    Names ports = {"energy",   "sin2_theta12", "sin2_theta13", "sin2_theta23",
                   "delta_cp", "dm2_21",       "dm2_31",       "lepton_number"};
    ports.insert(ports.end(), others.begin(), others.end());
    return ports;
}

Names sterile_ports() {
    return {"sin2_theta14", "sin2_theta24", "sin2_theta34", "delta_14", "delta_24", "dm2_41"};
}

int flavour_count(const Names& ports) { return contains(ports, "dm2_41") ? 4 : 3; }

Matrix mixing_of(const Symbols& x) {
    const Expr sign = x["lepton_number"];
    const int count = x.has("dm2_41") ? 4 : 3;
    Mixing u(x["sin2_theta12"], x["sin2_theta13"], x["sin2_theta23"], sign * x["delta_cp"], count);
    if (count == 4) {
        u.rotate(0, 3, x["sin2_theta14"], sign * x["delta_14"]);
        u.rotate(1, 3, x["sin2_theta24"], sign * x["delta_24"]);
        u.rotate(2, 3, x["sin2_theta34"], sign.formula->number(0));
    }
    return matrix_of(count, u);
}

Exprs masses_of(const Symbols& x) {
    Exprs masses = {x["dm2_21"].formula->number(0), x["dm2_21"], x["dm2_31"]};
    if (x.has("dm2_41")) masses.push_back(x["dm2_41"]);
    return masses;
}

Expr matter_term(Expr energy, Expr sign, Expr electrons) {
    return matter_factor * electrons * sign * energy;
}

Matrix hamiltonian(const Symbols& x, Expr density, Expr electron_fraction) {
    const Matrix u = mixing_of(x);
    Vector masses;
    for (const Expr mass : masses_of(x)) masses.push_back(real(mass));
    if (x.has("decay")) masses[2].im = -x["decay"];
    const auto potential = [&](Expr fraction) {
        return real(matter_term(x["energy"], x["lepton_number"], density * fraction));
    };
    return matrix_of(static_cast<int>(u.size()), [&](int i, int j) {
        Vector weighted;
        for (std::size_t k = 0; k < u.size(); ++k) weighted.push_back(times(u[i][k], masses[k]));
        Complex entry = dot(weighted, conjugate(u[j]));
        if (i == 0 && j == 0) entry = entry + potential(electron_fraction);
        // The active flavours' neutral current, -G_F n_n / sqrt(2), is taken off all four.
        if (i == 3 && j == 3) entry = entry + potential((1 - electron_fraction) / 2);
        if (x.has("nsi_00") && i < 3 && j < 3)
            entry = plus_product(entry, potential(electron_fraction), nsi_entry(x, i, j));
        return entry;
    });
}

Hermitian real_hamiltonian(Expr sin2_12, Expr sin2_13, Expr dm2_21, Expr dm2_31, Expr matter) {
    const Angle t12(sin2_12);
    const Angle t13(sin2_13);
    const Expr m21 = per_ev2 * dm2_21;
    const Expr m31 = per_ev2 * dm2_31;
    const Expr solar = m21 * sin2_12;
    const Expr coupling = m21 * t12.s * t12.c;
    const Expr gap = m31 - solar;
    const Expr h22 = m21 - solar;
    const Expr h33 = m31 - sin2_13 * gap;
    return {per_ev2 * matter + (solar + sin2_13 * gap - (h22 + h33) / 2), (h22 - h33) / 2,
            real(t13.c * coupling), real(t13.s * t13.c * gap), real(-t13.s * coupling)};
}

Eigensystem eigensystem_of(const Symbols& x, Expr density, Expr electron_fraction) {
    if (x.has("dm2_41") || x.has("decay"))
        throw WiringError("it has a closed form only for three neutrinos that do not decay.");
    if (!x.has("nsi_00")) {
        const bool vacuum = density.formula->as_number(density.id) == 0.0;
        const Expr matter =
            matter_term(x["energy"], x["lepton_number"], density * electron_fraction);
        return Eigensystem(real_hamiltonian(x["sin2_theta12"], x["sin2_theta13"], x["dm2_21"],
                                            x["dm2_31"], vacuum ? density : matter));
    }
    const Matrix h = hamiltonian(x, density, electron_fraction);
    const Expr scale = density.formula->number(per_ev2);
    return Eigensystem({scale * (h[0][0].re - (h[1][1].re + h[2][2].re) / 2),
                        scale * (h[1][1].re - h[2][2].re) / 2, scale * h[0][1], scale * h[0][2],
                        scale * h[1][2]});
}

Matrix flavours_in_basis(const Symbols& x) {
    const Expr delta = x["delta_cp"];
    const auto number = [&](double value) { return real(delta.formula->number(value)); };
    if (x.has("nsi_00")) return matrix_of(3, [&](int i, int j) { return number(i == j ? 1 : 0); });
    const auto [s, c] = Angle(x["sin2_theta23"]);
    const Complex phase = {cos(delta), x["lepton_number"] * sin(delta)};
    return {{number(1), number(0), number(0)},
            {number(0), real(c), s * phase},
            {number(0), real(-s), c * phase}};
}

}  // namespace gna::neutrino

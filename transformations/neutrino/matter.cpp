// Three flavours in uniform matter. The amplitudes are those of the real Hamiltonian, and so a
// symmetric matrix; R23 and the CP phase come last.

#include "transformations/neutrino/matter.hpp"

#include "transformations/neutrino/constants.hpp"
#include "transformations/neutrino/hamiltonian.hpp"

namespace gna::neutrino {
namespace {

/// The elements 11, 22, 33, 12, 13 and 23 of exp(-i H L), but for a common phase and the sign of
/// the imaginary parts.
std::array<Complex, 6> uniform_evolution(const Beam& beam, Expr electrons) {
    const Eigensystem e(real_hamiltonian(beam.sin2_12, beam.sin2_13, beam.dm2_21, beam.dm2_31,
                                         matter_term(beam.energy, beam.sign, electrons)));
    const Matrix s = e.exponential(2 * phase_factor / per_ev2 * beam.baseline / beam.energy);
    return {s[0][0], s[1][1], s[2][2], s[0][1], s[0][2], s[1][2]};
}

/// |x + i y|^2 and |x - i y|^2, for y = factor z.
std::pair<Expr, Expr> both_ways(Complex x, Expr factor, Complex z) {
    const Expr opposite = -factor;
    return {norm({x.re + opposite * z.im, x.im + factor * z.re}),
            norm({x.re + factor * z.im, x.im + opposite * z.re})};
}

}  // namespace

Matter::Matter(const Beam& beam, Expr electrons)
    : amplitudes_(uniform_evolution(beam, electrons)),
      sin2_23_(beam.sin2_23),
      phase_{cos(beam.delta), beam.sign * sin(beam.delta)} {}

// The flavours are the rows of R23 diag(1, 1, exp(i delta)).
Channels Matter::all() const {
    const auto [s11, s22, s33, s12, s13, s23] = amplitudes_;
    const auto [s, c] = Angle(sin2_23_);
    const auto [cos_delta, sin_delta] = phase_;
    const Expr cos2_23 = 1 - sin2_23_;
    const Expr cross = 2 * s * c * cos_delta;
    std::array<std::array<Expr, 3>, 3> p;
    p[0][0] = norm(s11);
    p[1][1] = norm(cos2_23 * s22 + sin2_23_ * s33 + cross * s23);
    p[2][2] = norm(sin2_23_ * s22 + cos2_23 * s33 + -cross * s23);
    std::tie(p[1][0], p[0][1]) = both_ways(c * s12 + s * cos_delta * s13, s * sin_delta, s13);
    std::tie(p[2][0], p[0][2]) = both_ways(-s * s12 + c * cos_delta * s13, c * sin_delta, s13);
    const Complex split = {s33.re - s22.re, s33.im - s22.im};
    std::tie(p[2][1], p[1][2]) =
        both_ways(s * c * split + (cos2_23 - sin2_23_) * cos_delta * s23, sin_delta, s23);
    return [p](int a, int b) { return p[a][b]; };
}

Expr Matter::between(Expr initial, Expr final) const {
    const Formula& formula = *initial.formula;
    if (formula.as_number(initial.id) && formula.as_number(final.id))
        return pick(initial, final, 3, all());

    // Choosing the two rows costs less than choosing among nine results.
    const Angle t23(sin2_23_);
    const auto row = [&](Expr flavour) {
        const Expr mu = equal(flavour, 1);
        const Expr tau = equal(flavour, 2);
        return std::array{equal(flavour, 0), mu * t23.c + tau * -t23.s, mu * t23.s + tau * t23.c};
    };
    const auto [a1, a2, a3] = row(initial);
    const auto [b1, b2, b3] = row(final);
    const auto [s11, s22, s33, s12, s13, s23] = amplitudes_;
    const Complex even = a1 * b1 * s11 + a2 * b2 * s22 + a3 * b3 * s33 + (a1 * b2 + a2 * b1) * s12 +
                         phase_.re * (a3 * b1 + a1 * b3) * s13 +
                         phase_.re * (a3 * b2 + a2 * b3) * s23;
    const Complex odd = (a3 * b1 - a1 * b3) * s13 + (a3 * b2 - a2 * b3) * s23;
    return both_ways(even, phase_.im, odd).first;
}

}  // namespace gna::neutrino

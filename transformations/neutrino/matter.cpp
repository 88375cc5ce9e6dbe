// The amplitudes are S = exp(-i H t), with t = L / 2E. Matter commutes with R23 and with the CP
// phase, so those come last, and H = R13 R12 diag(0, dm2_21, dm2_31) R12^T R13^T + diag(A, 0, 0) is
// real.
//
// Two eigenvalues of H may meet, and then neither they nor their eigenvectors are smooth. The
// third, lambda, always is. With P the projector on it, and mu +- d the other two,
//
//     K = H - mu - (lambda - mu) P    has the eigenvalues 0 and +-d, so d^2 = tr K^2 / 2,
//     S exp(i mu t) = exp(-i (lambda - mu) t) P + cos(d t) (1 - P) - i K sin(d t) / d.
//
// Nothing here cancels or divides by a small difference, and it is smooth in d^2.

#include "transformations/neutrino/matter.hpp"

#include "transformations/neutrino/constants.hpp"

namespace gna::neutrino {
namespace {

// H is in units of 1e-3 eV^2, where its cube fits float32. A square under `negligible` stands for
// a splitting under 1e-15 eV^2.
constexpr double scale = 1e3;
constexpr double negligible = 1e-24;

/// The elements 11, 22, 33, 12, 13 and 23 of a symmetric matrix.
template <class T>
using Symmetric = std::array<T, 6>;

/// Less the multiple of the unit matrix that makes h33 = -h22. Only h11 depends on the energy.
Symmetric<Expr> hamiltonian(Expr sin2_12, Expr sin2_13, Expr m21, Expr m31, Expr potential) {
    const Angle t12(sin2_12);
    const Angle t13(sin2_13);
    const Expr solar = m21 * sin2_12;
    const Expr coupling = m21 * t12.s * t12.c;
    const Expr gap = m31 - solar;
    const Expr h22 = m21 - solar;
    const Expr h33 = m31 - sin2_13 * gap;
    return {potential + (solar + sin2_13 * gap - (h22 + h33) / 2),
            (h22 - h33) / 2,
            (h33 - h22) / 2,
            t13.c * coupling,
            t13.s * t13.c * gap,
            -t13.s * coupling};
}

/// 3/2 of the largest root of g^3 - 3 g = 2 r, for r from 0 to 1. The root is 2 cos(acos(r) / 3),
/// but acos is slow and has no derivative at 1.
Expr largest_root(Expr r) {
    // A Chebyshev interpolation, within 4e-9. One step of Newton's method squares that.
    constexpr std::array series = {-0.0006057084405, 0.003529713895, -0.009859382586,
                                   0.01876666135,    -0.03021455042, 0.04920859361,
                                   -0.09620888291,   0.3333327423,   1.732050811};
    Expr g = r.formula->number(series[0]);
    for (std::size_t k = 1; k < series.size(); ++k) g = g * r + series[k];
    return (square(g) * g + r) / (square(g) - 1);
}

struct Isolated {
    Expr lambda;
    Expr distance;  ///< lambda - mu
};

/// The eigenvalue furthest from the other two. Less their mean, they solve x^3 - 3 p^2 x = 2 q.
Isolated isolated_eigenvalue(const Symmetric<Expr>& h) {
    const auto [h11, h22, h33, h12, h13, h23] = h;
    const Expr block = square(h22) + square(h23);
    const Expr border = square(h12) + square(h13);
    const Expr mean = h11 * (1.0 / 3);
    const Expr p2 = square(mean) + maximum((block + border) / 3, negligible);
    const Expr q = mean * (square(mean) + (border / 2 - block)) +
                   (h22 * (square(h12) - square(h13)) / 2 + h12 * h13 * h23);
    const Expr p = sqrt(p2) * where(q < 0, -1, 1);
    const Expr distance = p * largest_root(q / (p2 * p));
    return {mean + (2.0 / 3) * distance, distance};
}

/// exp(-i H t), but for a common phase and the sign of the imaginary parts.
Symmetric<Complex> evolution(const Symmetric<Expr>& h, Expr t) {
    const auto [h11, h22, h33, h12, h13, h23] = h;
    const auto [lambda, distance] = isolated_eigenvalue(h);

    // P is the adjugate of lambda - H over its trace: the eigenvector-eigenvalue identity.
    const Expr u1 = lambda - h11;
    const Expr u2 = lambda - h22;
    const Expr u3 = lambda - h33;
    const Symmetric<Expr> adjugate = {u2 * u3 + -square(h23), u1 * u3 + -square(h13),
                                      u1 * u2 + -square(h12), h12 * u3 + h13 * h23,
                                      h13 * u2 + h12 * h23,   h23 * u1 + h12 * h13};
    const Expr share = 1 / (adjugate[0] + adjugate[1] + adjugate[2]);

    const Expr removed = -(distance * share);
    Symmetric<Expr> k = {distance - u1, distance - u2, distance - u3, h12, h13, h23};
    for (int n = 0; n < 6; ++n) k[n] = removed * adjugate[n] + k[n];
    const Expr pair = k[0] + k[1];
    k[2] = -pair;
    const Expr d =
        sqrt(k[0] * pair + negligible + square(k[1]) + square(k[3]) + square(k[4]) + square(k[5]));

    const Expr cosine = cos(d * t);
    const Expr sine = sin(d * t) / d;
    const Complex weight = {(cos(distance * t) - cosine) * share, sin(distance * t) * share};
    Symmetric<Complex> s;
    for (int n = 0; n < 6; ++n) {
        const Expr re = weight.re * adjugate[n];
        s[n] = {n < 3 ? re + cosine : re, weight.im * adjugate[n] + sine * k[n]};
    }
    return s;
}

/// |x + i y|^2 and |x - i y|^2, for y = factor z.
std::pair<Expr, Expr> both_ways(Complex x, Expr factor, Complex z) {
    const Expr opposite = -factor;
    return {norm({x.re + opposite * z.im, x.im + factor * z.re}),
            norm({x.re + factor * z.im, x.im + opposite * z.re})};
}

}  // namespace

Matter::Matter(const Beam& beam, Expr electrons)
    : amplitudes_(evolution(
          hamiltonian(beam.sin2_12, beam.sin2_13, scale * beam.dm2_21, scale * beam.dm2_31,
                      scale * matter_factor * electrons * beam.sign * beam.energy),
          2 * phase_factor / scale * beam.baseline / beam.energy)),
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

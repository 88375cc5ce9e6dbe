#include "transformations/neutrino/eigensystem.hpp"

namespace gna::neutrino {
namespace {

// A square under this stands for a splitting under 1e-15 eV^2.
constexpr double negligible = 1e-24;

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
Isolated isolated_eigenvalue(const Hermitian& h) {
    const auto [h11, h22, h12, h13, h23] = h;
    const Expr block = square(h22) + norm(h23);
    const Expr border = norm(h12) + norm(h13);
    const Expr mean = h11 * (1.0 / 3);
    const Expr p2 = square(mean) + maximum((block + border) / 3, negligible);
    const Expr q = mean * (square(mean) + (border / 2 - block)) +
                   (h22 * (norm(h12) - norm(h13)) / 2 + times(times(h12, conj(h13)), h23).re);
    const Expr p = sqrt(p2) * where(q < 0, -1, 1);
    const Expr distance = p * largest_root(q / (p2 * p));
    return {mean + (2.0 / 3) * distance, distance};
}

Matrix hermitian(Expr m11, Expr m22, Expr m33, Complex m12, Complex m13, Complex m23) {
    return {{real(m11), m12, m13}, {conj(m12), real(m22), m23}, {conj(m13), conj(m23), real(m33)}};
}

}  // namespace

Eigensystem::Eigensystem(const Hermitian& h) {
    const auto [h11, h22, h12, h13, h23] = h;
    const Isolated isolated = isolated_eigenvalue(h);
    distance = isolated.distance;

    // P is the adjugate of lambda - H over its trace: the eigenvector-eigenvalue identity.
    const Expr u1 = isolated.lambda - h11;
    const Expr u2 = isolated.lambda - h22;
    const Expr u3 = isolated.lambda + h22;
    adjugate = hermitian(u2 * u3 + -norm(h23), u1 * u3 + -norm(h13), u1 * u2 + -norm(h12),
                         times(h12, real(u3)) + times(h13, conj(h23)),
                         times(h13, real(u2)) + times(h12, h23),
                         times(h23, real(u1)) + times(conj(h12), h13));
    share = 1 / (adjugate[0][0].re + adjugate[1][1].re + adjugate[2][2].re);

    const Complex removed = real(-(distance * share));
    const auto reduced = [&](int i, int j, Complex x) {
        return plus_product(x, removed, adjugate[i][j]);
    };
    const Expr k11 = reduced(0, 0, real(distance - u1)).re;
    const Expr k22 = reduced(1, 1, real(distance - u2)).re;
    const Expr pair = k11 + k22;
    k = hermitian(k11, k22, -pair, reduced(0, 1, h12), reduced(0, 2, h13), reduced(1, 2, h23));
    d = sqrt(k11 * pair + negligible + square(k22) + norm(k[0][1]) + norm(k[0][2]) + norm(k[1][2]));
}

Matrix Eigensystem::exponential(Expr s) const {
    const Expr zero = s.formula->number(0);
    const Expr cosine = cos(d * s);
    const Complex sine = {zero, sin(d * s) / d};
    const Complex weight = {(cos(distance * s) - cosine) * share, sin(distance * s) * share};
    return matrix_of(3, [&](int i, int j) {
        const Complex first = plus_product(real(i == j ? cosine : zero), weight, adjugate[i][j]);
        return plus_product(first, sine, k[i][j]);
    });
}

std::array<Matrix, 3> Eigensystem::projectors() const {
    const Matrix p = matrix_of(3, [&](int i, int j) { return times(real(share), adjugate[i][j]); });
    const auto of_pair = [&](Expr factor) {
        return matrix_of(3, [&](int i, int j) {
            const Complex half = real(d.formula->number(i == j ? 0.5 : 0));
            const Complex rest = plus_product(half, real(d.formula->number(-0.5)), p[i][j]);
            return plus_product(rest, real(factor), k[i][j]);
        });
    };
    return {p, of_pair(0.5 / d), of_pair(-(0.5 / d))};
}

}  // namespace gna::neutrino

#pragma once

#include "core/shapes/arrays/complex.hpp"

/// Small complex matrices as formulas. A part that is the number 0 costs nothing, so that one
/// formula serves real and complex matrices alike.
namespace gna::neutrino {

using Vector = std::vector<Complex>;
using Matrix = std::vector<Vector>;  ///< by rows

inline Complex real(Expr x) { return {x, x.formula->number(0)}; }

/// sum + a b, as multiply-adds.
inline Complex plus_product(Complex sum, Complex a, Complex b) {
    const auto added = [](Expr total, Expr x, Expr y) {
        const bool none = x.formula->as_number(x.id) == 0.0 || y.formula->as_number(y.id) == 0.0;
        return none ? total : total + x * y;
    };
    return {added(added(sum.re, a.re, b.re), -a.im, b.im),
            added(added(sum.im, a.re, b.im), a.im, b.re)};
}

inline Complex times(Complex a, Complex b) {
    return plus_product(real(a.re.formula->number(0)), a, b);
}

/// Neither vector is conjugated.
inline Complex dot(const Vector& a, const Vector& b) {
    Complex total = times(a[0], b[0]);
    for (std::size_t k = 1; k < a.size(); ++k) total = plus_product(total, a[k], b[k]);
    return total;
}

inline Vector times(const Matrix& m, const Vector& x) {
    Vector result;
    for (const Vector& row : m) result.push_back(dot(row, x));
    return result;
}

inline Vector conjugate(Vector x) {
    for (Complex& entry : x) entry = conj(entry);
    return x;
}

inline Matrix matrix_of(int size, const std::function<Complex(int row, int column)>& entry) {
    Matrix m(size);
    for (int i = 0; i < size; ++i) {
        for (int j = 0; j < size; ++j) m[i].push_back(entry(i, j));
    }
    return m;
}

/// The row at a position that may differ from element to element.
inline Vector row_at(const Matrix& m, Expr position) {
    Vector row = m[0];
    for (std::size_t i = 1; i < m.size(); ++i) {
        const Expr chosen = equal(position, static_cast<double>(i));
        const auto either = [&](Expr yes, Expr no) {
            return yes.id == no.id ? no : where(chosen, yes, no);
        };
        for (std::size_t j = 0; j < row.size(); ++j)
            row[j] = {either(m[i][j].re, row[j].re), either(m[i][j].im, row[j].im)};
    }
    return row;
}

}  // namespace gna::neutrino

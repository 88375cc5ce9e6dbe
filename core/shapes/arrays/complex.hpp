#pragma once

#include "core/shapes/arrays/map.hpp"

/// Formulas of complex arrays, as real formulas of their parts (see complex_rule.hpp).
namespace gna {

/// With the parts alternating in memory.
inline Type interleaved(const Type& type) { return type.with_inner({complex_axis}); }

struct Complex {
    Expr re, im;
};

inline Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
inline Complex operator*(Expr a, Complex b) { return {a * b.re, a * b.im}; }
inline Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
inline Complex conj(Complex a) { return {a.re, -a.im}; }
inline Complex unit(Expr phase) { return {cos(phase), sin(phase)}; }
inline Expr norm(Complex a) { return square(a.re) + square(a.im); }

/// The real and the imaginary part. That of a real array is the number 0.
Outputs parts_of(const Output& z);

/// A map of real inputs with a complex result.
Output complex_map(std::string kind, Outputs inputs,
                   const std::function<Complex(const Exprs&)>& definition);

}  // namespace gna

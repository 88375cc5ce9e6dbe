// Maps of complex arrays. A real input counts as complex.

#include "core/shapes/arrays/complex.hpp"

namespace gna {
namespace {

using Numbers = std::vector<Complex>;

template <class Function>
Registration register_complex(const std::string& kind, std::string summary, const Names& ports,
                              Function function) {
    const auto expand = [kind, function](const Outputs& inputs) {
        Outputs parts;
        for (const Output& input : inputs)
            std::ranges::copy(parts_of(input), std::back_inserter(parts));
        const auto value = [&](const Exprs& x) {
            Numbers numbers;
            for (std::size_t k = 0; k < parts.size(); k += 2) numbers.push_back({x[k], x[k + 1]});
            return function(numbers);
        };
        if constexpr (std::is_same_v<decltype(function({})), Complex>) {
            return Outputs{complex_map(kind, parts, value)};
        } else {
            return Outputs{map(kind, parts, [&](const Exprs& x) { return Exprs{value(x)}; })};
        }
    };
    return {kind,
            std::move(summary),
            {},
            [=](const Attributes&) {
                return composite(kind, ports, {"result"}, ComplexRule::own(), expand);
            },
            {{}}};
}

/// With a larger part of 1, so that squares neither overflow nor vanish.
struct Scaled {
    explicit Scaled(Complex z)
        : size(maximum(abs(z.re), abs(z.im))),
          divisor(where(size, size, 1)),
          value{z.re / divisor, z.im / divisor} {}

    Expr size, divisor;
    Complex value;
};

Expr magnitude(Complex z) {
    const Scaled scaled(z);
    return where(scaled.size, scaled.size * sqrt(norm(scaled.value)), 0);
}

Expr angle(Complex z) { return atan2(z.im, z.re); }

const Registration all[] = {
    register_complex("Complex", "real + i imag", {"real", "imag"},
                     [](const Numbers& z) {
                         return Complex{z[0].re - z[1].im, z[0].im + z[1].re};
                     }),
    register_complex("RealPart", "The real part", {"z"}, [](const Numbers& z) { return z[0].re; }),
    register_complex("ImaginaryPart", "The imaginary part", {"z"},
                     [](const Numbers& z) { return z[0].im; }),
    register_complex("Conjugate", "The complex conjugate", {"z"},
                     [](const Numbers& z) { return conj(z[0]); }),
    register_complex("ComplexAbs", "The magnitude", {"z"},
                     [](const Numbers& z) { return magnitude(z[0]); }),
    register_complex("Angle", "The phase, from -pi to pi", {"z"},
                     [](const Numbers& z) { return angle(z[0]); }),
    register_complex("ComplexMultiply", "a b", {"a", "b"},
                     [](const Numbers& z) { return z[0] * z[1]; }),
    register_complex("ComplexDivide", "a / b", {"a", "b"},
                     [](const Numbers& z) {
                         const Scaled b(z[1]);
                         return 1 / (b.size * norm(b.value)) * (z[0] * conj(b.value));
                     }),
    register_complex("ComplexExp", "exp(z)", {"z"},
                     [](const Numbers& z) { return exp(z[0].re) * unit(z[0].im); }),
    register_complex("ComplexLog", "The principal logarithm", {"z"},
                     [](const Numbers& z) {
                         return Complex{log(magnitude(z[0])), angle(z[0])};
                     }),
    register_complex("ComplexPower", "The principal value of a to the real part of b", {"a", "b"},
                     [](const Numbers& z) {
                         return pow(magnitude(z[0]), z[1].re) * unit(z[1].re * angle(z[0]));
                     }),
};

}  // namespace
}  // namespace gna

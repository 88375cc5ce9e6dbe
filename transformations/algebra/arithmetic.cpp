#include <numbers>

#include "core/graph/source.hpp"
#include "core/shapes/arrays/map.hpp"
#include "core/shapes/arrays/require.hpp"
#include "core/shapes/columns/cast.hpp"

namespace gna {
namespace {

Outputs complex_power(const Outputs& in, const Wiring& wiring) {
    return is_complex(in[1].type()) ? Outputs() : wiring("ComplexPower", in, {});
}

Outputs complex_root(const Outputs& in, const Wiring& wiring) {
    return complex_power({in[0], number(0.5)}, wiring);
}

const Registration arithmetic[] = {
    register_map(
        "Add", "a + b", {"a", "b"}, [](Expr a, Expr b) { return a + b; }, {},
        ComplexRule::linear()),
    register_map(
        "Subtract", "a - b", {"a", "b"}, [](Expr a, Expr b) { return a - b; }, {},
        ComplexRule::linear()),
    register_map(
        "Multiply", "a * b", {"a", "b"}, [](Expr a, Expr b) { return a * b; }, {},
        ComplexRule::multilinear().or_else("ComplexMultiply")),
    register_map(
        "Divide", "a / b", {"a", "b"}, [](Expr a, Expr b) { return a / b; }, {},
        ComplexRule::linear_in_first().or_else("ComplexDivide")),
    register_map(
        "Power", "a to the power b", {"a", "b"}, [](Expr a, Expr b) { return pow(a, b); }, {},
        ComplexRule().or_else(complex_power)),
    register_map(
        "Negate", "-x", {"x"}, [](Expr x) { return -x; }, {}, ComplexRule::linear()),
    register_map(
        "Abs", "|x|", {"x"}, [](Expr x) { return abs(x); }, {{.inputs = {{{{"i", 7}}, -2, 2}}}},
        ComplexRule().or_else("ComplexAbs")),
    register_map(
        "Sqrt", "The square root", {"x"}, [](Expr x) { return sqrt(x); }, {},
        ComplexRule().or_else(complex_root)),
    register_map(
        "Exp", "The exponential", {"x"}, [](Expr x) { return exp(x); }, {},
        ComplexRule().or_else("ComplexExp")),
    register_map(
        "Log", "The natural logarithm", {"x"}, [](Expr x) { return log(x); }, {},
        ComplexRule().or_else("ComplexLog")),
    register_map("Sin", "The sine of x in radians", {"x"}, [](Expr x) { return sin(x); }),
    register_map("Cos", "The cosine of x in radians", {"x"}, [](Expr x) { return cos(x); }),
};

// A result within rounding of a whole number is made whole, so that floor(log10(1000)) is 3. The
// correction goes through `floor`, which keeps its value and gives it no slope.
Expr decimal_log(Expr x) {
    const Expr y = std::numbers::log10e * log(x);
    const Expr whole = floor(y + 0.5);
    const Expr gap = whole - floor(y * 0x1p60) * 0x1p-60;
    return y + where(abs(gap) <= 0x1p-51 * abs(whole), gap, 0);
}

// It has the sign of b, as in Python.
Expr floored_remainder(Expr a, Expr b) {
    const Expr rest = fmod(a, b);
    return where(where(b<0, rest> 0, rest < 0), rest + b, rest);
}

const std::vector<Example> around_zero = {{.inputs = {{{{"i", 7}}, -0.9, 0.9}}}};

const Registration elementary[] = {
    register_map(
        "Tan", "The tangent of x in radians", {"x"}, [](Expr x) { return sin(x) / cos(x); },
        around_zero),
    register_map(
        "Asin", "The inverse sine", {"x"}, [](Expr x) { return asin(x); }, around_zero),
    register_map(
        "Acos", "The inverse cosine", {"x"}, [](Expr x) { return acos(x); }, around_zero),
    register_map("Atan", "The inverse tangent", {"x"}, [](Expr x) { return atan2(x, 1); }),
    register_map("Atan2", "The angle of the point (x, y)", {"y", "x"},
                 [](Expr y, Expr x) { return atan2(y, x); }),
    // With expm1, nothing cancels near 0.
    register_map("Sinh", "The hyperbolic sine", {"x"},
                 [](Expr x) { return 0.5 * (expm1(x) - expm1(-x)); }),
    register_map("Cosh", "The hyperbolic cosine", {"x"},
                 [](Expr x) { return 0.5 * (exp(x) + exp(-x)); }),
    register_map("Tanh", "The hyperbolic tangent", {"x"}, [](Expr x) { return tanh(x); }),
    register_map("Log10", "The logarithm to base 10", {"x"}, decimal_log),
    register_map("Log1p", "ln(1 + x)", {"x"}, [](Expr x) { return log1p(x); }),
    register_map("Expm1", "exp(x) - 1", {"x"}, [](Expr x) { return expm1(x); }),
    register_map("Floor", "x rounded down", {"x"}, [](Expr x) { return floor(x); }),
    register_map("Remainder", "a modulo b, with the sign of b", {"a", "b"}, floored_remainder),
    register_map("Sign", "-1, 0 or 1", {"x"},
                 [](Expr x) { return where(x > 0, 1, where(x < 0, -1, abs(floor(x)))); }),
    register_map("Erf", "The error function", {"x"}, [](Expr x) { return erf(x); }),
    register_map("Erfc", "1 - erf(x)", {"x"}, [](Expr x) { return erfc(x); }),
    register_map("Minimum", "The smaller of a and b", {"a", "b"},
                 [](Expr a, Expr b) { return minimum(a, b); }),
    register_map("Maximum", "The larger of a and b", {"a", "b"},
                 [](Expr a, Expr b) { return maximum(a, b); }),
};

// At x = 0 it takes its limit, 1, and has no slope. That is exact for the scale, in which the
// general formula would give 0 times infinity.
Output self_power(const Output& x, const Output& scale, double sign) {
    const Output ratio = x / scale;
    const Output valid = map(
        "IsBase", [](Expr u) { return u >= 0; }, ratio);
    return map(
        "Power", [=](Expr u) { return where(equal(u, 0), 1, exp(sign * u * log(u))); },
        require(ratio, valid, "x / scale must be zero or more, but is not"));
}

const Registration self_powers(
    "SelfPower", "(x / scale) to the power x / scale, or to minus that", {"inverse"},
    [](const Attributes& attributes) {
        return composite("SelfPower", {"x", "scale"}, {"result"},
                         [sign = attributes.flag("inverse") ? -1.0 : 1.0](const Outputs& in) {
                             return Outputs{self_power(in[0], in[1], sign)};
                         });
    },
    {{{{{{"i", 5}}}, {}}, {{"inverse", true}}}});

/// Between the precisions of a fixed array it is a view, which the core converts for.
class Cast : public Alias {
   public:
    explicit Cast(DType dtype)
        : Alias("Cast", {"x"}, is_integer(dtype) ? DType::float64 : dtype), dtype_(dtype) {}

    bool takes_columns() const override { return true; }
    ComplexRule complex_rule() const override {
        return is_integer(dtype_) ? ComplexRule() : ComplexRule::linear();
    }

    Outputs expand(const Outputs& inputs) const override {
        if (!is_integer(dtype_) && !inputs[0].type().is_column()) return {};
        return {cast_column(inputs[0], dtype_)};
    }

   private:
    DType dtype_;
};

const Registration cast("Cast", "x in another precision, or as integers", {"dtype"},
                        [](const Attributes& attributes) {
                            const std::string name = attributes.choice(
                                "dtype", {"float64", "float32", "int32", "int64", "uint8"});
                            DType dtype = DType::float32;
                            while (name != to_string(dtype))
                                dtype = static_cast<DType>(static_cast<int>(dtype) + 1);
                            return std::make_shared<Cast>(dtype);
                        },
                        {{{{{{"i", 5}}}}, {{"dtype", "float64"}}}});

}  // namespace
}  // namespace gna

#include "core/shapes/checked.hpp"

#include "core/graph/source.hpp"
#include "core/shapes/map.hpp"
#include "core/shapes/require.hpp"

namespace gna {
namespace {

Expr is_finite(Expr x) { return abs(x) < std::numeric_limits<double>::infinity(); }

}  // namespace

Output checked(const Output& x, const std::function<Expr(Expr)>& is_valid,
               const std::string& rule) {
    const auto value = as_number(x);
    if (!value) return require(x, map("IsValid", is_valid, x), rule + ", but is not");
    Formula formula;
    if (formula.as_number(is_valid(formula.number(*value)).id) == 0.0)
        throw WiringError(text(rule, ", but is ", *value, "."));
    return x;
}

Expr is_whole(Expr x, double first, double end) {
    return both(both(x >= first, x < end), equal(floor(x), x));
}

Output checked_finite(const Output& x, const std::string& name) {
    return checked(x, is_finite, name + " must be finite");
}

Output checked_positive(const Output& x, const std::string& name) {
    return checked(
        x, [](Expr y) { return both(y > 0, is_finite(y)); }, name + " must be positive and finite");
}

Output checked_non_negative(const Output& x, const std::string& name) {
    return checked(
        x, [](Expr y) { return both(y >= 0, is_finite(y)); },
        name + " must be zero or positive, and finite");
}

Output checked_fraction(const Output& x, const std::string& name) {
    return checked(
        x, [](Expr y) { return both(y >= 0, y <= 1); }, name + " must be from 0 to 1");
}

}  // namespace gna

#include "core/shapes/arrays/checked.hpp"

#include "core/graph/source.hpp"
#include "core/shapes/arrays/checked.device.hpp"
#include "core/shapes/arrays/map.hpp"
#include "core/shapes/arrays/require.hpp"
#include "core/shapes/columns/cast.hpp"
#include "core/shapes/columns/step.hpp"

namespace gna {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

Expr is_finite(Expr x) { return abs(x) < infinity; }

constexpr const char* header =
#include "core/shapes/arrays/checked.device.hpp.inc"
    ;

/// `require` along an open axis.
template <class T>
Output require_rows(const Output& x, const Output& valid, const std::string& complaint) {
    const auto run = [complaint, row_size = x.type().row_size()](Work& work) {
        const CopyIfValid<T> copy{work.input<T>("x"),
                                  work.input<T>("valid"),
                                  work.output<T>("result", work.rows("x")),
                                  {work.zeros<int>(1)}};
        work.each(copy.from.size, copy);
        if (const int first = copy.fault.fetch(work); first >= 0)
            throw RowError("row", first / row_size, complaint + ".");
    };
    const auto port = [&](const char* name) { return Port::like(name, x.type(), "row"); };
    return apply_all(step({"Require",
                           {port("x"), port("valid")},
                           {port("result")},
                           device_code<CopyIfValid<T>>(header),
                           run}),
                     {x, valid})[0];
}

Output checked_array(Output x, const std::function<Expr(Expr)>& is_valid,
                     const std::string& complaint) {
    if (x.type().is_column())
        x = cast_column(x, current_placement().precision.value_or(DType::float64));
    const Output valid = map("IsValid", is_valid, x);
    if (!x.type().is_open()) return require(x, valid, complaint);
    return x.type().dtype == DType::float32 ? require_rows<float>(x, valid, complaint)
                                            : require_rows<double>(x, valid, complaint);
}

}  // namespace

Output checked(const Output& x, const std::function<Expr(Expr)>& is_valid,
               const std::string& rule) {
    const auto value = as_number(x);
    if (!value) return checked_array(x, is_valid, rule + ", but is not");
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
    // A choice takes fewer instructions than `both`, which passes a NaN on.
    return checked(
        x, [](Expr y) { return where(y > 0, y < infinity, 0); },
        name + " must be positive and finite");
}

Output checked_non_negative(const Output& x, const std::string& name) {
    return checked(
        x, [](Expr y) { return where(y >= 0, y < infinity, 0); },
        name + " must be zero or positive, and finite");
}

Output checked_fraction(const Output& x, const std::string& name) {
    return checked(
        x, [](Expr y) { return both(y >= 0, y <= 1); }, name + " must be from 0 to 1");
}

}  // namespace gna

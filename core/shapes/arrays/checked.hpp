#pragma once

#include <functional>

#include "core/graph/output.hpp"
#include "core/shapes/formula/formula.hpp"

namespace gna {

/// `x`, if it is valid everywhere. A plain number is checked at once, and stays one.
/// `rule` reads like "the energy must be positive".
Output checked(const Output& x, const std::function<Expr(Expr)>& is_valid, const std::string& rule);

/// Whether x is a whole number with first <= x < end.
Expr is_whole(Expr x, double first, double end);

Output checked_finite(const Output& x, const std::string& name);
Output checked_positive(const Output& x, const std::string& name);
Output checked_non_negative(const Output& x, const std::string& name);
Output checked_fraction(const Output& x, const std::string& name);

}  // namespace gna

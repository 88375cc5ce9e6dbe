#include "core/shapes/formula/formula.hpp"

#include <gtest/gtest.h>

#include <numbers>

namespace gna::tests {
namespace {

class Formulas : public ::testing::Test {
   protected:
    /// With numbers for the inputs, the copy simplifies to one number.
    double value_at(Expr expression, double a, double b) const {
        Formula copy;
        const Exprs values = copy.import(formula, {expression.id}, [&](int id) {
            return formula[id].op == Op::input ? copy.number(id == x.id ? a : b) : Expr{};
        });
        return copy.as_number(values[0].id).value();
    }
    double slope_at(Expr expression, double a, double b) {
        return value_at(formula.derivative(expression.id, 0), a, b);
    }

    Formula formula;
    Expr x = formula.input(0);
    Expr y = formula.input(1);
};

TEST_F(Formulas, HoldEachSubexpressionOnce) {
    const Expr first = sin(x * y + 2);
    const int size = formula.size();
    EXPECT_EQ(sin(2 + y * x).id, first.id);
    EXPECT_EQ(formula.size(), size);
    EXPECT_NE((x - y).id, (y - x).id);
}

TEST_F(Formulas, DropWhatChangesNothing) {
    for (const Expr same : {x + 0, 0 + x, x - 0, 1 * x, x / 1, pow(x, 1)}) EXPECT_EQ(same.id, x.id);
    EXPECT_EQ(where(formula.number(0), x, y).id, y.id);
    EXPECT_EQ(formula.as_number(sqrt(formula.number(4) + 5).id), 3);
}

TEST_F(Formulas, TurnSmallPowersIntoProducts) {
    for (const double exponent : {-2.0, -1.0, 0.5, 2.0, 3.0, 4.0}) {
        const Expr power = pow(x, exponent);
        EXPECT_LT(formula.cost({power.id}), info(Op::power).cost);
        EXPECT_DOUBLE_EQ(value_at(power, 1.7, 0), std::pow(1.7, exponent));
    }
}

TEST_F(Formulas, NeverSimplifyANanAway) {
    for (const Expr expression : {x * 0, x - x, 0 / x, minimum(x, y), maximum(y, x)})
        EXPECT_TRUE(std::isnan(value_at(expression, std::nan(""), 1)));
}

TEST_F(Formulas, HaveTheDerivativesOfTheTextbook) {
    const double a = 0.7;
    const double b = 1.9;
    const std::vector<std::pair<Expr, double>> table = {
        {x * y - x, b - 1},
        {y / x, -b / (a * a)},
        {pow(x, y), b * std::pow(a, b - 1)},
        {pow(y, x), std::pow(b, a) * std::log(b)},
        {abs(x - y), -1},
        {sqrt(x), 0.5 / std::sqrt(a)},
        {exp(-x), -std::exp(-a)},
        {log(x * y), 1 / a},
        {sin(x) * cos(x), std::cos(2 * a)},
        {erf(x), 2 / std::sqrt(std::numbers::pi) * std::exp(-a * a)},
        {minimum(x, y), 1},
        {maximum(x, y), 0},
    };
    for (std::size_t k = 0; k < table.size(); ++k)
        EXPECT_NEAR(slope_at(table[k].first, a, b), table[k].second, 1e-14) << "row " << k;
}

TEST_F(Formulas, HaveNoDerivativeWhereItIsZeroThroughout) {
    EXPECT_FALSE(formula.derivative(sin(y).id, 0));
    EXPECT_FALSE(formula.derivative(where(x < 1, y, 2).id, 0));
}

TEST_F(Formulas, HaveFiniteDerivativesAtGuardedSingularities) {
    EXPECT_EQ(slope_at(where(x > 0, sqrt(x), 3 * x), -1, 0), 3);
    EXPECT_EQ(slope_at(pow(x, y), 0, 0), 0);
    EXPECT_EQ(slope_at(pow(y, x), 2, 0), 0);
}

}  // namespace
}  // namespace gna::tests

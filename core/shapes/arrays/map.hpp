#pragma once

#include <utility>

#include "core/graph/registry.hpp"
#include "core/shapes/formula/formula.hpp"

namespace gna {

/// A scalar formula applied to each element. Every output has all the axes of all the inputs.
class Map : public Transformation {
   public:
    using Definition = std::function<Exprs(const Exprs& inputs)>;

    /// The same results by a formula that is cheaper while none of the inputs `fixed` varies.
    struct FasterForm {
        Names fixed;
        Definition definition;
        Accuracy accuracy = Accuracy::relative;  ///< that it keeps
    };
    using FasterForms = std::vector<FasterForm>;

    /// A plan takes the first of `faster_forms` that suits it, also for the map's derivatives.
    Map(std::string kind, Names inputs, Names outputs, const Definition& definition,
        FasterForms faster_forms = {}, ComplexRule complex_rule = {});

    const Formula& formula() const { return formula_; }
    const std::vector<int>& results() const { return results_; }
    const FasterForms& faster_forms() const { return faster_forms_; }

    Signature infer(const std::vector<Type>& inputs, DType precision) const override;
    std::unique_ptr<Call> prepare(const Signature& signature,
                                  const Function& function) const override;
    bool takes_columns() const override { return true; }
    ComplexRule complex_rule() const override { return complex_rule_; }
    Outputs expand(const Outputs& inputs) const override;
    Outputs specialise(const Specialisation& node) const override;
    std::optional<ScalarRule> scalar_rule() const override;
    bool passes(const std::string& /*axis*/) const override { return true; }
    double flops(const Signature& signature) const override;
    std::optional<Outputs> tangent(const Linearization& node) const override;
    std::optional<Outputs> adjoint(const Linearization& node) const override;

   private:
    /// A map of only those inputs that it needs, or nothing where it is zero.
    Output partial(const Outputs& inputs, int output, int input) const;

    /// The faster forms of that slope.
    FasterForms faster_partials(int output, int input) const;

    Formula formula_;
    std::vector<int> results_;
    FasterForms faster_forms_;
    ComplexRule complex_rule_;
};

/// The types that a loop in `precision` reads: it widens float32 as it goes, but narrowing is
/// checked.
std::vector<Type> readable(std::vector<Type> inputs, DType precision);
Axes aligned_axes(const std::vector<Type>& types);

/// Like `apply_all`, but plain numbers become part of a map's formula.
Outputs apply_absorbing_numbers(const TransformationPtr& transformation, const Outputs& inputs);

/// Turns a function of N symbolic scalars, giving one or several, into a map's definition.
template <std::size_t count, class Function>
Map::Definition definition_of(Function function) {
    return [function](const Exprs& inputs) {
        return [&]<std::size_t... k>(std::index_sequence<k...>) {
            return Exprs{function(inputs[k]...)};
        }
        (std::make_index_sequence<count>());
    };
}

Output map(std::string kind, const Outputs& inputs, const Map::Definition& definition);

/// `map("Hypotenuse", [](Expr a, Expr b) { return sqrt(a * a + b * b); }, x, y)`
template <class Function, class... Inputs>
Output map(std::string kind, Function function, const Output& first, const Inputs&... others) {
    return map(std::move(kind), {first, others...}, definition_of<1 + sizeof...(others)>(function));
}

/// All that a new map needs. Without an example, the shared tests draw inputs between 0.5 and 2.
Registration register_map(const std::string& kind, std::string summary, const Names& inputs,
                          const Names& outputs, const Map::Definition& definition,
                          std::vector<Example> examples = {}, const ComplexRule& rule = {});

template <class Function, std::size_t count>
Registration register_map(const std::string& kind, std::string summary,
                          const char* const (&inputs)[count], Function function,
                          std::vector<Example> examples = {}, const ComplexRule& rule = {}) {
    return register_map(kind, std::move(summary), Names(inputs, inputs + count), {"result"},
                        definition_of<count>(function), std::move(examples), rule);
}

Output operator+(const Output& a, const Output& b);
Output operator-(const Output& a, const Output& b);
Output operator*(const Output& a, const Output& b);
Output operator/(const Output& a, const Output& b);
Output operator*(double a, const Output& b);

/// The sum, with null standing for zero.
Output plus(const Output& a, const Output& b);

/// The first input, repeated along whatever axes the others have, now or after a substitution.
Output repeat_first(const Outputs& inputs);

/// `x`, repeated along the axes of `like` that it lacks. Null stays null.
Output broadcast(const Output& x, const Output& like);

}  // namespace gna

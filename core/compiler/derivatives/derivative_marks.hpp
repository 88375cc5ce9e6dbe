#pragma once

#include "core/graph/node.hpp"

/// Views that tell a compiler which nodes are the chain rule, and what it is taken with respect to.
/// They survive substitutions, and cost a plan nothing.
namespace gna {

enum class Mode : std::uint8_t { forward, reverse };

/// Its first input, as it is. A second is the `Variables` of the derivative.
class DerivativeMark : public Transformation {
   public:
    enum class Role : std::uint8_t {
        seed,          ///< the chain rule starts here
        result,        ///< and ends here
        inner_result,  ///< the result of an earlier derivative, within a later one
    };

    DerivativeMark(Role role, Mode mode, std::size_t inputs)
        : Transformation("DerivativeMark", numbered("x", inputs)), role_(role), mode_(mode) {}

    Role role() const { return role_; }
    Mode mode() const { return mode_; }

    Signature infer(const std::vector<Type>& inputs, DType /*precision*/) const override {
        return {inputs, {inputs[0]}};
    }
    bool is_view() const override { return true; }
    bool passes(const std::string& /*axis*/) const override { return true; }
    bool differentiable(int input) const override { return input == 0; }
    std::optional<Outputs> tangent(const Linearization& node) const override;
    std::optional<Outputs> adjoint(const Linearization& node) const override;

   private:
    Role role_;
    Mode mode_;
};

/// Its inputs after the first are the variables of a derivative.
class Variables : public Transformation {
   public:
    explicit Variables(std::size_t inputs) : Transformation("Variables", numbered("x", inputs)) {}

    Signature infer(const std::vector<Type>& inputs, DType /*precision*/) const override {
        return {inputs, {inputs[0]}};
    }
    bool is_view() const override { return true; }
    bool passes(const std::string& /*axis*/) const override { return true; }
    bool differentiable(int /*input*/) const override { return false; }
};

/// Its first input, an adjoint of its second. A careful plan drops the elements for which the
/// second does not move, so that their infinite slopes do not spread through a linear system.
class AdjointOf : public Transformation {
   public:
    AdjointOf() : Transformation("AdjointOf", {"adjoint", "value"}) {}

    Signature infer(const std::vector<Type>& inputs, DType /*precision*/) const override {
        return {inputs, {inputs[0]}};
    }
    bool is_view() const override { return true; }
    bool passes(const std::string& /*axis*/) const override { return true; }
    bool differentiable(int input) const override { return input == 0; }
    std::optional<Outputs> tangent(const Linearization& node) const override {
        return Outputs{apply<AdjointOf>({node.seeds[0], node.inputs[1]})};
    }
    std::optional<Outputs> adjoint(const Linearization& node) const override {
        return Outputs{apply<AdjointOf>({node.seeds[0], node.inputs[1]}), {}};
    }
};

/// Whether it solves a linear system, whose right side is its input "b".
inline bool solves_a_system(const Transformation& transformation) {
    return transformation.kind() == "Solve" && !transformation.is_view() &&
           contains(transformation.inputs(), "b");
}

/// Null stays null, here and below.
Output marked_as_seed(const Output& seed, Mode mode);

/// The results of a sweep from marked seeds.
Outputs marked_as_results(Outputs results, const Outputs& variables, Mode mode);

}  // namespace gna

#pragma once

#include "core/compiler/derivatives/lasting_zeros.hpp"
#include "core/compiler/recurrences/closing.hpp"

namespace gna {

struct Steps {
    Axis axis;              ///< under a name that only this recurrence and its derivatives use
    bool reversed = false;  ///< from the last entry to the first
};

/// The values of one state at each step.
struct History {
    std::size_t state;
    bool before = false;  ///< as the step finds it, or else as it leaves it

    bool operator==(const History&) const = default;
};

/// A body, applied once for each entry of an axis. The inputs are its arguments, the states as they
/// start. A step gets its own entry of those that have the axis. The outputs are the last value of
/// each state, and then the histories.
class Recurrence : public Transformation, public MaskedInside {
   public:
    Recurrence(BodyPtr body, Steps steps, std::vector<History> histories);

    /// As it was wired. Nodes with the same one and the same inputs run the same loop.
    const BodyPtr& body() const { return body_; }
    const Steps& steps() const { return steps_; }
    const std::vector<History>& histories() const { return histories_; }

    /// The body for these inputs.
    BodyPtr body_for(const std::vector<Type>& inputs, DType precision) const;
    BodyPtr body_for(const Signature& signature) const {
        return body_for(signature.inputs, signature.outputs[0].dtype);
    }

    /// The same, with the body under a rewrite.
    TransformationPtr adapted(Body::Adaptation rule) const;

    /// Of the histories of all states, for a node with these outputs.
    double stored_elements(const Outputs& outputs) const;

    Signature infer(const std::vector<Type>& inputs, DType precision) const override;
    std::vector<Function> functions() const override;

    /// It needs schedules, and so is in schedule/stepping.cpp.
    std::unique_ptr<Call> prepare(const Signature& signature,
                                  const Function& function) const override;

    ComplexRule complex_rule() const override { return ComplexRule::own(); }
    bool needs_calling_thread() const override;
    bool passes(const std::string& axis) const override;
    double flops(const Signature& signature) const override;
    std::optional<Outputs> tangent(const Linearization& node) const override;
    std::optional<Outputs> adjoint(const Linearization& node) const override;
    MaskedArrays follow_masks(const MaskedArrays& inputs,
                              const std::vector<bool>& chained) const override;

   private:
    std::vector<Type> argument_types(const std::vector<Type>& inputs, DType precision) const;

    BodyPtr body_;
    Steps steps_;
    std::vector<History> histories_;
};

/// Closes the step and wires its recurrence, placed as `current_placement()` says.
Outputs wire_recurrence(const OpenStep& step, const Outputs& initial, const Steps& steps,
                        const std::vector<History>& histories);

}  // namespace gna

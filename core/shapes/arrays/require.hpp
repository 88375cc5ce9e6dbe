#pragma once

#include "core/graph/inspection.hpp"
#include "core/graph/transformation.hpp"

namespace gna {

/// x, once `valid` is found to be non-zero everywhere. Otherwise an error that names the element.
class Require : public Transformation, public Inspection {
   public:
    explicit Require(std::string complaint)
        : Transformation("Require", {"x", "valid"}), complaint_(std::move(complaint)) {}

    Signature infer(const std::vector<Type>& inputs, DType precision) const override;
    std::unique_ptr<Call> prepare(const Signature& signature,
                                  const Function& function) const override;
    std::optional<Index> window(const Signature& signature) const override;
    bool passes(const std::string& /*axis*/) const override { return true; }
    ComplexRule complex_rule() const override { return ComplexRule::linear_in_first(); }
    bool differentiable(int input) const override { return input == 0; }
    std::optional<Outputs> tangent(const Linearization& node) const override {
        return Outputs{node.seeds[0]};
    }
    std::optional<Outputs> adjoint(const Linearization& node) const override {
        return Outputs{node.seeds[0], {}};
    }

   private:
    std::string complaint_;
};

/// `valid` is computed from `x`. The message is the complaint, followed by " at " and the element.
Output require(const Output& x, const Output& valid, std::string complaint);

/// Looks for an element of a kind in an array on either device, without copying it.
class Finder {
   public:
    enum class Kind : std::uint8_t { zero, nan, not_finite };

    Finder(Kind kind, const Type& type, Device device);
    ~Finder();

    /// On the GPU this only launches.
    void run(const void* memory);

    /// The offset of the first such element in the last run, if it had any.
    std::optional<Index> found();

   private:
    struct Gpu;

    Kind kind_;
    Type type_;
    std::unique_ptr<Gpu> gpu_;
    std::optional<Index> found_;
};

}  // namespace gna

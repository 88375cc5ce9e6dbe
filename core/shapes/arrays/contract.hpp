#pragma once

#include "core/graph/transformation.hpp"

namespace gna {

/// The product of the operands, summed over some axes.
class Contract : public Transformation {
   public:
    Contract(std::size_t operands, Names over, std::string kind = "Contract")
        : Transformation(std::move(kind), operands == 1 ? Names{"x"} : numbered("x", operands)),
          over_(std::move(over)) {}

    /// As a loop in which each pass serves all entries of the axes `unrolled`.
    Contract(std::size_t operands, Names over, Names unrolled)
        : Contract(operands, std::move(over)) {
        unrolled_ = std::move(unrolled);
    }

    const Names& over() const { return over_; }
    const std::optional<Names>& unrolled() const { return unrolled_; }

    /// Whether it runs as a matrix product rather than as a loop.
    bool is_gemm(const Signature& signature) const;

    Signature infer(const std::vector<Type>& inputs, DType precision) const override;
    std::unique_ptr<Call> prepare(const Signature& signature,
                                  const Function& function) const override;
    bool passes(const std::string& axis) const override { return !contains(over_, axis); }
    bool takes_any_layout(const Signature& signature) const override { return !is_gemm(signature); }
    ComplexRule complex_rule() const override;
    double flops(const Signature& signature) const override;
    std::optional<Outputs> tangent(const Linearization& node) const override;
    std::optional<Outputs> adjoint(const Linearization& node) const override;

   private:
    Names over_;
    std::optional<Names> unrolled_;
};

Output contract(const Outputs& operands, const Names& over);

/// The product of `factors` with the axes of `like`: summed over its others, but for `kept`.
Output sum_to(const Outputs& factors, const Output& like, const Names& kept);

}  // namespace gna

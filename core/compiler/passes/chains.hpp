#pragma once

#include "core/compiler/passes/as_written.hpp"

namespace gna {

/// Many maps as one formula, which plans take as it is. Its derivative is one such formula too,
/// where a map's is a node for each input and result.
class Chain : public Transformation {
   public:
    /// `demands` are what the maps asked of each input.
    Chain(std::vector<Demand> demands, std::size_t results, const Map::Definition& definition);

    const Demand& demand_on(int input) const { return demands_[input]; }

    Signature infer(const std::vector<Type>& inputs, DType precision) const override {
        return map_.infer(inputs, precision);
    }
    std::unique_ptr<Call> prepare(const Signature& signature,
                                  const Function& function) const override;
    bool passes(const std::string& /*axis*/) const override { return true; }
    double flops(const Signature& signature) const override { return map_.flops(signature); }
    std::optional<Outputs> tangent(const Linearization& node) const override;
    std::optional<Outputs> adjoint(const Linearization& node) const override;

   private:
    /// A chain for `results` of a formula whose inputs are those of `node`, and then its seeds.
    Outputs derived(const Linearization& node, const Formula& formula, const Exprs& results) const;

    std::vector<Demand> demands_;
    Map map_;
};

/// The same outputs, with the maps of each long recurrence on the CPU joined into a few chains.
/// Those know no lasting zeros, and so have no place in a careful plan.
Outputs join_chains(const Outputs& outputs, const Outputs& vary);

}  // namespace gna

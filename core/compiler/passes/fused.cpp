#include "core/compiler/passes/fused.hpp"

#include <algorithm>

#include "core/compiler/passes/detached_checks.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "core/shapes/formula/loop.hpp"
#include "core/shapes/machine.hpp"

namespace gna {
namespace {

class Fused : public Transformation {
   public:
    /// `inner`: by slot, the axes that an input should have innermost. An output beyond
    /// the nest's results stands for its assertions.
    Fused(Nest nest, std::map<int, Names> inner, std::size_t outputs)
        : Transformation("Fused", numbered("x", nest.inputs.size()), numbered("result", outputs)),
          nest_(std::move(nest)),
          inner_(std::move(inner)) {}

    Signature infer(const std::vector<Type>& inputs, DType /*precision*/) const override {
        Signature signature{readable(inputs, nest_.dtype), {}};
        for (const auto& [slot, inner] : inner_)
            signature.inputs[slot] = signature.inputs[slot].with_inner(inner);
        for (const auto& result : nest_.results) signature.outputs.push_back(result.type);
        signature.outputs.resize(outputs().size(), Type(nest_.dtype, {}));
        return signature;
    }

    bool takes_any_layout(const Signature& /*signature*/) const override { return true; }
    std::unique_ptr<Call> prepare(const Signature& signature,
                                  const Function& function) const override {
        Nest nest = nest_;
        nest.inputs = signature.inputs;
        for (auto& result : nest.results) result.type = signature.outputs[result.output];
        return gna::prepare(nest, function.device);
    }

    double flops(const Signature& /*signature*/) const override {
        const Axes domain = nest_.domain();
        std::vector<int> roots;
        double additions = 0;
        for (const auto& result : nest_.results) {
            roots.push_back(result.value);
            const auto repeats = static_cast<double>(element_count(
                without(without(result.type.axes, {result.indexed}), names_of(domain))));
            additions +=
                2 * repeats - 2 + (without(domain, names_of(result.type.axes)).empty() ? 0 : 1);
        }
        if (nest_.fault >= 0) roots.push_back(nest_.fault);
        return (nest_.formula.cost(roots) + additions) * static_cast<double>(element_count(domain));
    }

    const Nest& nest() const { return nest_; }

   private:
    Nest nest_;
    std::map<int, Names> inner_;
};

/// A fixed array that all threads of a warp read alike is laid out in the order in which one of
/// them reads it, so that each line of the cache serves several terms.
std::map<int, Names> gpu_layouts(const Nest& nest, const Group& group,
                                 const std::vector<bool>& varies) {
    const Names order = nest.results[0].type.memory_order();
    std::map<int, Names> inner;
    for (int slot = 0; slot < std::ssize(nest.inputs); ++slot) {
        const Type& type = nest.inputs[slot];
        if (varies[slot] || group.summed.empty() || order.empty() || type.has(order.back()) ||
            type.size() < machine::gpu::relaid_elements ||
            nest.results[0].type.axis(order.back()).size < machine::gpu::relaid_threads)
            continue;
        for (const Names& names : {group.summed, group.unrolled}) {
            for (const auto& name : names) {
                if (type.has(name) && !contains(inner[slot], name)) inner[slot].push_back(name);
            }
        }
    }
    return inner;
}

}  // namespace

bool is_fused_along(const Transformation& transformation, const std::string& axis) {
    const auto* fused = dynamic_cast<const Fused*>(&transformation);
    if (!fused) return false;
    const Nest& nest = fused->nest();
    return !std::ranges::count(nest.results, axis, &Nest::Result::indexed) &&
           std::ranges::none_of(nest.indexed, [&](const auto& x) { return x.second == axis; });
}

void wire_fused(const Group& group, const DependentSubgraph& subgraph, OutputMap& current) {
    const Node& last = *group.members.back();
    Nest nest{.dtype = last.precision(), .unrolled = group.unrolled};
    Outputs inputs;
    std::vector<bool> varies;
    std::unordered_map<Output, Expr> symbols;
    const auto new_slot = [&](const Output& output) {
        inputs.push_back(current.contains(output) ? current.at(output) : output);
        varies.push_back(subgraph.varies(output));
        nest.inputs.push_back(inputs.back().type());
        return static_cast<int>(inputs.size()) - 1;
    };
    const auto symbol = [&](const Output& output) {
        Expr& known = symbols[output];
        return known ? known : known = nest.formula.input(new_slot(output));
    };
    Expr fault;
    Outputs results = group.results;
    Outputs assertions;
    for (Node* member : group.members) {
        const Transformation* transformation = member->transformation().get();
        const auto* lookup = dynamic_cast<const Lookup*>(transformation);
        const bool scatters = dynamic_cast<const Scatter*>(transformation) != nullptr;
        if (lookup && !scatters) {
            const int slot = new_slot(member->inputs()[0]);
            nest.indexed[slot] = lookup->indexed();
            const Op op = dynamic_cast<const Search*>(lookup) ? Op::search : Op::gather;
            const Expr key = symbol(member->inputs()[1]);
            symbols[member->output()] = nest.formula.apply(op, nest.formula.table(slot), key);
            continue;
        }
        Exprs operands;
        for (const Output& input : member->inputs()) operands.push_back(symbol(input));
        if (dynamic_cast<const Assertion*>(transformation)) {
            fault = fault ? where(operands[0], fault, 1) : equal(operands[0], 0);
            nest.fault = fault.id;
            std::erase(results, assertions.emplace_back(member->output()));
            continue;
        }
        Exprs values = {operands[0]};
        if (const auto* map = dynamic_cast<const Map*>(transformation)) {
            values = nest.formula.import(map->formula(), map->results(), [&](int id) {
                return id < std::ssize(operands) ? operands[id] : Expr{};
            });
        } else if (!scatters) {
            for (std::size_t k = 1; k < operands.size(); ++k) values[0] = values[0] * operands[k];
        }
        for (int k = 0; k < std::ssize(values); ++k) symbols[member->output(k)] = values[k];
    }

    std::vector<Names> unfinished;
    for (const Output& result : results) {
        Type type = result.type();
        const Transformation* transformation = result.node().transformation().get();
        unfinished.emplace_back();
        if (dynamic_cast<const Contract*>(transformation)) {
            const Axes all = without(aligned_axes(result.node().signature().inputs), group.summed);
            unfinished.back() = names_of(without(all, names_of(type.axes)));
            if (!unfinished.back().empty()) type = Type(type.dtype, all);
        }
        nest.results.push_back(
            {symbols.at(result).id, static_cast<int>(nest.results.size()), type});
        if (const auto* scatter = dynamic_cast<const Scatter*>(transformation)) {
            nest.results.back().index = symbols.at(result.node().inputs()[1]).id;
            nest.results.back().indexed = scatter->indexed();
        }
    }
    // A loop needs a result.
    if (results.empty()) nest.results.push_back({nest.fault, 0, Type(nest.dtype, {})});
    const PlacementScope scope(Placement{last.device(), last.precision()});
    auto inner =
        last.device() == Device::cuda ? gpu_layouts(nest, group, varies) : std::map<int, Names>();
    const std::size_t outputs = results.size() + (fault ? 1 : 0);
    const Node& named = fault && !results.empty() ? results.back().node() : last;
    const Outputs fused = apply_all(
        std::make_shared<Fused>(std::move(nest), std::move(inner), outputs), inputs, named.name());
    for (const Output& assertion : assertions) current[assertion] = fused.back();
    for (std::size_t k = 0; k < results.size(); ++k) {
        Output& result = current[results[k]] = fused[k];
        if (!unfinished[k].empty())
            result = contract({result}, unfinished[k]).named(results[k].node().name());
    }
}

}  // namespace gna

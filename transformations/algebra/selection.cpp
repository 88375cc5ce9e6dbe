#include <algorithm>
#include <cmath>

#include "core/graph/source.hpp"
#include "core/shapes/arrays/checked.hpp"
#include "core/shapes/arrays/require.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "core/shapes/arrays/views.hpp"

namespace gna {
namespace {

Output checked_index(const Output& index, Index size) {
    const PlacementScope scope(DType::float64);
    const auto is_entry = [&](Expr i) { return is_whole(i, -1, static_cast<double>(size)); };
    return require(index, map("IsEntry", is_entry, index),
                   text("the index must be a whole number from -1 to ", size - 1, ", but is not"));
}

Output take(const Output& x, const std::string& over, const Output& index) {
    return gather(rename(x, {over}, {"#entry"}), "#entry",
                  checked_index(index, x.type().axis(over).size));
}

/// A gather of neighbouring entries, from `first` on.
class Slice : public Gather {
   public:
    explicit Slice(Index first) : Gather("#entry"), first_(first) {}

    Signature infer(const std::vector<Type>& inputs, DType precision) const override {
        Signature signature = Gather::infer(inputs, precision);
        Names order;
        for (const auto& name : inputs[0].memory_order()) {
            for (const auto& own : name == indexed() ? names_of(inputs[1].axes) : Names{name})
                order.push_back(own);
        }
        signature.outputs[0] = signature.outputs[0].with_inner(order);
        return signature;
    }

    std::optional<Index> window(const Signature& signature) const override {
        const Type& whole = signature.inputs[0];
        const Type& part = signature.outputs[0];
        const bool unbroken = std::ranges::all_of(part.axes, [&](const Axis& axis) {
            const auto& name = signature.inputs[1].has(axis.name) ? indexed() : axis.name;
            return axis.size == 1 || part.stride(axis.name) == whole.stride(name);
        });
        if (!unbroken || whole.dtype != part.dtype || part.size() == 0) return {};
        return first_ * whole.stride(indexed());
    }

   private:
    Index first_;
};

Output select(const Output& x, const std::string& over, const std::vector<double>& entries,
              const Axes& to) {
    const auto size = static_cast<double>(x.type().axis(over).size);
    for (const double entry : entries) {
        if (!(entry >= 0 && entry < size && entry == std::floor(entry)))
            throw WiringError(text("axis ", quote(over), " has no entry ", entry, "."));
    }
    for (const Axis& axis : to) {
        if (axis.name != over && x.type().has(axis.name))
            throw WiringError(text("x has the new axis ", quote(axis.name), " already."));
    }
    const Outputs operands = {rename(x, {over}, {"#entry"}), constant(entries, to)};
    const auto gap =
        std::ranges::adjacent_find(entries, [](double a, double b) { return b != a + 1; });
    if (entries.empty() || gap != entries.end()) return gather(operands[0], "#entry", operands[1]);
    return apply<Slice>(operands, static_cast<Index>(entries[0]));
}

const Registration selecting(
    "Select", "The entries of x at fixed positions along an axis: one, or several along a new axis",
    {"over", "entries", "to"},
    [](const Attributes& attributes) {
        const bool several = attributes.has("to");
        return composite(
            "Select", {"x"}, {"result"}, ComplexRule::linear(),
            [over = attributes.get<std::string>("over"),
             entries = !several ? std::vector{attributes.get<double>("entries")}
                       : attributes.get<Axis>("to").size == 0
                           ? std::vector<double>()
                           : attributes.get<std::vector<double>>("entries"),
             to = several ? Axes{attributes.get<Axis>("to")} : Axes()](const Outputs& in) {
                return Outputs{select(in[0], over, entries, to)};
            });
    },
    {{{{{{"i", 5}, {"j", 3}}}}, {{"over", "j"}, {"entries", 2.0}}},
     {{{{{"i", 5}, {"j", 3}}}},
      {{"over", "i"}, {"entries", std::vector{4.0, 0.0}}, {"to", Axis{"i", 2}}}},
     {{{{{"i", 5}, {"j", 3}}}},
      {{"over", "j"}, {"entries", std::vector{1.0, 2.0}}, {"to", Axis{"j", 2}}}}});

const Registration taking(
    "Take", "The entries of x along an axis that an index picks; 0 for the index -1", {"over"},
    [](const Attributes& attributes) {
        return composite("Take", {"x", "index"}, {"result"}, ComplexRule::linear_in_first(),
                         [over = attributes.get<std::string>("over")](const Outputs& in) {
                             return Outputs{take(in[0], over, in[1])};
                         });
    },
    {{{{{{"i", 5}, {"j", 3}}},
       {.axes = {{"j", 3}, {"k", 2}}, .values = {4, 0, -1, 2, 2, 2}, .differentiable = false}},
      {{"over", "i"}}}});

const Registration renaming(
    "Rename", "x with an axis under another name, or as another axis of its size", {"over", "to"},
    [](const Attributes& attributes) {
        std::vector<Rename::Change> changes;
        const Names from = attributes.names("over");
        if (attributes.has("to") && std::holds_alternative<Axis>(attributes.all().at("to"))) {
            changes.push_back({"", attributes.get<Axis>("to")});
        } else {
            for (const auto& name : attributes.names("to")) changes.push_back({"", {name, -1}});
        }
        if (changes.size() != from.size())
            throw WiringError("it needs one new name for each old one.");
        for (std::size_t k = 0; k < from.size(); ++k) changes[k].from = from[k];
        return std::make_shared<Rename>(changes);
    },
    {{{{{{"i", 3}, {"j", 3}}}}, {{"over", Names{"i", "j"}}, {"to", Names{"j", "i"}}}}});

const Registration transposing("Transpose", "x with some axes first", {"order"},
                               [](const Attributes& attributes) {
                                   return std::make_shared<Rename>(std::vector<Rename::Change>(),
                                                                   attributes.names("order"),
                                                                   "Transpose");
                               },
                               {{{{{{"i", 5}, {"j", 3}}}}, {{"order", Names{"j", "i"}}}}});

}  // namespace
}  // namespace gna

#include "core/shapes/arrays/views.hpp"

#include <algorithm>

#include "core/graph/node.hpp"

namespace gna {
namespace {

class Arrange : public Alias {
   public:
    explicit Arrange(const Type& type)
        : Alias("Arrange", {"x"}, type.dtype), order_(type.memory_order()) {}

    Signature infer(const std::vector<Type>& inputs, DType precision) const override {
        const Type type = inputs[0].with_inner(order_).as(precision);
        return {{type}, {type}};
    }

   private:
    Names order_;
};

class StopDerivatives : public Alias {
   public:
    StopDerivatives() : Alias("StopDerivatives", {"x"}) {}
    bool differentiable(int /*input*/) const override { return false; }
};

}  // namespace

const std::string& Rename::new_name(const std::string& name) const {
    const auto change = std::ranges::find(changes_, name, &Change::from);
    return change == changes_.end() ? name : change->to.name;
}

Signature Rename::infer(const std::vector<Type>& inputs, DType /*precision*/) const {
    const Type& given = inputs[0];
    Axes axes = given.axes;
    for (const auto& [from, to] : changes_) {
        const Axis& old = given.axis(from);
        if (old.open && to.size >= 0)
            throw WiringError(text("the open axis ", quote(from), " can only take another name."));
        if (to.size >= 0 && to.size != old.size) {
            throw WiringError(text("axis ", quote(from), " has ", old.size, " entries, but ",
                                   quote(to.name), " has ", to.size, "."));
        }
        axes[&old - given.axes.data()] = to.size < 0 ? old.renamed(to.name) : to;
    }
    Type renamed(given.dtype, axes);
    renamed.strides = given.strides;

    Axes ordered;
    for (const auto& name : order_) ordered.push_back(renamed.axis(name));
    for (const Axis& axis : without(axes, order_)) ordered.push_back(axis);
    if (given.is_column() && names_of(ordered) != names_of(axes))
        throw WiringError("columns and integers lie row by row, and cannot be transposed.");
    Type result(given.dtype, ordered);
    for (std::size_t k = 0; k < ordered.size(); ++k)
        result.strides[k] = renamed.stride(ordered[k].name);
    return {inputs, {result}};
}

bool Rename::passes(const std::string& axis) const {
    return std::ranges::none_of(changes_, [&](const Change& change) {
        return change.from == axis || change.to.name == axis;
    });
}

std::optional<Outputs> Rename::tangent(const Linearization& node) const {
    return Outputs{apply<Rename>(node.seeds, changes_)};
}

std::optional<Outputs> Rename::adjoint(const Linearization& node) const {
    std::vector<Change> back;
    for (const auto& [from, to] : changes_)
        back.push_back({to.name, node.inputs[0].type().axis(from)});
    return Outputs{apply<Rename>(node.seeds, back)};
}

Output rename(const Output& x, const Names& from, const Names& to) {
    std::vector<Rename::Change> changes;
    for (std::size_t k = 0; k < from.size(); ++k) {
        if (from[k] != to[k]) changes.push_back({from[k], {to[k], -1}});
    }
    return changes.empty() ? x : apply<Rename>({x}, changes);
}

Output transpose(const Output& x, const Names& order) {
    return apply<Rename>({x}, std::vector<Rename::Change>(), order, "Transpose");
}

Output relabel(const Output& x, const Axes& axes) {
    std::vector<Rename::Change> changes;
    for (const Axis& axis : axes) changes.push_back({axis.name, axis});
    return apply<Rename>({x}, changes, names_of(axes));
}

Output arrange(const Output& x, const Type& type) {
    return x.type().same_layout(type) ? x : apply<Arrange>({x}, type);
}

Output stop_derivatives(const Output& x) { return apply<StopDerivatives>({x}); }

}  // namespace gna

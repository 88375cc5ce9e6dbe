#include "core/compiler/recurrences/body.hpp"

#include <algorithm>
#include <typeinfo>

#include "core/compiler/rewrite.hpp"
#include "core/graph/source.hpp"
#include "core/shapes/arrays/map.hpp"
#include "core/shapes/machine.hpp"

namespace gna {
namespace {

Outputs leaves_of(const Outputs& results) {
    Outputs leaves;
    for (Node* node : upstream(results)) {
        if (node->is_source()) leaves.push_back(node->output());
    }
    return leaves;
}

bool are_identical(const Type& a, const Type& b) {
    return a.dtype == b.dtype &&
           std::ranges::equal(a.axes, b.axes, [](const Axis& x, const Axis& y) {
               return x.name == y.name && x.size == y.size && x.labels == y.labels &&
                      x.edges == y.edges;
           });
}

}  // namespace

Body::Body(Outputs arguments, Outputs results, DType precision)
    : arguments_(std::move(arguments)),
      results_(std::move(results)),
      precision_(precision),
      leaves_(leaves_of(results_)),
      subgraph_(results_, leaves_) {}

bool Body::passes(const std::string& axis) const {
    return subgraph_.passes(axis) && std::ranges::none_of(leaves_, [&](const Output& leaf) {
               return leaf.type().has(axis) && dynamic_cast<const Source*>(&leaf.node());
           });
}

Outputs Body::inlined(const Outputs& given) const {
    const std::optional<DType> wanted = current_placement().precision;
    const bool moves =
        wanted != precision_ || (current_placement().pinned && wanted == DType::float64);
    OutputMap known;
    for (std::size_t k = 0; k < given.size(); ++k) known[arguments_[k]] = given[k];
    for (Node* node : nodes()) {
        const Outputs inputs = looked_up(known, node->inputs());
        note_results(known, *node, copied(*node, inputs, moves ? wanted : std::nullopt));
    }
    return looked_up(known, results_);
}

BodyPtr Body::for_types(std::vector<Type> types, DType precision) const {
    const auto fits = [&](const Variant& variant) {
        return variant.body->precision() == precision &&
               std::ranges::equal(variant.types, types, are_identical);
    };
    if (const auto known = std::ranges::find_if(variants_, fits); known != variants_.end())
        return known->body;

    bool is_own = precision == precision_;
    for (std::size_t k = 0; k < types.size(); ++k) {
        const Type& own = arguments_[k].type();
        is_own = is_own && are_identical(types[k], own) &&
                 (k >= states() || (results_[k].type().dtype == precision &&
                                    results_[k].axes().size() == own.axes.size() &&
                                    without(results_[k].axes(), names_of(own.axes)).empty()));
    }
    if (is_own) return shared_from_this();
    refuse_inner_axes(types);
    variants_.push_front({types, retyped(types, precision)});
    if (variants_.size() > machine::plans::variants_kept) variants_.pop_back();
    return variants_.front().body;
}

BodyPtr Body::retyped(std::vector<Type> types, DType precision) const {
    const PlacementScope scope(Placement{current_placement().device, precision, true});
    const PartsScope on_parts;
    // A state starts with the axes that it was wired with, as far as the inputs still have them.
    for (std::size_t k = 0; k < states(); ++k) {
        for (const Axis& axis : without(arguments_[k].axes(), names_of(types[k].axes))) {
            const auto has = [&](const Type& type) { return type.has(axis.name); };
            if (const auto holder = std::ranges::find_if(types, has); holder != types.end())
                align(types[k].axes, {holder->axis(axis.name)});
        }
    }
    Outputs arguments(types.size());
    Outputs results;
    for (bool grown = true; std::exchange(grown, false);) {
        for (std::size_t k = 0; k < types.size(); ++k)
            arguments[k] = placeholder(Type(types[k].dtype, types[k].axes), arguments_[k].name());
        results = inlined(arguments);
        for (std::size_t k = 0; k < states(); ++k) {
            align(types[k].axes, results[k].axes());
            grown = grown || types[k].axes.size() > arguments[k].axes().size();
        }
    }
    for (std::size_t k = 0; k < states(); ++k) {
        results[k] = broadcast(results[k], arguments[k]);
        if (results[k].type().dtype != precision) results[k] = repeat_first({results[k]});
    }
    return std::make_shared<Body>(arguments, results, precision);
}

// A substitution keeps its axes apart from those of the graph, but does not see into a body.
void Body::refuse_inner_axes(const std::vector<Type>& types) const {
    for (const Type& type : types) {
        for (const Axis& axis : type.axes) {
            const auto has = [&](const Output& x) { return x.type().has(axis.name); };
            const auto gives = [&](Node* node) { return has(node->output()); };
            if (std::ranges::any_of(arguments_, has) ||
                (std::ranges::none_of(leaves_, has) && std::ranges::none_of(nodes(), gives)))
                continue;
            throw WiringError(text("an input has gained the axis ", quote(axis.name),
                                   ", but the step has an axis of that name. Rename one of them."));
        }
    }
}

BodyPtr Body::adapted(Adaptation rule) const {
    if (adapted_.first != rule) {
        const Outputs results = rewrite(results_, nodes(), {}, rule);
        adapted_ = {rule, results == results_
                              ? nullptr
                              : std::make_shared<Body>(arguments_, results, precision_)};
    }
    return adapted_.second ? adapted_.second : shared_from_this();
}

Body::Marks Body::with_followers(Marks marks) const {
    for (bool grown = true; std::exchange(grown, false);) {
        Outputs marked;
        for (std::size_t k = 0; k < marks.size(); ++k) {
            if (marks[k]) marked.push_back(arguments_[k]);
        }
        const DependentSubgraph reached(results_, marked);
        for (std::size_t k = 0; k < states(); ++k) {
            if (!marks[k] && reached.varies(results_[k])) marks[k] = grown = true;
        }
    }
    return marks;
}

Body::Marks Body::with_sources(Marks marks) const {
    marks.resize(arguments_.size());
    for (bool grown = true; std::exchange(grown, false);) {
        Outputs marked;
        for (std::size_t k = 0; k < states(); ++k) {
            if (marks[k]) marked.push_back(results_[k]);
        }
        const Outputs leaves = leaves_of(marked);
        const OutputSet read(leaves.begin(), leaves.end());
        for (std::size_t k = 0; k < marks.size(); ++k) {
            if (marks[k] || !read.contains(arguments_[k])) continue;
            marks[k] = true;
            grown = grown || k < states();
        }
    }
    return marks;
}

Outputs copied(const Node& node, const Outputs& inputs, std::optional<DType> moved) {
    const TransformationPtr held = operation(node);
    const Transformation& transformation = *held;
    if (typeid(transformation) == typeid(Alias) && !transformation.precision()) return inputs;
    Placement placement = current_placement();
    placement.pinned = node.precision_is_pinned() || (placement.pinned && moved);
    placement.precision =
        node.precision_is_pinned() ? node.precision() : moved.value_or(node.precision());
    const PlacementScope scope(placement);
    const PartsScope on_parts;
    return reapply(node, inputs);
}

void note_results(OutputMap& known, Node& node, const Outputs& results) {
    for (int k = 0; k < std::ssize(results); ++k) known.emplace(node.output(k), results[k]);
}

Outputs looked_up(const OutputMap& known, Outputs outputs) {
    for (Output& output : outputs) {
        if (const auto found = known.find(output); found != known.end()) output = found->second;
    }
    return outputs;
}

Type entry_type(const Type& type, const std::string& axis) {
    return {type.dtype, without(type.axes, {axis})};
}

}  // namespace gna

// The unit matrix, as a seed, is one nonzero for each element: the value 1, and the element's own
// position as its column. A node that treats entries one by one along the axes on which the columns
// depend needs only its ordinary rule, applied to the values. Of the others, those that move
// elements move the columns likewise, and a sum keeps its terms apart, along a further slot.

#include "core/compiler/derivatives/sparse_slopes.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "core/compiler/derivatives/alternatives.hpp"
#include "core/compiler/derivatives/chain_rule.hpp"
#include "core/compiler/derivatives/choices.hpp"
#include "core/compiler/derivatives/derivative_marks.hpp"
#include "core/compiler/derivatives/index_patterns.hpp"
#include "core/graph/source.hpp"
#include "core/shapes/arrays/blocks.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "core/shapes/arrays/views.hpp"
#include "core/shapes/machine.hpp"

namespace gna {
namespace {

double rows_of(const Output& x, const Names& batch) {
    return static_cast<double>(element_count(without(x.axes(), batch)));
}

/// An output's tangent, as values by the number of their pattern. It has none if it is dense.
using SparseTangent = std::optional<std::map<int, Output>>;

class SparseSweep {
   public:
    SparseSweep(const DependentSubgraph& subgraph, const Output& variable, const Names& batch,
                IndexPatterns& patterns, bool tails)
        : patterns_(patterns),
          batch_(batch),
          size_(static_cast<double>(variable.type().size())),
          dense_size_(size_ * size_),
          tails_(tails) {
        const Output ones = broadcast(marked_as_seed(number(1), Mode::forward), variable);
        const int own = with_columns([&] { return counted_from(1, variable.axes()); }, {});
        known_[variable] = std::map<int, Output>{{own, ones}};
        for (Node* node : subgraph.nodes()) visit(*node, as_differentiated(*node, subgraph, tails));
    }

    SparseTangent of(const Output& output) const {
        const auto found = known_.find(output);
        return found == known_.end() ? SparseTangent(std::in_place) : found->second;
    }

    double dense_size() const { return dense_size_; }

   private:
    using Pattern = IndexPatterns::Pattern;

    /// The tangents of a node's outputs for one pattern of its inputs, and their own pattern.
    struct Moved {
        Outputs values;
        int pattern;
    };

    int with_columns(const std::function<Output()>& make, const Axes& slots) {
        const PlacementScope scope(for_patterns);
        return patterns_.add(make(), slots);
    }

    void visit(Node& node, const Differentiated& form) {
        const Outputs own = node.outputs();
        std::map<int, Outputs> seeds;
        Outputs dense(form.inputs.size());
        for (int k = 0; k < std::ssize(form.inputs); ++k) {
            if (!form.transformation->differentiable(k)) continue;
            const SparseTangent tangent = of(form.inputs[k]);
            if (!tangent) dense[k] = form.inputs[k];
            for (const auto& [pattern, values] : tangent.value_or(std::map<int, Output>()))
                seeds.try_emplace(pattern, form.inputs.size()).first->second[k] = values;
        }
        for (const Output& output : own) known_[output].emplace();
        for (const auto& [pattern, given] : seeds) {
            const std::optional<std::vector<Moved>> moved = follow(node, form, pattern, given);
            if (!moved) return give_up(own, own);
            for (const Moved& part : *moved) {
                for (std::size_t k = 0; k < own.size(); ++k)
                    add(own[k], part.pattern, part.values[k]);
            }
        }
        // A dense input does no harm where the node's slope in it is 0.
        if (any_present(dense)) give_up(own, tangent_of(node, form.transformation, form, dense));
    }

    bool is_sparse(const Output& output, Index slots) const {
        const double entries = rows_of(output, batch_) * static_cast<double>(slots);
        return entries * machine::sparsity::least_saving <= dense_size_;
    }

    void give_up(const Outputs& outputs, const Outputs& affected) {
        for (std::size_t k = 0; k < outputs.size(); ++k) {
            if (affected[k]) known_[outputs[k]].reset();
        }
    }

    void add(const Output& output, int pattern, const Output& values) {
        SparseTangent& tangent = known_[output];
        if (!values || !tangent) return;
        const PlacementScope scope(Placement{output.node().device(), output.type().dtype, true});
        (*tangent)[pattern] = plus((*tangent)[pattern], values);
        Index slots = 0;
        for (const auto& [own, unused] : *tangent) slots += element_count(patterns_[own].slots);
        dense_size_ = std::max(dense_size_, rows_of(output, batch_) * size_);
        if (!is_sparse(output, slots) || tangent->size() > machine::sparsity::most_patterns)
            tangent.reset();
    }

    Outputs tangent_of(Node& node, const TransformationPtr& rule, const Differentiated& form,
                       const Outputs& seeds) const {
        return differentiate(node, rule, {form.inputs, node.outputs(), seeds}, true, tails_);
    }

    std::optional<std::vector<Moved>> follow(Node& node, const Differentiated& form, int number,
                                             const Outputs& seeds) {
        const Pattern& pattern = patterns_[number];
        const Transformation* kind = form.transformation.get();
        Axes mixed = without(pattern.indices.axes(), names_of(pattern.slots));
        std::erase_if(mixed, [&](const Axis& axis) { return kind->passes(axis.name); });
        const auto moved_by = [&](const std::function<Output()>& make, const Outputs& given) {
            return Moved{tangent_of(node, form.transformation, form, given),
                         with_columns(make, pattern.slots)};
        };
        if (mixed.empty()) return {{{tangent_of(node, form.transformation, form, seeds), number}}};

        if (const auto* renaming = dynamic_cast<const Rename*>(kind)) {
            std::vector<Rename::Change> changes = renaming->changes();
            std::erase_if(changes,
                          [&](const auto& x) { return !pattern.indices.type().has(x.from); });
            return {{moved_by([&] { return apply<Rename>({pattern.indices}, changes); }, seeds)}};
        }
        if (const auto* lookup = dynamic_cast<const Gather*>(kind)) {
            const Output& index = form.inputs[1];
            if (!is_structure(index, batch_)) return {};
            return {{moved_by([&] { return gather(pattern.indices, lookup->indexed(), index); },
                              seeds)}};
        }
        if (assembles(*kind)) {
            std::vector<Moved> parts;
            for (std::size_t k = 0; k < seeds.size(); ++k) {
                if (!seeds[k]) continue;
                if (parts.size() == machine::sparsity::most_patterns) return {};
                Outputs alone(seeds.size());
                alone[k] = seeds[k];
                parts.push_back(
                    moved_by([&] { return in_its_block(*kind, k, pattern.indices); }, alone));
            }
            return parts;
        }
        if (const auto* sum = dynamic_cast<const Contract*>(kind))
            return keep_terms_apart(node, form, sum->over(), mixed, pattern, seeds);
        if (const auto* scatter = dynamic_cast<const Scatter*>(kind))
            return list_terms(node, *scatter, form.inputs[1], pattern, seeds[0]);
        return {};
    }

    static Axis next_slot(const Axes& slots, Index size) {
        return {text("#nonzero", slots.size()), size};
    }

    std::optional<std::vector<Moved>> keep_terms_apart(Node& node, const Differentiated& form,
                                                       Names over, const Axes& mixed,
                                                       const Pattern& pattern,
                                                       const Outputs& seeds) {
        Axes slots = pattern.slots;
        std::vector<Rename::Change> changes;
        for (const Axis& axis : mixed) {
            changes.push_back({axis.name, slots.emplace_back(next_slot(slots, axis.size))});
            std::erase(over, axis.name);
        }
        if (!is_sparse(node.output(), element_count(slots))) return {};
        const Output terms =
            tangent_of(node, std::make_shared<Contract>(seeds.size(), over), form, seeds)[0];
        const PlacementScope scope(derived_placement(node));
        return {{{{apply<Rename>({terms}, changes)},
                  with_columns([&] { return apply<Rename>({pattern.indices}, changes); }, slots)}}};
    }

    /// A scatter is a sum too. Each entry gathers its own terms, padded to the most that any has.
    std::optional<std::vector<Moved>> list_terms(Node& node, const Scatter& scatter,
                                                 const Output& index, const Pattern& pattern,
                                                 const Output& seed) {
        if (!is_structure(index, batch_) || !without(index.axes(), scatter.over()).empty())
            return {};
        Axes over;
        const Type all(DType::float64, aligned_axes({seed.type(), index.type()}));
        for (const auto& name : scatter.over()) over.push_back(all.axis(name));
        const Axis term{"#term", element_count(over)};
        const auto in_a_row = [&](const Output& x) { return assemble({x}, {{{over, 0}}}, {term}); };

        const PlacementScope scope(for_patterns);
        const Axis& to = node.output().type().axis(scatter.indexed());
        std::vector<std::vector<double>> terms(to.size);
        std::size_t most = 1;
        double position = 0;
        for (const double entry : in_a_row(index).values()) {
            if (entry >= 0 && entry < static_cast<double>(to.size)) {
                terms[static_cast<Index>(entry)].push_back(position);
                most = std::max(most, terms[static_cast<Index>(entry)].size());
            }
            ++position;
        }
        Axes slots = pattern.slots;
        slots.push_back(next_slot(slots, static_cast<Index>(most)));
        if (!is_sparse(node.output(), element_count(slots))) return {};
        std::vector<double> table;
        for (std::vector<double>& own : terms) {
            own.resize(most, -1);
            table.insert(table.end(), own.begin(), own.end());
        }
        const Output members = constant(table, {to, slots.back()});
        const int number =
            patterns_.add(gather(in_a_row(pattern.indices), term.name, members), slots);
        const PlacementScope derived(derived_placement(node));
        return {{{{gather(in_a_row(seed), term.name, members)}, number}}};
    }

    IndexPatterns& patterns_;
    Names batch_;
    double size_;
    double dense_size_;
    bool tails_;
    std::unordered_map<Output, SparseTangent> known_;
};

}  // namespace

Output counted_from(Index first, const Axes& axes) {
    std::vector<double> values(element_count(axes));
    std::iota(values.begin(), values.end(), static_cast<double>(first));
    const PlacementScope scope(for_patterns);
    return constant(values, axes);
}

std::vector<Selection> selections_of(const Output& variable, const Output& output,
                                     const Names& batch) {
    const PlacementScope scope(for_patterns);
    std::vector<Selection> found = {{variable, counted_from(1, variable.axes())}};
    OutputMap positions = {{variable, found[0].positions}};
    const DependentSubgraph subgraph({output}, {variable});
    for (Node* node : subgraph.nodes()) {
        Outputs inputs = operands(*node);
        const auto known = positions.find(inputs[0]);
        if (known == positions.end() || node->outputs().size() > 1) continue;
        const TransformationPtr kind = operation(*node);
        const bool gathers =
            dynamic_cast<const Gather*>(kind.get()) && is_structure(inputs[1], batch);
        inputs[0] = known->second;
        if (gathers || dynamic_cast<const Rename*>(kind.get())) {
            positions[node->output()] = apply_all(kind, inputs)[0];
        } else if (dynamic_cast<const Alias*>(kind.get()) && kind->differentiable(0)) {
            positions[node->output()] = inputs[0];
        }
        if (gathers && found.size() < machine::sparsity::most_patterns)
            found.push_back({node->output(), positions[node->output()]});
    }
    return found;
}

std::optional<SparseDerivatives> sparse_slopes(const Outputs& outputs, const Output& variable,
                                               const Names& batch) {
    const PlacementScope scope(placement_for(outputs));
    Outputs present = outputs;
    std::erase(present, Output());
    const DependentSubgraph subgraph(present, {variable});
    IndexPatterns patterns;
    const SparseSweep fast(subgraph, variable, batch, patterns, false);
    std::optional<SparseSweep> careful;
    if (has_tails(subgraph)) careful.emplace(subgraph, variable, batch, patterns, true);

    std::vector<SparseSlopes> found(outputs.size());
    Outputs values;
    for (std::size_t k = 0; k < outputs.size(); ++k) {
        const SparseTangent tangent = fast.of(outputs[k]);
        SparseTangent other = careful ? careful->of(outputs[k]) : tangent;
        if (!tangent || !other || other->size() != tangent->size()) return {};
        for (const auto& [pattern, own] : *tangent) {
            values.push_back(careful ? alternatives(own, (*other)[pattern]) : own);
            found[k].push_back({{}, patterns[pattern].indices, patterns[pattern].slots});
        }
    }
    values = marked_as_results(values, {variable}, Mode::forward);
    auto next = values.begin();
    for (SparseSlopes& own : found) {
        for (Nonzeros& nonzeros : own) nonzeros.values = *next++;
    }
    return SparseDerivatives{found, fast.dense_size()};
}

}  // namespace gna

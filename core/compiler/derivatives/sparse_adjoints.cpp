// Near the outputs, most entries of an array reach only one of theirs, as an event reaches one bin.
// Such an adjoint is one value for each entry, and a constant pattern that names the row to which
// it belongs. It gets the axis of the rows only where entries of several rows are added.

#include "core/compiler/derivatives/sparse_adjoints.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include "core/compiler/derivatives/chain_rule.hpp"
#include "core/compiler/derivatives/choices.hpp"
#include "core/compiler/derivatives/index_patterns.hpp"
#include "core/compiler/derivatives/sparse_slopes.hpp"
#include "core/graph/source.hpp"
#include "core/shapes/arrays/blocks.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "core/shapes/arrays/views.hpp"

namespace gna {
namespace {

class SparseSweepBack {
   public:
    SparseSweepBack(const Outputs& outputs, const Outputs& variables, Axis row, const Names& batch)
        : subgraph_(outputs, variables), row_(std::move(row)), batch_(batch), kept_(batch) {
        kept_.push_back(row_.name);
        Index first = 1;
        for (const Output& output : outputs) {
            const Axes rows = without(output.axes(), batch);
            add(output, patterns_.add(counted_from(first, rows)), broadcast(number(1), output));
            first += element_count(rows);
        }
        const std::vector<Node*>& nodes = subgraph_.nodes();
        for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) visit(**node);
    }

    Output of(const Output& variable) {
        Output all;
        for (const auto& [pattern, values] : known_[variable])
            all = plus(all, with_rows(values, pattern));
        return all;
    }

   private:
    static constexpr int dense = -1;  ///< in place of a pattern, for values along the rows

    void add(const Output& x, int pattern, const Output& values) {
        if (values) known_[x][pattern] = plus(known_[x][pattern], values);
    }

    Output with_rows(const Output& values, int pattern) const {
        if (!values || pattern == dense) return values;
        const Axes& along = patterns_[pattern].indices.axes();
        if (along.size() == 1 &&
            std::ranges::equal(patterns_[pattern].values, std::views::iota(Index{1}, row_.size + 1),
                               {}, [](double x) { return static_cast<Index>(x); }))
            return values * identity(along, {row_.name});
        const auto position = [&] {
            const PlacementScope scope(for_patterns);
            return patterns_[pattern].indices - number(1);
        };
        return apply<Scatter>({values, position()}, Names(), row_);
    }

    void visit(Node& node) {
        const Outputs own = node.outputs();
        std::map<int, Outputs> seeds;
        for (std::size_t k = 0; k < own.size(); ++k) {
            for (const auto& [pattern, values] : known_[own[k]])
                seeds.try_emplace(pattern, own.size()).first->second[k] = values;
        }
        const Differentiated form = as_differentiated(node, subgraph_, false);
        const PlacementScope scope(derived_placement(node));
        for (auto& [pattern, given] : seeds) {
            std::map<int, std::vector<bool>> wanted;  // by the pattern that each input gets
            for (int k = 0; k < std::ssize(form.inputs); ++k) {
                if (!subgraph_.varies(form.inputs[k]) || !form.transformation->differentiable(k))
                    continue;
                const int next = pattern == dense ? dense : pattern_of(form, own, k, pattern);
                if (next == dense && pattern != dense && scatters_by_row(form, pattern, given[0]))
                    continue;
                wanted.try_emplace(next, form.inputs.size()).first->second[k] = true;
            }
            for (const auto& [next, inputs] : wanted) {
                Outputs taken = given;
                for (Output& seed : taken) seed = next == dense ? with_rows(seed, pattern) : seed;
                const Outputs results =
                    differentiate(node, form.transformation,
                                  {form.inputs, own, taken, inputs, next == dense ? kept_ : batch_},
                                  false, false);
                for (std::size_t k = 0; k < inputs.size(); ++k) {
                    if (inputs[k]) add(form.inputs[k], next, results[k]);
                }
            }
        }
    }

    /// That of input k, for outputs with this one.
    int pattern_of(const Differentiated& form, const Outputs& own, int k, int pattern) {
        const Transformation& kind = *form.transformation;
        const Output& rows = patterns_[pattern].indices;
        const auto stays = [&](const Axis& axis) {
            return kind.passes(axis.name) && form.inputs[k].type().has(axis.name);
        };
        if (std::ranges::all_of(rows.axes(), stays)) return pattern;
        const bool moves =
            dynamic_cast<const Lookup*>(&kind)
                ? is_structure(form.inputs[1], batch_)
                : dynamic_cast<const Rename*>(&kind) || assembles(kind) || extracts(kind);
        const Axes axes = own[0].axes();
        if (!moves || without(axes, batch_).size() < axes.size()) return dense;

        // The rule adds up the rows that meet in an entry. They are equal if their variance is 0.
        const PlacementScope scope(for_patterns);
        std::vector<bool> only(form.inputs.size());
        only[k] = true;
        const auto summed = [&](const Output& x) {
            const Output seed = broadcast(x, counted_from(0, axes));
            return kind.adjoint({form.inputs, own, {seed}, only, {}}).value()[k];
        };
        const auto mean = [](Expr count, Expr sum, Expr squares) {
            return where(equal(count * squares, sum * sum), sum / maximum(count, 1), -1);
        };
        const Output counted = map(
            "Counted", [](Expr x) { return minimum(x, 1); }, rows);
        const Output found = map("Row", mean, summed(counted), summed(rows), summed(rows * rows));
        return std::ranges::count(found.values(), -1) > 0 ? dense : patterns_.add(found);
    }

    /// The adjoint of a gather is one scatter, into each row's copy of the table.
    bool scatters_by_row(const Differentiated& form, int pattern, const Output& values) {
        const auto* lookup = dynamic_cast<const Gather*>(form.transformation.get());
        if (!lookup || !is_structure(form.inputs[1], batch_)) return false;
        const Output& table = form.inputs[0];
        const Axis& indexed = table.type().axis(lookup->indexed());
        const auto key = [&] {
            const auto size = static_cast<double>(indexed.size);
            const auto joined = [&](Expr row, Expr at) {
                return where(both(both(at >= 0, at < size), row > 0), (row - 1) * size + at, -1);
            };
            const PlacementScope scope(for_patterns);
            return map("Key", joined, patterns_[pattern].indices, form.inputs[1]);
        };
        const Axis both_axes{"#row and entry", row_.size * indexed.size};
        const Names over = names_of(without(form.inputs[1].axes(), names_of(table.axes())));
        const Output sums = apply<Scatter>({values, key()}, over, both_axes);
        add(table, dense, extract(sums, {{{row_, indexed}, 0}}, {both_axes.name}));
        return true;
    }

    DependentSubgraph subgraph_;
    Axis row_;
    Names batch_;
    Names kept_;
    IndexPatterns patterns_;
    std::unordered_map<Output, std::map<int, Output>> known_;
};

}  // namespace

Outputs sparse_adjoints(const Outputs& outputs, const Outputs& variables, const Axis& row,
                        const Names& batch) {
    const PlacementScope scope(placement_for(outputs));
    SparseSweepBack sweep(outputs, variables, row, batch);
    Outputs found;
    for (const Output& variable : variables) found.push_back(sweep.of(variable));
    return found;
}

}  // namespace gna

#include "core/drivers/objective/sparse_curvature.hpp"

#include <algorithm>
#include <map>

#include "core/compiler/derivatives/derivatives.hpp"
#include "core/compiler/derivatives/sparse_slopes.hpp"
#include "core/graph/source.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "core/shapes/arrays/views.hpp"
#include "core/shapes/machine.hpp"

namespace gna {
namespace {

const Placement on_the_host{Device::cpu, DType::float64};

/// Entries of a matrix B. The curvature is the sum of B + B^T over all of these.
struct Triplets {
    Output values;
    Output rows;  ///< as in `Nonzeros`, but among the elements of all variables
    Output columns;

    Axes axes() const { return aligned_axes({rows.type(), columns.type()}); }
};

Output shifted(const Output& columns, Index offset) {
    const PlacementScope scope(on_the_host);
    const auto shift = [&](Expr x) { return where(x > 0, x + static_cast<double>(offset), 0); };
    return map("Shift", shift, columns);
}

/// With other names for its slots, so that it can be multiplied with itself.
Nonzeros with_primed_slots(const Nonzeros& nonzeros) {
    const Names names = names_of(nonzeros.slots);
    Axes slots;
    for (const Axis& slot : nonzeros.slots) slots.push_back(slot.primed());
    const Output values = rename(nonzeros.values, names, primed(names));
    const PlacementScope scope(on_the_host);
    return {values, rename(nonzeros.columns, names, primed(names)), slots};
}

class SparseCurvature {
   public:
    SparseCurvature(const Output& statistic, const Outputs& variables, const Decomposition& parts)
        : statistic_(statistic),
          batch_(names_of(statistic.axes())),
          variables_(variables),
          flat_(variables),
          parts_(parts),
          jacobians_(parts.predictions.size()) {
        for (std::size_t k = 0; k < variables.size(); ++k) {
            if (variables[k].type().size() < machine::sparsity::least_elements) continue;
            for (std::size_t p = 0; p < jacobians_.size(); ++p) try_jacobian(p, k);
        }
        try_hessian();
    }

    /// The largest array that dense derivatives would have, and the flops of their curvature.
    double spared() const { return spared_; }
    double spared_flops() const { return spared_flops_; }

    std::vector<Triplets> triplets() {
        for (std::size_t p = 0; p < jacobians_.size(); ++p) {
            const SparseSlopes jacobian = whole_jacobian(p);
            for (const CurvatureTerm& term : parts_.terms) {
                if (term.prediction == parts_.predictions[p]) add_term(term, jacobian);
            }
        }
        add_dense_hessian();
        return triplets_;
    }

   private:
    /// A weight with a covariance mixes the rows, and so makes them dense.
    bool is_weighed_row_by_row(const Output& prediction, const Nonzeros& part) const {
        const Axes rows = without(part.columns.axes(), names_of(part.slots));
        return std::ranges::all_of(parts_.terms, [&](const CurvatureTerm& term) {
            if (term.prediction != prediction) return true;
            const Output weighed = term.weigh(part.values);
            const DependentSubgraph weight({weighed}, {part.values});
            return std::ranges::all_of(rows, [&](const Axis& x) { return weight.passes(x.name); });
        });
    }

    void try_jacobian(std::size_t number, std::size_t variable) {
        const Output& prediction = parts_.predictions[number];
        auto found = sparse_slopes({prediction}, variables_[variable], batch_);
        const auto stays_sparse = [&](const Nonzeros& part) {
            return is_weighed_row_by_row(prediction, part);
        };
        if (!found || !std::ranges::all_of(found->outputs[0], stays_sparse)) return;
        Index slots = 0;
        for (const Nonzeros& part : found->outputs[0]) slots += element_count(part.slots);
        if (slots * machine::sparsity::least_saving > variables_[variable].type().size()) return;
        if (slots > 0) spare(*found, 2.0 * static_cast<double>(flat_.size()));
        jacobians_[number][variables_[variable]] = std::move(found->outputs[0]);
    }

    void spare(const SparseDerivatives& found, double flops_an_entry) {
        spared_ = std::max(spared_, found.dense_size);
        spared_flops_ += flops_an_entry * found.dense_size;
    }

    /// A large variable's sweep gives its blocks with itself and with those that were found sparse
    /// before it. The dense sweeps of the others give the rest. The rows of a block are the
    /// slopes in each selection of a variable, so that no scatter has to add them up first.
    void try_hessian() {
        std::vector<std::size_t> by_size;
        for (std::size_t k = 0; k < variables_.size(); ++k) {
            if (parts_.slopes[k] &&
                variables_[k].type().size() >= machine::sparsity::least_elements)
                by_size.push_back(k);
        }
        std::ranges::stable_sort(by_size, std::greater(),
                                 [&](std::size_t k) { return variables_[k].type().size(); });
        Outputs slopes;
        Outputs rows;
        for (const std::size_t k : by_size) {
            const std::size_t earlier = slopes.size();
            Outputs selected;
            for (const Selection& selection : selections_of(variables_[k], statistic_, batch_)) {
                selected.push_back(selection.values);
                rows.push_back(shifted(selection.positions, flat_.offset(k)));
            }
            std::ranges::copy(parts_.slopes_of_rest(statistic_, selected), back_inserter(slopes));
            const auto found = sparse_slopes(slopes, variables_[k], batch_);
            if (!found) {
                slopes.resize(earlier);
                rows.resize(earlier);
                continue;
            }
            sparse_in_rest_.push_back(k);
            spare(*found, machine::sparsity::swept_flops);
            for (std::size_t r = 0; r < rows.size(); ++r) {
                for (const Nonzeros& part : found->outputs[r]) {
                    triplets_.push_back({(r < earlier ? 1 : 0.5) * part.values, rows[r],
                                         shifted(part.columns, flat_.offset(k))});
                }
            }
        }
    }

    Output own_rows(std::size_t k) const {
        return counted_from(flat_.offset(k) + 1, variables_[k].axes());
    }

    void add_dense_hessian() {
        Outputs rest;
        for (std::size_t k = 0; k < variables_.size(); ++k) {
            if (parts_.slopes[k] && !std::ranges::count(sparse_in_rest_, k))
                rest.push_back(variables_[k]);
        }
        const OutputSet dense(rest.begin(), rest.end());
        Outputs rows = parts_.slopes;
        for (const Sweep& sweep :
             flat_.sweeps([&](const Output& x) { return dense.contains(x); })) {
            const Slopes found = slopes(rows, sweep);
            const Output columns = counted_from(sweep.offset + 1, found.directions);
            for (std::size_t k = 0; k < rows.size(); ++k) {
                const bool own = std::ranges::count(sweep.variables, variables_[k]) > 0;
                if (found.outputs[k])
                    triplets_.push_back({(own ? 0.5 : 1) * found.outputs[k], own_rows(k), columns});
                if (own) rows[k] = {};  // Later sweeps would give the mirrored blocks.
            }
        }
    }

    /// The sparse parts, and one for all variables that are dense.
    SparseSlopes whole_jacobian(std::size_t number) const {
        const Output& prediction = parts_.predictions[number];
        const auto nodes = upstream({prediction});
        const std::unordered_set<const Node*> behind(nodes.begin(), nodes.end());
        Outputs pieces;
        std::vector<Block> blocks;
        std::vector<double> columns;
        for (const Sweep& sweep : flat_.sweeps([&](const Output& x) {
                 return behind.contains(&x.node()) && !jacobians_[number].contains(x);
             })) {
            const Slopes piece = slopes({prediction}, sweep);
            if (!piece.outputs[0]) continue;
            pieces.push_back(piece.outputs[0]);
            blocks.push_back({{piece.directions, std::ssize(columns)}});
            for (Index k = 0; k < element_count(piece.directions); ++k)
                columns.push_back(static_cast<double>(sweep.offset + k + 1));
        }
        SparseSlopes all;
        if (!pieces.empty()) {
            const Axes slots = {{"#dense", std::ssize(columns)}};
            const Output values = assemble(pieces, blocks, slots);
            const PlacementScope scope(on_the_host);
            all.push_back({values, constant(columns, slots), slots});
        }
        for (std::size_t k = 0; k < variables_.size(); ++k) {
            const auto found = jacobians_[number].find(variables_[k]);
            if (found == jacobians_[number].end()) continue;
            for (const Nonzeros& part : found->second)
                all.push_back({part.values, shifted(part.columns, flat_.offset(k)), part.slots});
        }
        return all;
    }

    void add_term(const CurvatureTerm& term, const SparseSlopes& jacobian) {
        for (std::size_t right = 0; right < jacobian.size(); ++right) {
            const Nonzeros other = with_primed_slots(jacobian[right]);
            const Output weighed = term.weigh(other.values);
            for (std::size_t left = 0; left <= right; ++left) {
                Triplets block{{}, jacobian[left].columns, other.columns};
                Names over = term.over(statistic_);
                const Axes kept = block.axes();
                std::erase_if(over, [&](const std::string& name) { return find(kept, name); });
                const Output scale = left == right ? 0.5 * term.scale : term.scale;
                block.values = contract({jacobian[left].values, weighed, scale}, over);
                triplets_.push_back(block);
            }
        }
    }

    Output statistic_;
    Names batch_;
    Outputs variables_;
    FlatVariables flat_;
    const Decomposition& parts_;
    std::vector<std::unordered_map<Output, SparseSlopes>> jacobians_;
    std::vector<std::size_t> sparse_in_rest_;
    std::vector<Triplets> triplets_;
    double spared_ = 0;
    double spared_flops_ = 0;
};

/// All values of the triplets in one row, and for each the key of `SparsePattern`, or -1.
std::pair<Output, std::vector<double>> in_one_row(const std::vector<Triplets>& all, Index n) {
    const auto key = [&](Expr row, Expr column) {
        const Expr least = minimum(row, column);
        return where(least > 0, (least - 1) * static_cast<double>(n) + (maximum(row, column) - 1),
                     -1);
    };
    Outputs pieces;
    std::vector<Block> blocks;
    std::vector<double> keys;
    for (const Triplets& block : all) {
        const PlacementScope scope(on_the_host);
        // In the order of the values in memory, which are then copied as they lie.
        Output own = map("Key", key, block.rows, block.columns);
        own = transpose(own, own.type().memory_order());
        pieces.push_back(block.values);
        blocks.push_back({{own.axes(), std::ssize(keys)}});
        const std::vector<double> values = own.values();
        keys.insert(keys.end(), values.begin(), values.end());
    }
    return {assemble(pieces, blocks, {{"#triplet", std::ssize(keys)}}), std::move(keys)};
}

Output summed_into(const Output& values, const std::vector<double>& places, const Axis& to) {
    const Axis& triplet = values.type().axis("#triplet");
    return apply<Scatter>({values, constant(places, {triplet})}, Names{triplet.name}, to);
}

/// Whether a search is faster on the sparse matrix than on the dense one.
bool suits_sparse_matrix(const SparsePattern& pattern, Device device) {
    const Index n = pattern.size();
    const bool cpu = device == Device::cpu;
    return n > machine::sparsity::most_dense ||
           (n >= (cpu ? machine::sparsity::least_on_cpu : machine::sparsity::least_on_gpu) &&
            pattern.entries() * machine::sparsity::least_saving <= n * n);
}

}  // namespace

std::optional<Expansion> expand_sparsely(const Output& statistic, const Outputs& variables,
                                         const Decomposition& parts, const Axis& axis,
                                         Device device) {
    SparseCurvature curvature(statistic, variables, parts);
    if (curvature.spared() == 0) return {};
    const std::vector<Triplets> triplets = curvature.triplets();
    const Index n = axis.size;
    const double square = static_cast<double>(n) * static_cast<double>(n);
    double count = 0;
    for (const Triplets& block : triplets)
        count += static_cast<double>(element_count(block.axes()));
    const bool spares_much = curvature.spared() >= machine::sparsity::least_saving * square;
    const double dense_flops = curvature.spared_flops() + square * static_cast<double>(n) / 3;
    if (count > machine::sparsity::most_triplets ||
        count * machine::sparsity::triplet_flops > dense_flops ||
        (!spares_much && count * machine::sparsity::least_saving > square))
        return {};

    auto [values, keys] = in_one_row(triplets, n);
    std::vector<double> places = keys;
    auto pattern = std::make_shared<const SparsePattern>(n, std::vector{std::span(places)});
    const bool sparse = suits_sparse_matrix(*pattern, device);
    if (!sparse && !spares_much) return {};

    Expansion expansion{assemble_gradient(adjoints(statistic, variables), variables, axis),
                        {},
                        parts.terms.empty(),
                        parts.only_terms(),
                        {},
                        curvature.spared()};
    if (sparse) {
        const Axis entry{entry_axis, pattern->entries()};
        std::vector<double> mirrored(entry.size, 1);
        for (Index i = 0; i < n; ++i) mirrored[pattern->diagonal(i)] = 2;
        expansion.matrix = summed_into(values, places, entry) * constant(mirrored, {entry});
        expansion.pattern = std::move(pattern);
        return expansion;
    }
    const Axis other = axis.primed();
    const Output half =
        extract(summed_into(values, keys, {entry_axis, n * n}), {{{axis, other}, 0}}, {entry_axis});
    expansion.matrix = half + rename(half, {axis.name, other.name}, {other.name, axis.name});
    return expansion;
}

}  // namespace gna

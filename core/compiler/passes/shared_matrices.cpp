#include "core/compiler/passes/shared_matrices.hpp"

#include <algorithm>
#include <map>

#include "core/compiler/rewrite.hpp"
#include "core/shapes/arrays/blocks.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/machine.hpp"

namespace gna {
namespace {

struct Product {
    Node* node;
    Output matrix;
    Output vector;
    Names summed;
    bool early;
};

std::optional<Product> as_product(Node& node, const DependentSubgraph& subgraph) {
    const auto* sum = dynamic_cast<const Contract*>(node.transformation().get());
    if (!sum || sum->unrolled() || node.inputs().size() != 2) return {};
    const int fixed = subgraph.varies(node.inputs()[0]) ? 1 : 0;
    const Output& matrix = node.inputs()[fixed];
    const Output& vector = node.inputs()[1 - fixed];
    // The matrix may be a stack of them, along axes that the vector and the result have too.
    const Axes stacked = without(vector.axes(), sum->over());
    const Index count = std::max<Index>(element_count(stacked), 1);
    const Index columns = vector.type().size() / count;
    const Index rows = node.output().type().size() / count;
    if (subgraph.varies(matrix) || vector.axes().size() != stacked.size() + sum->over().size() ||
        !without(vector.axes(), names_of(matrix.axes())).empty() ||
        static_cast<double>(matrix.type().size()) < machine::cpu::cached_elements ||
        std::min(rows, columns) < machine::gemm::shared_side)
        return {};
    return Product{&node, matrix, vector, sum->over(), false};
}

bool go_together(const Product& a, const Product& b) {
    return a.matrix == b.matrix && a.early == b.early &&
           a.node->precision() == b.node->precision() &&
           a.vector.type().dtype == b.vector.type().dtype &&
           std::ranges::is_permutation(a.summed, b.summed) &&
           std::ranges::is_permutation(names_of(a.vector.axes()), names_of(b.vector.axes()));
}

/// The nodes with equally many products behind them. None of those products reads another.
struct Level {
    std::vector<Node*> others;
    std::vector<std::vector<Product>> groups;
};

std::map<int, Level> levels_of(const DependentSubgraph& subgraph, const Outputs& early_outputs) {
    const std::vector<Node*> behind = upstream(early_outputs);
    const std::unordered_set<const Node*> early(behind.begin(), behind.end());
    std::unordered_map<const Node*, int> after;
    std::map<int, Level> levels;
    for (Node* node : subgraph.nodes()) {
        int depth = 0;
        for (const Output& input : operands(*node)) depth = std::max(depth, after[&input.node()]);
        std::optional<Product> product = as_product(*node, subgraph);
        after[node] = depth + (product ? 1 : 0);
        Level& level = levels[depth];
        if (!product) {
            level.others.push_back(node);
            continue;
        }
        product->early = early.contains(node);
        const auto group = std::ranges::find_if(
            level.groups, [&](const auto& members) { return go_together(members[0], *product); });
        (group == level.groups.end() ? level.groups.emplace_back() : *group).push_back(*product);
    }
    return levels;
}

Outputs joined(const std::vector<Product>& group, const Outputs& vectors, const std::string& name) {
    const Product& first = group[0];
    const PlacementScope scope(derived_placement(*first.node));
    std::vector<Block> blocks;
    for (Index k = 0; k < std::ssize(group); ++k) blocks.push_back({{{}, k}});
    // Vectors of zeros cost a matrix product less than a plain loop would lose.
    const auto least = static_cast<Index>(machine::gemm::shortest_side);
    const Output stacked = assemble(vectors, blocks, {{name, std::max(std::ssize(group), least)}});
    const Output all = contract({first.matrix, stacked}, first.summed).named(first.node->name());
    Outputs results;
    for (std::size_t k = 0; k < group.size(); ++k)
        results.push_back(extract(all, blocks[k], {name}).named(group[k].node->name()));
    return results;
}

}  // namespace

Outputs share_matrices(const Outputs& outputs, const Outputs& vary, std::size_t early_results) {
    const DependentSubgraph subgraph(outputs, vary);
    const auto is_product = [&](Node* node) { return as_product(*node, subgraph).has_value(); };
    if (std::ranges::count_if(subgraph.nodes(), is_product) < machine::gemm::shared_vectors)
        return outputs;

    const Outputs early(outputs.begin(), outputs.begin() + static_cast<Index>(early_results));
    const std::string name = fresh_name("#vector", upstream(outputs));
    OutputMap current;
    for (const auto& [depth, level] : levels_of(subgraph, early)) {
        for (Node* node : level.others) copy_if_changed(*node, current);
        for (const std::vector<Product>& group : level.groups) {
            if (std::ssize(group) < machine::gemm::shared_vectors) {
                for (const Product& product : group) copy_if_changed(*product.node, current);
                continue;
            }
            Outputs vectors;
            for (const Product& product : group) vectors.push_back(product.vector);
            const Outputs results = joined(group, looked_up(vectors, current), name);
            for (std::size_t k = 0; k < group.size(); ++k)
                current.emplace(group[k].node->output(), results[k]);
        }
    }
    return looked_up(outputs, current);
}

}  // namespace gna

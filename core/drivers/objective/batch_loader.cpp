#include "core/drivers/objective/batch_loader.hpp"

#include <algorithm>

#include "core/compiler/rewrite.hpp"
#include "core/graph/source.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "core/shapes/arrays/views.hpp"
#include "core/shapes/machine.hpp"

namespace gna {
namespace {

/// Whether each entry of the batch comes from the same entry of its operands.
bool is_entrywise(const Output& output, const Axes& batch) {
    const Outputs from = operands(output.node());
    return output.type().has_any(batch) && std::ranges::all_of(batch, [&](const Axis& axis) {
               const auto has = [&](const Output& x) { return x.type().has(axis.name); };
               return has(output) == std::ranges::any_of(from, has) &&
                      (!has(output) || operation(output.node())->passes(axis.name));
           });
}

}  // namespace

Output at_entries(Output array, const Axes& batch, const Outputs& entries) {
    for (std::size_t a = 0; a < batch.size(); ++a) {
        if (array.type().has(batch[a].name))
            array = apply<Pick>({array, entries[a]}, batch[a].name);
    }
    return array;
}

Outputs rename_what_remains(const Node& node, const Outputs& inputs) {
    const auto* rename = dynamic_cast<const Rename*>(node.transformation().get());
    return rename ? Outputs{apply<Rename>(inputs, rename->changes()).named(node.name())}
                  : Outputs();
}

BatchLoader::BatchLoader(const Outputs& arrays, const Axes& batch, Device device)
    : device_(device) {
    Index each = 0;
    for (const Output& array : arrays) {
        if (array.type().bytes() <= machine::fits::held_bytes || !is_entrywise(array, batch))
            continue;
        arrays_.push_back(array);
        each += element_count(without(array.axes(), names_of(batch))) * size_of(array.type().dtype);
    }
    if (arrays_.empty()) return;
    length_ = std::max<Index>(machine::fits::stretch_bytes / each, 1);

    Outputs entries;
    for (const Axis& axis : batch) {
        entries.push_back(placeholder(Type(DType::float64, {{axis_name, length_}}), axis.name));
        positions_.emplace_back(length_);
    }
    OutputMap replaced;
    const auto nodes = upstream(arrays_, [&](const Output& output) {
        if (is_entrywise(output, batch)) return false;
        if (output.type().has_any(batch) && !replaced.contains(output))
            replaced[output] = at_entries(output, batch, entries);
        return true;
    });
    const Outputs results = rewrite(arrays_, nodes, replaced, rename_what_remains);
    for (const Output& result : results) {
        stretches_.push_back(placeholder(result.type(), result.name()));
        results_.emplace_back(result.type().size(), result.type().dtype);
    }
    plan_.emplace(results, entries, FoldOptions{device});
}

std::vector<const void*> BatchLoader::load(
    const std::function<double(Index, std::size_t)>& position) {
    std::vector<const void*> inputs;
    for (std::size_t a = 0; a < positions_.size(); ++a) {
        auto* places = static_cast<double*>(positions_[a].write(Device::cpu));
        for (Index k = 0; k < length_; ++k) places[k] = position(k, a);
        inputs.push_back(positions_[a].read(device_));
    }
    std::vector<void*> results;
    results.reserve(results_.size());
    for (GpuArray& result : results_) results.push_back(result.write(device_));
    plan_->run(inputs, results);
    return {results.begin(), results.end()};
}

}  // namespace gna

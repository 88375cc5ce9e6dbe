#include "core/drivers/fit/snapshot.hpp"

#include "core/graph/layout.hpp"
#include "core/graph/traversal.hpp"

namespace gna {

Outputs settable_behind(const Output& output, const Outputs& left_out) {
    const OutputSet others(left_out.begin(), left_out.end());
    Outputs found;
    for (Node* node : upstream({output}, [&](const Output& x) { return others.contains(x); })) {
        const auto* source = dynamic_cast<const Source*>(node);
        if (source && source->settable()) found.push_back(node->output());
    }
    return found;
}

Snapshot::Snapshot(const Outputs& sources) {
    const GraphLock lock(sources);
    values_.reserve(sources.size());
    for (const Output& source : sources)
        values_.emplace_back(source, source.node().array(0).share(Device::cpu));
}

std::vector<std::pair<Output, std::vector<double>>> Snapshot::changed() const {
    std::vector<std::pair<Output, std::vector<double>>> found;
    for (const auto& [source, memory] : values_) {
        // Memory that is held never changes, so a source that still has it was not set.
        if (source.read(Device::cpu) == memory.get()) continue;
        std::vector<double> values(source.type().size());
        rearrange(memory.get(), source.type(), values.data(),
                  source.type().row_major().as(DType::float64));
        found.emplace_back(source, std::move(values));
    }
    return found;
}

Snapshot::Visit::Visit(const Snapshot& snapshot) : Visit() {
    for (const auto& [source, values] : snapshot.changed()) set(source, values);
}

void Snapshot::Visit::set(const Output& source, std::span<const double> values) {
    present_.emplace_back(source, source.values());
    static_cast<Source&>(source.node()).set(values);
}

Snapshot::Visit::~Visit() {
    for (auto entry = present_.rbegin(); entry != present_.rend(); ++entry) {
        static_cast<Source&>(entry->first.node()).set(entry->second);
    }
}

}  // namespace gna

#include "core/drivers/fit/snapshot.hpp"

#include "core/graph/layout.hpp"
#include "core/graph/traversal.hpp"

namespace gna {

Snapshot::Snapshot(const Output& output) {
    for (Node* node : upstream({output})) {
        const auto* source = dynamic_cast<const Source*>(node);
        if (source && source->settable())
            values_.emplace_back(node->output(), node->output().share());
    }
}

void Snapshot::forget(const Output& source) {
    std::erase_if(values_, [&](const auto& entry) { return entry.first == source; });
}

Snapshot::Visit::Visit(const Snapshot& snapshot) : Visit() {
    for (const auto& [source, memory] : snapshot.values_) {
        // Memory that is held never changes, so a source that still has it was not set.
        if (source.read(Device::cpu) == memory.get()) continue;
        std::vector<double> values(source.type().size());
        rearrange(memory.get(), source.type(), values.data(),
                  source.type().row_major().as(DType::float64));
        set(source, values);
    }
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

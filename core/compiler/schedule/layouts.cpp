#include "core/compiler/schedule/layouts.hpp"

#include <algorithm>

#include "core/shapes/machine.hpp"

namespace gna {
namespace {

using Step = Schedule::Step;

/// `type`, which is `from` under other names, laid out like `to`.
std::optional<Type> relaid(Type type, const Type& from, const Type& to) {
    for (std::size_t k = 0; k < type.axes.size(); ++k) {
        if (type.axes[k].size == 1) continue;
        const auto same = std::ranges::find_if(from.axes, [&](const Axis& axis) {
            return axis.size == type.axes[k].size && from.stride(axis.name) == type.strides[k];
        });
        if (same == from.axes.end()) return {};
        type.strides[k] = to.stride(same->name);
    }
    return type;
}

bool spare(std::vector<Step>& steps, const Step& conversion) {
    const Type from = conversion.signature.inputs[0];
    const Type to = conversion.signature.outputs[0];
    const Schedule::Slot source = conversion.inputs[0];
    if (source.kind != Schedule::Slot::Kind::buffer ||
        from.size() < machine::gpu::converted_elements || from.dtype != to.dtype ||
        to.stride(from.memory_order().back()) != 1)
        return false;
    std::vector<std::pair<Type*, Type>> changes;
    for (Step& step : steps) {
        for (const auto& [slots, types] : {std::pair(&step.inputs, &step.signature.inputs),
                                           std::pair(&step.outputs, &step.signature.outputs)}) {
            for (std::size_t k = 0; k < slots->size(); ++k) {
                if ((*slots)[k] != source) continue;
                const auto type = relaid((*types)[k], from, to);
                if (!type || !step.transformation->takes_any_layout(step.signature)) return false;
                changes.emplace_back(&(*types)[k], *type);
            }
        }
    }
    for (auto& [place, type] : changes) *place = std::move(type);
    return true;
}

}  // namespace

void spare_conversions(std::vector<Step>& steps, std::vector<Schedule::Slot>& results) {
    for (auto step = steps.begin(); step != steps.end();) {
        if (step->transformation->kind() != "Convert" ||
            std::ranges::count(results, step->inputs[0]) || !spare(steps, *step)) {
            ++step;
            continue;
        }
        const Schedule::Slot source = step->inputs[0];
        const Schedule::Slot copy = step->outputs[0];
        step = steps.erase(step);
        for (Step& reader : steps) std::ranges::replace(reader.inputs, copy, source);
        std::ranges::replace(results, copy, source);
    }
}

}  // namespace gna

#include "core/shapes/arrays/stages.hpp"

#include <algorithm>
#include <bit>

#include "cugna/gpu_array.hpp"

namespace gna {
namespace {

using Mask = std::uint32_t;

/// Each stage reads the inputs and the scratch arrays, which follow them, and writes to the latter;
/// the last one writes the outputs.
class Stages : public Call {
   public:
    Stages(Device device, std::size_t inputs) : device_(device), inputs_(inputs) {}

    void run(const void* const* inputs, void* const* outputs) override {
        readable_.assign(inputs, inputs + inputs_);
        writable_.clear();
        for (GpuArray& array : scratch) {
            writable_.push_back(array.write(device_));
            readable_.push_back(writable_.back());
        }
        for (const auto& call : calls)
            call->run(readable_.data(), call == calls.back() ? outputs : writable_.data());
    }

    std::vector<GpuArray> scratch;
    std::vector<std::unique_ptr<Call>> calls;

   private:
    Device device_;
    std::size_t inputs_;
    std::vector<const void*> readable_;
    std::vector<void*> writable_;
};

}  // namespace

std::unique_ptr<Call> prepare_in_stages(const Nest& nest, Device device) {
    const Formula& formula = nest.formula;
    const Axes& axes = nest.results[0].type.axes;
    const auto axes_of = [&](Mask mask) {
        Axes chosen;
        for (std::size_t k = 0; k < axes.size(); ++k) {
            if (mask >> k & 1) chosen.push_back(axes[k]);
        }
        return chosen;
    };

    std::vector<int> roots;
    for (const auto& result : nest.results) roots.push_back(result.value);
    const auto needed = formula.needed(roots);
    std::vector<Mask> masks(formula.size());
    std::map<std::pair<int, Mask>, std::vector<int>> hoisted;  // fewer axes first
    for (int id = 0; id < formula.size(); ++id) {
        if (!needed[id]) continue;
        for (std::size_t k = 0; k < axes.size() && formula[id].op == Op::input; ++k) {
            masks[id] |= nest.inputs[formula[id].slot].has(axes[k].name) ? Mask(1) << k : 0;
        }
        for (const int operand : formula[id].operands)
            masks[id] |= operand < 0 ? 0 : masks[operand];
        for (const int operand : formula[id].operands) {
            if (operand < 0 || masks[operand] == masks[id] || formula[operand].operands[0] < 0)
                continue;
            const auto repeats =
                element_count(axes_of(masks[id])) - element_count(axes_of(masks[operand]));
            const double stage_cost = device == Device::cpu ? 500 : 2e7;
            if (static_cast<double>(repeats) * formula.cost({operand}) < stage_cost) continue;
            auto& members = hoisted[{std::popcount(masks[operand]), masks[operand]}];
            if (std::ranges::count(members, operand) == 0) members.push_back(operand);
        }
    }
    if (hoisted.empty()) return prepare(nest, device);

    auto stages = std::make_unique<Stages>(device, nest.inputs.size());
    std::vector<Type> arrays = nest.inputs;
    std::map<int, int> slots;  // of the instructions that are already in scratch arrays
    const auto add_stage = [&](const std::vector<int>& values, std::vector<Nest::Result> results) {
        Nest stage{nest.dtype, {}, std::vector<Type>(arrays.size()), std::move(results)};
        const Exprs copies = stage.formula.import(formula, values, [&](int id) {
            const int slot = slots.contains(id) ? slots[id] : formula[id].slot;
            if (slot < 0) return Expr{};
            stage.inputs[slot] = arrays[slot];
            return stage.formula.input(slot);
        });
        for (std::size_t k = 0; k < copies.size(); ++k) stage.results[k].value = copies[k].id;
        stages->calls.push_back(prepare(stage, device));
    };
    for (const auto& [key, members] : hoisted) {
        const Type type(nest.dtype, axes_of(key.second));
        std::vector<Nest::Result> results;
        for (const int id : members) {
            results.push_back({id, static_cast<int>(stages->scratch.size()), type});
            stages->scratch.emplace_back(type.size(), type.dtype);
        }
        add_stage(members, results);
        for (const int id : members) {
            slots[id] = static_cast<int>(arrays.size());
            arrays.push_back(type);
        }
    }
    add_stage(roots, nest.results);
    return stages;
}

}  // namespace gna

#include "core/compiler/schedule/strip_mining.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "core/compiler/passes/chains.hpp"
#include "core/compiler/passes/fused.hpp"
#include "core/compiler/schedule/strips.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "core/shapes/machine.hpp"

namespace gna {
namespace {

using StepList = std::vector<Schedule::Step>;
using SlotKey = std::pair<Schedule::Slot::Kind, int>;

SlotKey key_of_slot(Schedule::Slot slot) { return {slot.kind, slot.index}; }

/// Whether each of its outputs follows the entries one by one, or is a sum over them.
bool is_loop_along(const Schedule::Step& step, const std::string& axis) {
    const Transformation& kind = *step.transformation;
    if (const auto* lookup = dynamic_cast<const Lookup*>(&kind)) return lookup->indexed() != axis;
    // A cast to float32 judges its array as a whole.
    if (kind.kind() == "Convert")
        return step.signature.inputs[0].dtype == step.signature.outputs[0].dtype;
    return dynamic_cast<const Map*>(&kind) || dynamic_cast<const Contract*>(&kind) ||
           dynamic_cast<const Chain*>(&kind) || is_fused_along(kind, axis) ||
           (kind.kind() == "Gram" && !step.signature.outputs[0].has(axis));
}

/// The longest axis of the step, if it can run in strips along that.
std::optional<Axis> long_axis_of(const Schedule::Step& step) {
    Axis longest;
    bool has_twin = false;
    for (const auto* types : {&step.signature.inputs, &step.signature.outputs}) {
        for (const Type& type : *types) {
            for (const Axis& axis : type.axes) {
                has_twin = axis.size == longest.size ? has_twin || axis.name != longest.name
                                                     : has_twin && axis.size < longest.size;
                if (axis.size > longest.size) longest = axis;
            }
        }
    }
    if (longest.size < machine::strips::shortest_axis || has_twin ||
        step.node->device() != Device::cpu || !is_loop_along(step, longest.name))
        return {};
    const auto is_large_sum = [&](const Type& type) {
        return !type.has(longest.name) && type.size() > machine::strips::largest_sum;
    };
    if (std::ranges::any_of(step.signature.outputs, is_large_sum)) return {};
    return longest;
}

class StripMiner {
   public:
    StripMiner(const StepList& steps, const std::vector<Schedule::Slot>& results) {
        for (const Schedule::Slot slot : results) ++readers_[key_of_slot(slot)];
        const auto is_result = [&](Schedule::Slot slot) {
            return std::ranges::count(results, slot);
        };
        for (const Schedule::Step& step : steps) {
            for (const Schedule::Slot slot : step.inputs) ++readers_[key_of_slot(slot)];
            for (std::size_t k = 0; k < step.outputs.size(); ++k) {
                if (!is_result(step.outputs[k])) continue;
                for (const Axis& axis : step.signature.outputs[k].axes) returned_.insert(axis.size);
            }
        }
    }

    void mine(StepList left, StepList& done) const {
        while (!left.empty()) left = take_first_group(std::move(left), done);
    }

   private:
    /// Steps that need nothing of the group go before it. Gives those that must wait for it.
    StepList take_first_group(StepList steps, StepList& done) const {
        StepList group;
        StepList waiting;
        Axis along;
        std::set<SlotKey> in_strips;
        std::set<SlotKey> later;
        for (Schedule::Step& step : steps) {
            const auto reads = [&](const std::set<SlotKey>& slots) {
                return std::ranges::any_of(
                    step.inputs, [&](Schedule::Slot x) { return slots.contains(key_of_slot(x)); });
            };
            std::optional<Axis> axis = long_axis_of(step);
            if (axis && returned_.contains(axis->size)) axis.reset();
            if (axis && group.empty()) along = *axis;
            const bool joins = axis && axis->size == along.size && !reads(later) &&
                               (axis->name == along.name || reads(in_strips));
            // Other long steps wait too, since they may start a group.
            const bool waits = !joins && (axis || reads(later) || reads(in_strips));
            for (std::size_t k = 0; k < step.outputs.size() && (joins || waits); ++k) {
                const bool has_strips = joins && step.signature.outputs[k].has(axis->name);
                (has_strips ? in_strips : later).insert(key_of_slot(step.outputs[k]));
            }
            (joins ? group : waits ? waiting : done).push_back(std::move(step));
        }
        add_group(std::move(group), along.size, done);
        return waiting;
    }

    void add_group(StepList parts, Index size, StepList& done) const {
        Schedule::Step whole;
        std::map<SlotKey, int> read;
        std::set<SlotKey> seen;
        double width = 0;  // the bytes for one entry of the axis
        const auto is_new = [&](Schedule::Slot slot, const Type& type) {
            if (!seen.insert(key_of_slot(slot)).second) return false;
            if (axis_of_size(type, size))
                width += static_cast<double>(type.bytes()) / static_cast<double>(size);
            return true;
        };
        for (const Schedule::Step& part : parts) {
            for (std::size_t k = 0; k < part.inputs.size(); ++k) {
                ++read[key_of_slot(part.inputs[k])];
                if (!is_new(part.inputs[k], part.signature.inputs[k])) continue;
                whole.inputs.push_back(part.inputs[k]);
                whole.signature.inputs.push_back(part.signature.inputs[k]);
            }
            for (std::size_t k = 0; k < part.outputs.size(); ++k)
                is_new(part.outputs[k], part.signature.outputs[k]);
        }
        for (const Schedule::Step& part : parts) {
            for (std::size_t k = 0; k < part.outputs.size(); ++k) {
                const auto all = readers_.find(key_of_slot(part.outputs[k]));
                if (all == readers_.end() || all->second == read[all->first]) continue;
                whole.outputs.push_back(part.outputs[k]);
                whole.signature.outputs.push_back(part.signature.outputs[k]);
            }
        }
        namespace strips = machine::strips;
        if (parts.size() < 2 || whole.outputs.empty() ||
            width * static_cast<double>(size) < strips::least_bytes) {
            std::ranges::move(parts, std::back_inserter(done));
            return;
        }
        const Index units = static_cast<Index>(strips::bytes / width) / strips::unit;
        whole.node = parts.back().node;
        whole.transformation = std::make_shared<Strips>(std::move(parts), size,
                                                        std::max<Index>(units, 1) * strips::unit,
                                                        whole.inputs, whole.outputs);
        done.push_back(std::move(whole));
    }

    std::map<SlotKey, int> readers_;
    std::set<Index> returned_;  ///< sizes of axes, along which a plan is cut as a whole
};

}  // namespace

void mine_strips(StepList& steps, const std::vector<Schedule::Slot>& results, std::size_t barrier) {
    if (std::ranges::none_of(steps,
                             [](const auto& step) { return long_axis_of(step).has_value(); }))
        return;
    const StripMiner miner(steps, results);
    const auto middle = steps.begin() + static_cast<Index>(barrier);
    StepList done;
    miner.mine({steps.begin(), middle}, done);
    miner.mine({middle, steps.end()}, done);
    steps = std::move(done);
}

}  // namespace gna

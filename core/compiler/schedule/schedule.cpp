#include "core/compiler/schedule/schedule.hpp"

#include <algorithm>
#include <iomanip>
#include <map>
#include <numeric>
#include <utility>

#include "core/compiler/passes/passes.hpp"
#include "core/compiler/rewrite.hpp"
#include "core/compiler/schedule/layouts.hpp"
#include "core/compiler/schedule/strip_mining.hpp"
#include "core/compiler/schedule/strips.hpp"
#include "core/graph/layout.hpp"
#include "core/graph/lookahead.hpp"
#include "core/shapes/arrays/views.hpp"
#include "core/shapes/machine.hpp"
#include "cugna/device.hpp"
#include "cugna/log.hpp"
#include "cugna/memory.hpp"

namespace gna {
namespace {

constexpr Index alignment = machine::buffer_alignment;

class Convert : public Transformation {
   public:
    Convert() : Transformation("Convert", {"x"}) {}

    bool takes_any_layout(const Signature& /*signature*/) const override { return true; }
    std::unique_ptr<Call> prepare(const Signature& signature,
                                  const Function& function) const override {
        struct Converting : Call {
            explicit Converting(Conversion given) : copy(std::move(given)) {}
            void run(const void* const* inputs, void* const* outputs) override {
                copy.run(inputs[0], outputs[0]);
            }
            void check() override { copy.check(); }
            Conversion copy;
        };
        const Type& from = signature.inputs[0];
        return std::make_unique<Converting>(
            conversion(function.device, from, signature.outputs[0], from.axes));
    }
};

}  // namespace

class Schedule::Builder {
   public:
    Builder(Schedule& schedule, const Outputs& vary, Outputs sources, std::size_t early_results)
        : schedule_(schedule) {
        for (int k = 0; k < std::ssize(vary); ++k)
            slots_.emplace(vary[k], Slot{Slot::Kind::input, k});
        sources.insert(sources.end(), vary.begin(), vary.end());
        const DependentSubgraph subgraph(schedule.outputs_, sources);
        for (Node* node : subgraph.nodes()) add(*node);
        for (const Output& output : schedule.outputs_) schedule.results_.push_back(slot(output));
        if (schedule.device_ == Device::cuda) spare_conversions(schedule.steps_, schedule.results_);
        if (schedule.device_ == Device::cpu)
            mine_strips(schedule.steps_, schedule.results_, schedule.steps_for(early_results));
        work_in_place();
        schedule.place_buffers(sizes_);
        schedule.least_bytes_ = schedule.bytes_;
        if (schedule.device_ == Device::cuda) schedule.arrange_in_waves(sizes_);
    }

   private:
    Slot slot(const Output& output) {
        const auto [entry, added] = slots_.try_emplace(
            output, Slot{Slot::Kind::constant, static_cast<int>(schedule_.constants_.size())});
        if (added) schedule_.constants_.push_back(output);
        return entry->second;
    }

    /// A step that can do so writes over a buffer that nothing else reads.
    void work_in_place() {
        std::vector<int> readers(sizes_.size()), taken(sizes_.size());
        std::iota(taken.begin(), taken.end(), 0);
        const auto each_buffer = [](std::vector<Slot>& slots, const auto& action) {
            for (Slot& slot : slots) {
                if (slot.kind == Slot::Kind::buffer) action(slot.index);
            }
        };
        const auto count = [&](int buffer) { ++readers[buffer]; };
        const auto follow = [&](int& buffer) { buffer = taken[buffer]; };
        each_buffer(schedule_.results_, count);
        for (Step& step : schedule_.steps_) each_buffer(step.inputs, count);
        for (Step& step : schedule_.steps_) {
            if (step.transformation->works_in_place(step.signature) &&
                step.inputs[0].kind == Slot::Kind::buffer && readers[step.inputs[0].index] == 1) {
                taken[step.outputs[0].index] = taken[step.inputs[0].index];
                sizes_[step.outputs[0].index] = 0;
            }
            each_buffer(step.inputs, follow);
            each_buffer(step.outputs, follow);
        }
        each_buffer(schedule_.results_, follow);
    }

    Slot buffer(const Type& type) {
        sizes_.push_back(type.bytes());
        return {Slot::Kind::buffer, static_cast<int>(sizes_.size()) - 1};
    }

    Slot operand(Node& node, const Output& input, const Type& wanted) {
        if (input.type().same_layout(wanted)) return slot(input);
        auto& known = converted_[input];
        for (const auto& [type, place] : known) {
            if (type.same_layout(wanted)) return place;
        }
        if (const auto found = slots_.find(input);
            found == slots_.end() || found->second.kind == Slot::Kind::constant) {
            const PlacementScope scope(Placement{input.node().device(), wanted.dtype});
            return known.emplace_back(wanted, slot(arrange(input, wanted).named(node.name())))
                .second;
        }
        schedule_.steps_.push_back({node.shared_from_this(),
                                    std::make_shared<Convert>(),
                                    {{input.type()}, {wanted}},
                                    {slot(input)},
                                    {buffer(wanted)}});
        return known.emplace_back(wanted, schedule_.steps_.back().outputs[0]).second;
    }

    void add(Node& node) {
        Step step{node.shared_from_this(), operation(node), node.signature(), {}, {}};
        const Outputs inputs = operands(node);
        const bool view = step.transformation->is_view();
        for (int k = 0; k < std::ssize(view ? step.signature.outputs : step.signature.inputs);
             ++k) {
            step.inputs.push_back(operand(node, inputs[k],
                                          view && node.transformation()->definition()
                                              ? step.signature.outputs[k]
                                              : step.signature.inputs[k]));
        }
        for (int k = 0; k < std::ssize(step.signature.outputs); ++k) {
            step.outputs.push_back(view ? step.inputs[k] : buffer(step.signature.outputs[k]));
            slots_.emplace(node.output(k), step.outputs[k]);
        }
        if (!view) schedule_.steps_.push_back(std::move(step));
    }

    Schedule& schedule_;
    std::unordered_map<Output, Slot> slots_;
    std::unordered_map<Output, std::vector<std::pair<Type, Slot>>> converted_;
    std::vector<Index> sizes_;
};

Schedule::Schedule(const Outputs& outputs, const Outputs& vary, Device device,
                   const Outputs& reread, std::size_t early_results)
    : outputs_(outputs), device_(device) {
    const Builder builder(*this, vary, reread, early_results);
}

// Steps can share a launch, or overlap, if each runs as early as it can and has buffers of its own.
void Schedule::arrange_in_waves(const std::vector<Index>& sizes) {
    const auto padded = [](Index size) { return (size / alignment + 1) * alignment; };
    double total = 0;
    for (const Index size : sizes) total += static_cast<double>(size) + alignment;
    if (total > machine::gpu::overlapping_bytes) return;
    if (device_info().usable &&
        total > machine::gpu::overlapping_share * static_cast<double>(available_bytes(device_)))
        return;
    std::vector<std::size_t> ready_in(sizes.size());
    for (Step& step : steps_) {
        step.wave = 0;
        for (const Slot slot : step.inputs) {
            if (slot.kind == Slot::Kind::buffer)
                step.wave = std::max(step.wave, ready_in[slot.index]);
        }
        for (const Slot slot : step.outputs) ready_in[slot.index] = step.wave + 1;
    }
    std::ranges::stable_sort(steps_, {}, &Step::wave);
    bytes_ = 0;
    for (std::size_t k = 0; k < sizes.size(); ++k)
        offsets_[k] = std::exchange(bytes_, bytes_ + padded(sizes[k]));
}

void Schedule::place_buffers(const std::vector<Index>& sizes) {
    std::vector<std::size_t> last_use(sizes.size());
    const auto use = [&](const std::vector<Slot>& slots, std::size_t when) {
        for (const Slot slot : slots) {
            if (slot.kind == Slot::Kind::buffer) last_use[slot.index] = when;
        }
    };
    for (std::size_t k = 0; k < steps_.size(); ++k) {
        steps_[k].wave = k;
        use(steps_[k].outputs, k);
        use(steps_[k].inputs, k);
    }
    use(results_, steps_.size());

    // Each buffer takes the lowest gap that holds it.
    constexpr Index unreachable = Index(1) << 62;
    std::map<Index, Index> gaps = {{0, unreachable}};  // where each starts and ends
    std::vector<std::vector<std::pair<Index, Index>>> freed(steps_.size() + 1);
    offsets_.resize(sizes.size());
    for (std::size_t k = 0; k < steps_.size(); ++k) {
        for (const Slot slot : steps_[k].outputs) {
            if (std::ranges::count(steps_[k].inputs, slot)) continue;
            const Index size =
                (std::min(sizes[slot.index], unreachable / 2) / alignment + 1) * alignment;
            const auto [start, limit] = *std::ranges::find_if(gaps, [&](const auto& gap) {
                return gap.second - gap.first >= size || gap.second == unreachable;
            });
            const Index end = std::min(start + size, unreachable);
            gaps.erase(start);
            if (end < limit || limit == unreachable) gaps[end] = limit;
            offsets_[slot.index] = start;
            if (end < unreachable) freed[last_use[slot.index]].emplace_back(start, end);
            bytes_ = std::max(bytes_, end);
        }
        for (auto [start, end] : freed[k]) {
            if (const auto after = gaps.extract(end)) end = after.mapped();
            const auto next = gaps.lower_bound(start);
            if (next != gaps.begin() && std::prev(next)->second == start)
                start = std::prev(next)->first;
            gaps[start] = end;
        }
    }
}

std::vector<const void*> Schedule::constants() const {
    const Lookahead lookahead(device_ == Device::cuda ? never_run(constants_)
                                                      : std::vector<Node*>());
    std::vector<const void*> memory;
    for (const Output& constant : constants_) memory.push_back(constant.read(device_));
    return memory;
}

std::size_t Schedule::steps_for(std::size_t results) const {
    const auto wanted = std::span(results_).first(results);
    std::size_t count = steps_.size();
    while (count > 0 && std::ranges::find_first_of(steps_[count - 1].outputs, wanted) ==
                            steps_[count - 1].outputs.end())
        --count;
    return count;
}

double Schedule::flops_of(std::size_t first_steps) const {
    double total = 0;
    for (const Step& step : std::span(steps_).first(first_steps))
        total += step.transformation->flops(step.signature);
    return total;
}

std::string Schedule::explain() const {
    std::ostringstream table;
    table << std::setprecision(3)
          << "step       flops       bytes  kind            node: results\n";
    double all_bytes = 0;
    std::size_t count = 0;
    const auto add_line = [&](const Step& step) {
        double moved = 0;
        for (const auto* types : {&step.signature.inputs, &step.signature.outputs}) {
            for (const Type& type : *types) moved += static_cast<double>(type.bytes());
        }
        const double flops = step.transformation->flops(step.signature);
        table << std::right << std::setw(4) << count++ << std::setw(12) << flops << std::setw(12)
              << moved << "  " << std::left << std::setw(16) << step.transformation->kind()
              << step.node->name() << ":";
        for (const Type& type : step.signature.outputs)
            table << " " << to_string(type.axes)
                  << (type.dtype == DType::float32 ? " float32" : "");
        table << "\n";
        all_bytes += moved;
    };
    std::string notes;
    for (const Step& step : steps_) {
        const auto* strips = dynamic_cast<const Strips*>(step.transformation.get());
        if (!strips) {
            add_line(step);
            continue;
        }
        notes += text("\nSteps ", count, " to ", count + strips->parts().size() - 1,
                      " run in strips of ", strips->length(), " entries");
        std::ranges::for_each(strips->parts(), add_line);
    }
    double fixed = 0;
    OutputSet counted;
    for (Output constant : constants_) {
        while (constant.node().transformation()->is_view())
            constant = Output(constant.node().inputs()[constant.index()]);
        if (counted.insert(constant).second) fixed += static_cast<double>(constant.type().bytes());
    }
    table << count << " steps on " << to_string(device_) << ": " << this->flops() << " flops, "
          << format_bytes(all_bytes) << " moved, " << format_bytes(fixed) << " of constants, "
          << format_bytes(static_cast<double>(bytes_)) << " of buffers" << notes;
    return table.str();
}

Device device_between(const Outputs& outputs, const Outputs& vary) {
    const DependentSubgraph subgraph(outputs, vary);
    const auto on_gpu = [](const Node* node) {
        return node->device() == Device::cuda && !operation(*node)->is_view();
    };
    return std::ranges::any_of(subgraph.nodes(), on_gpu) ? Device::cuda : Device::cpu;
}

std::shared_ptr<const Schedule> compile(const Outputs& outputs, const Outputs& vary,
                                        const FoldOptions& options,
                                        const std::function<Output(const Output&)>& arranged) {
    const PlacementScope scope(Placement{options.device});
    const PartsScope on_parts;
    // The passes read the fixed arrays one by one, for their magnitudes.
    const Lookahead lookahead(options.device == Device::cuda
                                  ? never_run(DependentSubgraph(outputs, vary).boundary())
                                  : std::vector<Node*>());
    Outputs reread;
    Outputs results = run_passes(outputs, vary, options, reread);
    if (arranged) std::ranges::transform(results, results.begin(), arranged);
    auto schedule =
        std::make_shared<Schedule>(results, vary, options.device, reread, options.early_results);
    if (logs(LogLevel::plan)) write_log("compiled a plan:\n" + schedule->explain());
    return schedule;
}

}  // namespace gna

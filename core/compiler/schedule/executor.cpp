#include "core/compiler/schedule/executor.hpp"

#include <algorithm>

#include "core/graph/monitor.hpp"
#include "core/shapes/machine.hpp"
#include "cugna/memory.hpp"

namespace gna {
namespace {

/// A step that has only a CPU function, within a GPU plan.
class OnHost : public Call {
   public:
    OnHost(std::unique_ptr<Call> call, const Signature& signature)
        : call_(std::move(call)), signature_(signature) {}

    void run(const void* const* inputs, void* const* outputs) override {
        std::vector<std::shared_ptr<void>> held;
        std::vector<void*> host;
        for (const auto* types : {&signature_.inputs, &signature_.outputs}) {
            for (const Type& type : *types)
                host.push_back(held.emplace_back(allocate(Device::cpu, type.bytes())).get());
        }
        const std::size_t count = signature_.inputs.size();
        for (std::size_t k = 0; k < count; ++k)
            download(host[k], inputs[k], signature_.inputs[k].bytes());
        call_->run(host.data(), host.data() + count);
        call_->check();
        for (std::size_t k = count; k < host.size(); ++k)
            upload(outputs[k - count], host[k], signature_.outputs[k - count].bytes());
    }

   private:
    std::unique_ptr<Call> call_;
    const Signature& signature_;
};

Index result_bytes(const Schedule::Step& step) { return step.signature.outputs[0].bytes(); }

}  // namespace

Executor::Executor(std::shared_ptr<const Schedule> schedule)
    : schedule_(std::move(schedule)),
      capturable_(schedule_->device() == Device::cuda && schedule_->steps().size() > 1) {
    for (const auto& step : schedule_->steps()) {
        try {
            auto call = step.transformation->prepare(step.signature, step.node->function());
            if (step.node->device() != schedule_->device()) {
                if (step.node->device() == Device::cuda)
                    throw EvaluationError("it has no CPU function.");
                call = std::make_unique<OnHost>(std::move(call), step.signature);
                capturable_ = false;
            }
            steps_.push_back({std::move(call)});
        } catch (...) {
            step.node->rethrow_with_context();
        }
    }
    group_steps();
}

void Executor::group_steps() {
    const auto& steps = schedule_->steps();
    for (std::size_t first = 0, end = 0; first < steps.size(); first = end) {
        std::vector<Call*> wave;
        for (; end < steps.size() && steps[end].wave == steps[first].wave; ++end)
            wave.push_back(steps_[end].call.get());
        auto& branches = waves_.emplace_back(1);
        std::size_t spread = 0;
        for (CallGroup& group : group_by_kernel_key(wave)) {
            for (std::size_t& position : group.positions) position += first;
            const Schedule::Step& step = steps[group.positions[0]];
            const bool overlaps =
                group.calls[0].call->can_overlap() &&
                step.transformation->flops(step.signature) >= machine::gpu::branch_flops;
            const std::size_t branch = overlaps ? ++spread % max_branches : 0;
            branches.resize(std::max(branches.size(), branch + 1));
            branches[branch].push_back(groups_.size());
            groups_.push_back(std::move(group));
        }
        if (branches[0].empty()) branches.erase(branches.begin());
    }
}

const void* Executor::address(Schedule::Slot slot) const {
    if (slot.kind == Schedule::Slot::Kind::buffer) {
        if (const auto found = moved_.find(slot.index); found != moved_.end()) return found->second;
        return static_cast<char*>(buffers_.get()) + schedule_->offset(slot.index);
    }
    return (slot.kind == Schedule::Slot::Kind::input ? inputs_ : constants_)[slot.index];
}

void Executor::bind() {
    const auto& steps = schedule_->steps();
    try {
        if (!buffers_ && !steps.empty())
            buffers_ = allocate(schedule_->device(), schedule_->bytes());
    } catch (const OutOfMemory&) {
        std::ranges::max_element(steps, {}, result_bytes)->node->rethrow_with_context();
    }
    moved_.clear();
    for (std::size_t k = 0; k < places_.size(); ++k) {
        const Schedule::Slot slot = schedule_->results()[k];
        if (places_[k] && slot.kind == Schedule::Slot::Kind::buffer)
            moved_[slot.index] = places_[k];
    }
    for (std::size_t k = 0; k < steps.size(); ++k) {
        steps_[k].inputs.clear();
        steps_[k].outputs.clear();
        for (const auto slot : steps[k].inputs) steps_[k].inputs.push_back(address(slot));
        for (const auto slot : steps[k].outputs)
            steps_[k].outputs.push_back(const_cast<void*>(address(slot)));
    }
    for (CallGroup& group : groups_) {
        for (std::size_t m = 0; m < group.calls.size(); ++m) {
            const Prepared& step = steps_[group.positions[m]];
            group.calls[m] = {step.call.get(), step.inputs.data(), step.outputs.data()};
        }
    }
}

void Executor::run_group(CallGroup& group) {
    const Schedule::Step& step = schedule_->steps()[group.positions[0]];
    try {
        monitor::active() ? monitor::compute(*step.node, step.signature, [&] { group.run(); })
                          : group.run();
        if (schedule_->device() == Device::cpu) group.calls[0].call->check();
    } catch (...) {
        // An earlier step may have found the cause.
        if (!(warm_ && capturable_)) check_first(group.positions[0]);
        step.node->rethrow_with_context();
    }
}

void Executor::record_steps() {
    for (const auto& branches : waves_) {
        in_branches(static_cast<int>(branches.size()), [&](int branch) {
            for (const std::size_t k : branches[branch]) run_group(groups_[k]);
        });
    }
}

void Executor::bind_to(const std::vector<const void*>& inputs,
                       const std::vector<const void*>& constants,
                       const std::vector<void*>& places) {
    if (warm_ && inputs == inputs_ && constants == constants_ && places == places_) return;
    warm_ = false;
    graph_.reset();
    inputs_ = inputs;
    constants_ = constants;
    places_ = places;
    bind();
}

void Executor::begin(const std::vector<const void*>& inputs,
                     const std::vector<const void*>& constants, std::size_t steps) {
    bind_to(inputs, constants, {});
    for (next_group_ = 0;
         next_group_ < groups_.size() && groups_[next_group_].positions[0] < steps;)
        run_group(groups_[next_group_++]);
    warm_ = true;
}

void Executor::finish() {
    while (next_group_ < groups_.size()) run_group(groups_[next_group_++]);
}

void Executor::run(const std::vector<const void*>& inputs,
                   const std::vector<const void*>& constants, const std::vector<void*>& places) {
    bind_to(inputs, constants, places);
    if (warm_ && capturable_ && !monitor::active()) {
        if (!graph_) graph_.emplace([&] { record_steps(); });
        graph_->replay();
    } else {
        for (CallGroup& group : groups_) run_group(group);
    }
    warm_ = true;
}

void Executor::check_first(std::size_t count) {
    if (schedule_->device() == Device::cpu) return;
    // Every step is asked, so that none keeps a complaint for the next run.
    std::exception_ptr first;
    std::size_t culprit = 0;
    for (std::size_t k = count; k-- > 0;) {
        try {
            steps_[k].call->check();
        } catch (...) {
            first = std::current_exception();
            culprit = k;
        }
    }
    try {
        if (first) std::rethrow_exception(first);
    } catch (...) {
        schedule_->steps()[culprit].node->rethrow_with_context();
    }
}

void Executor::release() {
    warm_ = false;
    graph_.reset();
    buffers_.reset();
}

}  // namespace gna

// How a recurrence runs: as one loop if its step is a formula, and else through a schedule.

#include <algorithm>
#include <cstring>
#include <thread>

#include "core/compiler/schedule/executor.hpp"
#include "core/compiler/schedule/step_formula.hpp"
#include "core/graph/layout.hpp"
#include "core/graph/source.hpp"
#include "core/shapes/arrays/views.hpp"
#include "cugna/memory.hpp"

namespace gna {
namespace {

/// The body's operations stay as written: nothing is known of the magnitudes that a state reaches.
std::shared_ptr<const Schedule> schedule_of(const Body& body, Device device) {
    const PlacementScope scope(Placement{device, body.precision(), true});
    Outputs arguments;
    for (const Output& argument : body.arguments())
        arguments.push_back(placeholder(argument.type(), argument.name()));
    return compile(body.inlined(arguments), arguments, {.device = device, .careful = true},
                   [&](const Output& x) { return arrange(x, Type(body.precision(), x.axes())); });
}

/// Runs the schedule once for each step, and always on the same memory, into which the states and
/// the entries are copied. So a GPU can capture all the steps in the graph of a plan.
class Stepping : public Call {
   public:
    Stepping(const Recurrence& recurrence, const Signature& signature, Device device)
        : Stepping(recurrence, signature, schedule_of(*recurrence.body_for(signature), device)) {}

    void run(const void* const* inputs, void* const* outputs) override {
        for (std::size_t k = 0; k < arguments_.size(); ++k) {
            memory_[k] = loads_[k] ? arguments_[k].write(device_) : inputs[k];
        }
        for (std::size_t k = 0; k < constants_.size(); ++k)
            constant_memory_[k] = constants_[k].read(device_);
        for (std::size_t k = 0; k < places_.size(); ++k) {
            places_[k] = outputs[k];
            loads_[k]->run(inputs[k], argument(k));
            if (steps_.axis.size == 0) copy(outputs[k], memory_[k], k);
        }
        for (Index count = 0; count < steps_.axis.size; ++count) {
            const Index entry = steps_.reversed ? steps_.axis.size - 1 - count : count;
            if (!take_step(entry, inputs, outputs)) break;
            if ((unpolled_ += step_cost_) < machine::recurrences::polled_additions) continue;
            unpolled_ = 0;
            if (std::this_thread::get_id() == caller_) poll_interrupt();
        }
    }

    void check() override { executor_.check(); }

   private:
    struct Slice {
        std::size_t argument;
        Index pitch;  ///< in bytes, from step to step
        bool unbroken;
    };

    Stepping(const Recurrence& recurrence, const Signature& signature,
             const std::shared_ptr<const Schedule>& schedule)
        : device_(schedule->device()),
          steps_(recurrence.steps()),
          histories_(recurrence.histories()),
          executor_(schedule, true),
          step_cost_(schedule->flops() + machine::cpu::step),
          memory_(signature.inputs.size()),
          places_(recurrence.body()->states()) {
        for (std::size_t k = 0; k < signature.inputs.size(); ++k) {
            const Type& given = signature.inputs[k];
            const bool is_state = k < places_.size();
            const Type type = is_state ? signature.outputs[k] : entry_type(given, steps_.axis.name);
            arguments_.emplace_back(type.size(), type.dtype);
            const Index pitch = given.stride(steps_.axis.name) * size_of(given.dtype);
            if (pitch > 0) slices_.push_back({k, pitch, type.same_layout(given)});
            loads_.push_back(is_state || pitch > 0 ? std::make_unique<Conversion>(conversion(
                                                         device_, given, type, type.axes))
                                                   : nullptr);
        }
        may_settle_ = device_ == Device::cpu && histories_.empty() && slices_.empty();
        // Its own copies, since it may run on a thread that must not touch the graph.
        for (const Output& constant : schedule->fixed_arrays()) {
            constants_.emplace_back(constant.type().size(), constant.type().dtype)
                .borrow(Device::cpu, constant.share());
        }
        constant_memory_.resize(constants_.size());
    }

    void* argument(std::size_t k) const { return const_cast<void*>(memory_[k]); }

    void copy(void* to, const void* from, std::size_t like) const {
        const Index bytes = arguments_[like].bytes();
        if (bytes > 0 && to != from) copy_bytes(device_, to, from, bytes);
    }

    /// False if no further step could change anything.
    bool take_step(Index entry, const void* const* inputs, void* const* outputs) {
        const std::size_t states = places_.size();
        for (const auto [k, pitch, unbroken] : slices_) {
            const char* from = static_cast<const char*>(inputs[k]) + entry * pitch;
            unbroken ? copy(argument(k), from, k) : loads_[k]->run(from, argument(k));
        }
        try {
            executor_.run(memory_, constant_memory_, places_);
        } catch (const EvaluationError& error) {
            throw EvaluationError(text("in step ", entry, ": ", error.what()));
        }
        // A result may be another state as it was, so all are put aside before any is replaced.
        for (std::size_t k = 0; k < states; ++k) copy(places_[k], executor_.result(k), k);
        for (std::size_t h = 0; h < histories_.size(); ++h) {
            const auto [k, before] = histories_[h];
            copy(static_cast<char*>(outputs[states + h]) + entry * arguments_[k].bytes(),
                 before ? memory_[k] : places_[k], k);
        }
        bool changes = !may_settle_;
        for (std::size_t k = 0; k < states; ++k) {
            changes = changes || std::memcmp(memory_[k], places_[k], arguments_[k].bytes()) != 0;
            copy(argument(k), places_[k], k);
        }
        return changes;
    }

    Device device_;
    Steps steps_;
    std::vector<History> histories_;
    Executor executor_;
    double step_cost_;
    double unpolled_ = 0;
    std::thread::id caller_ = std::this_thread::get_id();  ///< a worker must not wait for the host
    std::vector<GpuArray> arguments_;  ///< they get memory only if they change from step to step
    std::vector<std::unique_ptr<Conversion>> loads_;  ///< for those
    std::vector<Slice> slices_;
    std::vector<GpuArray> constants_;
    std::vector<const void*> memory_;
    std::vector<const void*> constant_memory_;
    std::vector<void*> places_;  ///< of the next states: the outputs for the last ones
    bool may_settle_ = false;
};

}  // namespace

std::unique_ptr<Call> Recurrence::prepare(const Signature& signature,
                                          const Function& function) const {
    const GraphLock lock;
    // NVRTC takes 40 s for a step that reads each entry of a 40 by 40 matrix.
    constexpr std::size_t most_gpu_loads = 400;
    const std::optional<CarriedLoop> loop = as_carried_loop(*this, signature);
    if (loop && function.device == Device::cpu) return prepare_cpu(*loop);
    if (loop && loop->loop.loads.size() <= most_gpu_loads) return prepare_gpu(*loop);
    return std::make_unique<Stepping>(*this, signature, function.device);
}

}  // namespace gna

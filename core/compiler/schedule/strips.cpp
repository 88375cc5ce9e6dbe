#include "core/compiler/schedule/strips.hpp"

#include <algorithm>
#include <map>

#include "core/graph/layout.hpp"
#include "core/shapes/arrays/map.hpp"
#include "core/shapes/machine.hpp"
#include "cugna/memory.hpp"
#include "cugna/threads.hpp"

namespace gna {
namespace {

template <class T>
void add_array(void* total, const void* part, Index count) {
    T* __restrict to = static_cast<T*>(total);
    const T* __restrict from = static_cast<const T*>(part);
    for (Index i = 0; i < count; ++i) to[i] += from[i];
}

void add_array(void* total, const void* part, const Type& type) {
    type.dtype == DType::float32 ? add_array<float>(total, part, type.size())
                                 : add_array<double>(total, part, type.size());
}

}  // namespace

const Axis* axis_of_size(const Type& type, Index size) {
    const auto found = std::ranges::find(type.axes, size, &Axis::size);
    return found == type.axes.end() ? nullptr : &*found;
}

/// The parts for strips of one length, with the memory that one thread needs for them.
class Strips::Worker {
   public:
    Worker(const Strips& strips, Index length) : strips_(strips), length_(length) {
        for (const Schedule::Step& part : strips.parts_) add(part);
    }

    /// `outputs` that are sums are added to.
    void run(Index start, const void* const* inputs, void* const* outputs) {
        const auto address = [&](const Place& place) {
            if (place.scratch) return place.scratch;
            const void* whole = place.is_output ? outputs[place.position] : inputs[place.position];
            return const_cast<void*>(
                static_cast<const void*>(static_cast<const char*>(whole) + start * place.stride));
        };
        for (Task& task : tasks_) {
            std::ranges::transform(task.places, task.memory.begin(), address);
            if (task.copy) task.copy->run(task.memory[0], task.memory[1]);
            if (task.sum) add_array(task.memory[1], task.memory[0], *task.sum);
            if (!task.call) continue;
            task.call->run(task.memory.data(), task.memory.data() + task.inputs);
            task.call->check();
        }
    }

   private:
    struct Place {
        void* scratch = nullptr;
        bool is_output = false;
        Index position = 0;
        Index stride = 0;  ///< in bytes, along the long axis
    };
    struct Task {
        std::vector<Place> places;
        std::unique_ptr<Call> call = {};
        std::size_t inputs = 0;
        std::optional<Conversion> copy = {};
        std::optional<Type> sum = {};
        std::vector<void*> memory = std::vector<void*>(places.size());
    };
    using Key = std::pair<Schedule::Slot::Kind, int>;

    /// A strip as it lies within the whole.
    Type within(Type whole) const {
        for (Axis& axis : whole.axes)
            axis = axis.size == strips_.size_ ? Axis{axis.name, length_} : axis;
        return whole;
    }

    Type dense(const Type& whole) const { return within(whole).with_inner(whole.memory_order()); }

    bool is_unbroken(const Type& whole) const {
        const Axis* axis = axis_of_size(whole, strips_.size_);
        return !axis || whole.stride(axis->name) * axis->size == whole.size();
    }

    std::optional<Place> in_whole(Schedule::Slot slot, const Type& whole, bool is_output) const {
        const auto& slots = is_output ? strips_.output_slots_ : strips_.input_slots_;
        const auto found = std::ranges::find(slots, slot);
        if (found == slots.end()) return {};
        const Axis* axis = axis_of_size(whole, strips_.size_);
        return Place{nullptr, is_output, found - slots.begin(),
                     axis ? whole.stride(axis->name) * size_of(whole.dtype) : 0};
    }

    Place new_scratch(const Type& type) {
        void* memory = scratch_.emplace_back(allocate(Device::cpu, type.bytes())).get();
        fill_zero(Device::cpu, memory, type.bytes());
        return {memory};
    }

    void add_copy(Place from, const Type& from_type, Place to, const Type& to_type) {
        tasks_.push_back({.places = {from, to},
                          .copy = conversion(Device::cpu, from_type, to_type, from_type.axes)});
    }

    void add(const Schedule::Step& part) {
        Signature signature = part.signature;
        for (auto* types : {&signature.inputs, &signature.outputs}) {
            for (Type& type : *types) type = dense(type);
        }
        const Transformation& kind = *part.transformation;
        const bool takes_gaps = kind.takes_any_layout(signature) || dynamic_cast<const Map*>(&kind);
        std::vector<Place> places;
        for (std::size_t k = 0; k < part.inputs.size(); ++k) {
            const Type& whole = part.signature.inputs[k];
            const Key key(part.inputs[k].kind, part.inputs[k].index);
            if (!known_.contains(key)) {
                const Place given = in_whole(part.inputs[k], whole, false).value();
                if (takes_gaps || is_unbroken(whole)) {
                    signature.inputs[k] = within(whole);
                    places.push_back(given);
                    continue;
                }
                known_[key] = new_scratch(signature.inputs[k]);
                add_copy(given, within(whole), known_[key], signature.inputs[k]);
            }
            places.push_back(known_[key]);
        }
        std::vector<std::size_t> left;  // outputs that have yet to reach the whole
        for (std::size_t k = 0; k < part.outputs.size(); ++k) {
            const Type& whole = part.signature.outputs[k];
            const auto wanted = in_whole(part.outputs[k], whole, true);
            const bool in_place = wanted && wanted->stride > 0 && is_unbroken(whole);
            places.push_back(in_place ? *wanted : new_scratch(signature.outputs[k]));
            known_[{part.outputs[k].kind, part.outputs[k].index}] = places.back();
            if (wanted && !in_place) left.push_back(k);
        }
        tasks_.push_back(
            {places, kind.prepare(signature, part.node->function()), part.inputs.size()});
        for (const std::size_t k : left) {
            const Type& whole = part.signature.outputs[k];
            const Place from = places[part.inputs.size() + k];
            const Place to = in_whole(part.outputs[k], whole, true).value();
            to.stride > 0 ? add_copy(from, signature.outputs[k], to, within(whole))
                          : tasks_.push_back({.places = {from, to}, .sum = whole});
        }
    }

    const Strips& strips_;
    Index length_;
    std::map<Key, Place> known_;
    std::vector<std::shared_ptr<void>> scratch_;
    std::vector<Task> tasks_;
};

/// Threads take stretches of strips. Each stretch has sums of its own, and their number is fixed,
/// so no bit of a result depends on the threads.
class Strips::Run : public Call {
   public:
    Run(const Strips& strips, const Signature& signature)
        : strips_(strips),
          types_(signature.outputs),
          count_((strips.size_ + strips.length_ - 1) / strips.length_),
          stretches_(std::min(count_, machine::strips::stretches)) {
        for (std::vector<void*>& outputs : stretches_) {
            for (const Type& type : types_) {
                outputs.push_back(
                    is_sum(type) ? sums_.emplace_back(allocate(Device::cpu, type.bytes())).get()
                                 : nullptr);
            }
        }
    }

    void run(const void* const* inputs, void* const* outputs) override {
        workers_.resize(std::max<std::size_t>(workers_.size(), thread_count()));
        parallel_for(std::ssize(stretches_), [&](Index stretch, int thread) {
            run_stretch(stretch, workers_[thread], inputs, outputs);
        });
        for (std::size_t k = 0; k < types_.size(); ++k) {
            if (!is_sum(types_[k])) continue;
            fill_zero(Device::cpu, outputs[k], types_[k].bytes());
            for (const auto& own : stretches_) add_array(outputs[k], own[k], types_[k]);
        }
    }

   private:
    bool is_sum(const Type& type) const { return !axis_of_size(type, strips_.size_); }

    void run_stretch(Index stretch, std::unique_ptr<Worker>& whole_strips,
                     const void* const* inputs, void* const* outputs) {
        std::vector<void*>& own = stretches_[stretch];
        for (std::size_t k = 0; k < types_.size(); ++k) {
            is_sum(types_[k]) ? fill_zero(Device::cpu, own[k], types_[k].bytes())
                              : void(own[k] = outputs[k]);
        }
        const Index parts = std::ssize(stretches_);
        for (Index k = stretch * count_ / parts; k < (stretch + 1) * count_ / parts; ++k) {
            const Index start = k * strips_.length_;
            const Index length = std::min(strips_.length_, strips_.size_ - start);
            std::unique_ptr<Worker>& worker = length == strips_.length_ ? whole_strips : last_;
            if (!worker) worker = std::make_unique<Worker>(strips_, length);
            worker->run(start, inputs, own.data());
        }
    }

    const Strips& strips_;
    std::vector<Type> types_;
    Index count_;
    std::vector<std::vector<void*>> stretches_;  ///< where the outputs of each go
    std::vector<std::shared_ptr<void>> sums_;
    std::vector<std::unique_ptr<Worker>> workers_;  ///< by thread
    std::unique_ptr<Worker> last_;                  ///< for a shorter strip
};

Strips::Strips(std::vector<Schedule::Step> parts, Index size, Index length,
               std::vector<Schedule::Slot> inputs, std::vector<Schedule::Slot> outputs)
    : Transformation("Strips", numbered("x", inputs.size()), numbered("result", outputs.size())),
      parts_(std::move(parts)),
      size_(size),
      length_(length),
      input_slots_(std::move(inputs)),
      output_slots_(std::move(outputs)) {}

std::unique_ptr<Call> Strips::prepare(const Signature& signature,
                                      const Function& /*function*/) const {
    return std::make_unique<Run>(*this, signature);
}

double Strips::flops(const Signature& /*signature*/) const {
    double total = 0;
    for (const Schedule::Step& part : parts_) total += part.transformation->flops(part.signature);
    return total;
}

}  // namespace gna

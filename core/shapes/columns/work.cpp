// The memory and the loops of a step's run.

#include <algorithm>

#include "core/shapes/columns/shared_steps.device.hpp"
#include "core/shapes/columns/step_call.hpp"
#include "core/shapes/machine.hpp"
#include "cugna/gpu_array.hpp"
#include "cugna/threads.hpp"

namespace gna {
namespace {

std::size_t position(const std::vector<Port>& ports, std::string_view name) {
    const auto found = std::ranges::find(ports, name, &Port::name);
    if (found == ports.end()) throw EvaluationError(text("its step has no port \"", name, "\"."));
    return found - ports.begin();
}

}  // namespace

Work::Work(StepCall& call) : call_(call), device_(call.device_) {}

int Work::checked(Index count) {
    if (count >= 0 && count <= max_rows) return static_cast<int>(count);
    throw EvaluationError(text("it would need ", count, " entries, but takes ", max_rows,
                               " at most. Stream the events, in smaller chunks."));
}

void Work::require_equal(int size, int other) {
    if (size != other)
        throw EvaluationError(text("its step pairs ", size, " entries with ", other, "."));
}

int Work::Element::count_in(const Type& type, Index elements, std::string_view port) const {
    const Index width = size_of(type.dtype);
    if (kind != Kind::row && bytes == width && (kind == Kind::integer) == is_integer(type.dtype))
        return checked(elements);
    if (kind == Kind::row) {
        const Index rows = type.is_open() || type.axes.empty() ? 1 : type.axes[0].size;
        const Index whole = type.row_size() * width;
        if (bytes == whole || bytes * rows == whole) return checked(elements * width / bytes);
    }
    throw EvaluationError(text("its step takes port \"", port, "\", ", to_string(type.dtype), " ",
                               to_string(type.axes), ", for another type of ", bytes, " bytes."));
}

int Work::rows(std::string_view port) const {
    return checked(call_.input_rows(position(call_.definition_->inputs, port)));
}

Work::Memory Work::input_memory(std::string_view port, Element element) {
    const std::size_t k = position(call_.definition_->inputs, port);
    GpuArray& array = *call_.inputs_[k];
    return {const_cast<void*>(array.read(device_)),
            element.count_in(call_.signature_.inputs[k], array.size(), port)};
}

Work::Memory Work::output_memory(std::string_view port, Index rows, Element element) {
    const std::size_t k = position(call_.definition_->outputs, port);
    const Type& type = call_.signature_.outputs[k];
    if (call_.written_[k]) throw EvaluationError(text("its step asks twice for \"", port, "\"."));
    call_.note_length(call_.definition_->outputs[k], type, checked(rows));
    const int size = element.count_in(type, rows * type.row_size(), port);
    GpuArray& array = call_.outputs_[k];
    array.resize(rows * type.row_size());
    call_.written_[k] = true;
    return {array.write(device_), size};
}

void* Work::take(Index bytes) { return call_.scratch_->take(bytes); }

bool Work::launched(const std::type_info& type, const void* functor, int items) {
    // Looked up on the CPU too, so that an omission shows without a GPU.
    const DeviceCode& code = call_.code_;
    const auto found =
        std::ranges::find_if(code, [&](const FunctorCode& known) { return *known.type == type; });
    if (found == code.end()) {
        throw EvaluationError(text("its step runs the functor ",
                                   FunctorCode{&type, 0, 0, ""}.name(),
                                   ", which its device_code does not list."));
    }
    if (device_ == Device::cpu) return false;
    void* arguments[] = {const_cast<void*>(functor), &items};
    const Index blocks = (Index{items} + found->block_size - 1) / found->block_size;
    call_.kernels_[found - code.begin()].launch({blocks, found->block_size}, arguments);
    return true;
}

bool Work::is_worth_threads(int items, int grain) {
    return items / 2 >= grain && can_use_threads();
}

void Work::share_out(int items, int grain, const std::function<void(int, int)>& run) {
    const Index pieces = std::min<Index>(items / std::max(grain, 1),
                                         machine::columns::pieces_a_thread * thread_count());
    parallel_for(pieces, [&](Index piece, int /*worker*/) {
        run(static_cast<int>(items * piece / pieces),
            static_cast<int>(items * (piece + 1) / pieces));
    });
}

int Work::fetch(Span<const int> memory, int position) {
    if (position < 0 || position >= memory.size)
        throw EvaluationError(text("its step fetches entry ", position, " of ", memory.size, "."));
    if (device_ == Device::cpu) return memory[position];
    // By a kernel, since a copy would queue behind the large downloads of other streams.
    int* mailbox = call_.scratch_->mailbox();
    each(1, shared::CopyInteger{memory.data + position, mailbox});
    synchronize();
    return *static_cast<volatile int*>(mailbox);
}

}  // namespace gna

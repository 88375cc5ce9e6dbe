#include "core/drivers/streams/stream_worker.hpp"

#include <algorithm>

#include "core/graph/monitor.hpp"
#include "core/shapes/machine.hpp"
#include "cugna/device.hpp"
#include "cugna/gpus.hpp"
#include "cugna/memory.hpp"

namespace gna {
namespace {

Index aligned(Index bytes) { return (bytes + 255) / 256 * 256; }

void lend(GpuArray& array, Device side, const void* memory, Index size) {
    array.resize(size);
    array.borrow(side, {std::shared_ptr<void>(), memory});
}

/// In a profile, the copies that `work` makes count for `node`.
template <class Work>
void copying(Node& node, const char* purpose, const Work& work) {
    if (!monitor::active()) return work();
    monitor::fetch(node, purpose, [&] {
        const Index before = transfers().to_device;
        work();
        if (transfers().to_device != before) synchronize();
    });
}

}  // namespace

StreamWorker::StreamWorker(const StreamProgram& program, int gpu)
    : program_(program), gpu_(gpu), fixed_memory_(program.fixed.size()) {
    const GpuScope scope(gpu);
    for (const Type& type : program.arrays) arrays_.emplace_back(type.size(), type.dtype);
    for (const auto& operation : program.operations) {
        try {
            const TransformationPtr& what = operation.transformation;
            calls_.push_back(what ? what->prepare(operation.signature, operation.function)
                                  : nullptr);
        } catch (...) {
            operation.node->rethrow_with_context(operation.context);
        }
    }
    if (program.uses_gpu) synchronize();  // a call may have uploaded tables of its own
}

void StreamWorker::refresh() {
    for (std::size_t k = 0; k < program_.fixed.size(); ++k) {
        const auto& [output, device, array] = program_.fixed[k];
        const Device side = gpu_ == 0 ? device : Device::cpu;  // the graph lives on the first
        const auto memory = output.share(side);
        // Shared memory never changes, and the array still holds what it was last given.
        if (memory && memory.get() == fixed_memory_[k]) continue;
        arrays_[array].resize(output.closed_type().size());
        arrays_[array].borrow(side, memory);
        fixed_memory_[k] = memory.get();
    }
}

char* StreamWorker::reserve(Buffer& buffer, Kind kind, Index bytes) const {
    if (!buffer.memory || bytes > buffer.capacity) {
        const bool grows = std::ranges::any_of(program_.arrays, &Type::is_open);
        const Index capacity = aligned(bytes + (grows ? bytes / 4 : 0) + 1);
        buffer = {};
        buffer = {kind == Kind::pinned
                      ? allocate_pinned(capacity)
                      : allocate(kind == Kind::host ? Device::cpu : Device::cuda, capacity),
                  capacity};
    }
    return static_cast<char*>(buffer.memory.get());
}

void StreamWorker::load(const std::vector<ChunkInput>& chunk) {
    // Large inputs in pinned memory go up as they are, and lie behind the others.
    std::vector<std::size_t> copied, direct;
    Index staged_bytes = 0, total = 0;
    for (std::size_t k = 0; k < chunk.size(); ++k) {
        const auto& input = program_.inputs[k];
        lend(arrays_[input.on_host], Device::cpu, chunk[k].data, chunk[k].size);
        if (input.on_device < 0) continue;
        const Index bytes = aligned(arrays_[input.on_host].bytes());
        const bool as_it_is =
            bytes >= machine::columns::direct_upload_bytes && is_pinned(chunk[k].data);
        (as_it_is ? direct : copied).push_back(k);
        total += bytes;
        if (!as_it_is) staged_bytes += bytes;
    }
    if (!program_.uses_gpu) return;
    char* staged = reserve(staged_, Kind::pinned, staged_bytes);
    char* uploaded = reserve(uploaded_, Kind::device, total);
    Index place = 0;
    for (const auto* group : {&copied, &direct}) {
        for (const std::size_t k : *group) {
            const auto& input = program_.inputs[k];
            const Index bytes = arrays_[input.on_host].bytes();
            group == &direct ? start_upload(uploaded + place, chunk[k].data, bytes)
                             : copy_bytes(Device::cpu, staged + place, chunk[k].data, bytes);
            lend(arrays_[input.on_device], Device::cuda, uploaded + place, chunk[k].size);
            place += aligned(bytes);
        }
        if (group == &copied) start_upload(uploaded, staged, staged_bytes);
    }
}

void StreamWorker::compute(std::size_t index) {
    const auto& operation = program_.operations[index];
    Call* call = calls_[index].get();
    if (!call) return;
    const auto outputs =
        std::span(arrays_).subspan(operation.first_output, operation.signature.outputs.size());
    if (auto* on_columns = dynamic_cast<ColumnCall*>(call))
        return on_columns->run_on(operands_, outputs);
    written_.clear();
    for (GpuArray& output : outputs) written_.push_back(output.write(operation.function.device));
    call->run(read_.data(), written_.data());
    call->check();
}

void StreamWorker::execute(std::size_t index) {
    const auto& operation = program_.operations[index];
    operands_.clear();
    read_.clear();
    copying(*operation.node, "the inputs of", [&] {
        for (const int array : operation.inputs) {
            operands_.push_back(&arrays_[array]);
            read_.push_back(arrays_[array].read(operation.function.device));
        }
    });
    if (!monitor::active()) return compute(index);
    Signature closed = operation.signature;
    monitor::compute(
        *operation.node, closed,
        [&] {
            compute(index);
            for (std::size_t k = 0; k < closed.inputs.size(); ++k)
                closed.inputs[k] = closed.inputs[k].closed(operands_[k]->size());
            for (std::size_t k = 0; k < closed.outputs.size(); ++k)
                closed.outputs[k] =
                    closed.outputs[k].closed(arrays_[operation.first_output + k].size());
        },
        operation.function.device);
}

StreamWorker::Buffer* StreamWorker::free_block() {
    const auto is_free = [](const Buffer& block) { return block.memory.use_count() <= 1; };
    const auto found = std::ranges::find_if(blocks_, is_free);
    if (found == blocks_.end()) return nullptr;
    // Dropping a share orders our writes after the reads of the thread that let go of it. A fence
    // would too, but ThreadSanitizer cannot see one.
    std::shared_ptr(found->memory).reset();
    return &*found;
}

std::vector<ChunkResult> StreamWorker::unload() {
    // Each array once, with those on the GPU first.
    std::vector<int> order;
    for (const auto& result : program_.results) {
        if (!std::ranges::count(order, result.array)) order.push_back(result.array);
    }
    const auto on_gpu = [&](int array) { return !arrays_[array].is_valid_on(Device::cpu); };
    const std::size_t from_gpu = std::partition(order.begin(), order.end(), on_gpu) - order.begin();
    std::vector<Index> places = {0};
    for (const int array : order) places.push_back(places.back() + aligned(arrays_[array].bytes()));

    Buffer fresh;
    Buffer* block = free_block();
    const bool pinned = block && program_.uses_gpu;
    if (!block) block = &fresh;
    char* memory = reserve(*block, pinned ? Kind::pinned : Kind::host, places.back());
    const Index coming = places[from_gpu];
    char* landing = memory;
    if (coming > 0) {
        char* packed = reserve(packed_, Kind::device, coming);
        for (std::size_t k = 0; k < from_gpu; ++k) {
            GpuArray& array = arrays_[order[k]];
            if (array.size() == 0) continue;
            copy_bytes(Device::cuda, packed + places[k], array.read(Device::cuda), array.bytes());
        }
        if (!pinned) landing = reserve(landing_, Kind::pinned, coming);
        start_download(landing, packed, coming);
    }
    for (std::size_t k = from_gpu; k < order.size(); ++k) {
        GpuArray& array = arrays_[order[k]];
        copy_bytes(Device::cpu, memory + places[k], array.read(Device::cpu), array.bytes());
    }
    if (program_.uses_gpu) synchronize();
    if (landing != memory) copy_bytes(Device::cpu, memory, landing, coming);

    std::vector<ChunkResult> results;
    for (const auto& [type, array] : program_.results) {
        const Index place = places[std::ranges::find(order, array) - order.begin()];
        results.push_back({type.closed(arrays_[array].size()), {block->memory, memory + place}});
    }
    return results;
}

std::vector<ChunkResult> StreamWorker::run(const std::vector<ChunkInput>& chunk) {
    copying(*program_.inputs[0].node, "a chunk of", [&] { load(chunk); });
    for (std::size_t k = 0; k < calls_.size(); ++k) {
        try {
            execute(k);
        } catch (...) {
            program_.operations[k].node->rethrow_with_context(program_.operations[k].context);
        }
    }
    std::vector<ChunkResult> results;
    Node& last = calls_.empty() ? *program_.inputs[0].node : *program_.operations.back().node;
    copying(last, "the results of", [&] { results = unload(); });
    return results;
}

}  // namespace gna

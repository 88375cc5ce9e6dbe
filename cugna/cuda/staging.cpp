#include "cugna/cuda/staging.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "cugna/cuda/runtime.hpp"
#include "cugna/memory.hpp"

namespace gna::cuda {
namespace {

constexpr Index kilobyte = 1 << 10, megabyte = 1 << 20;

/// Small enough that copies overlap, large enough to hide the calls that each chunk costs.
Index chunk_size(Index bytes) {
    const auto eighth = static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(bytes / 8)));
    return std::clamp(eighth, megabyte, 16 * megabyte);
}

}  // namespace

void Staging::Buffer::reserve(Index bytes) {
    if (idle == nullptr) {
        check(cudaEventCreateWithFlags(&idle, cudaEventDisableTiming), "creating an event");
    }
    if (bytes <= capacity) return;
    wait();
    capacity = 0;
    if (memory != nullptr) {
        check(cudaFreeHost(std::exchange(memory, nullptr)), "freeing a pinned buffer");
    }
    void* pinned = nullptr;
    check(cudaHostAlloc(&pinned, bytes, cudaHostAllocDefault), "pinning a host buffer");
    memory = pinned;
    capacity = bytes;
}

void Staging::Buffer::wait() const { check(cudaEventSynchronize(idle), "waiting for the GPU"); }

void Staging::upload(char* device, const char* host, Index bytes, cudaStream_t stream) {
    // The driver puts this much into the stream's commands, and returns without waiting.
    if (bytes <= 64 * kilobyte) {
        check(cudaMemcpyAsync(device, host, bytes, cudaMemcpyHostToDevice, stream), "uploading");
        return;
    }
    const std::lock_guard lock(mutex_);
    const Index chunk = chunk_size(bytes);
    for (Index start = 0; start < bytes; start += chunk) {
        const Index size = std::min(chunk, bytes - start);
        Buffer& buffer = ring_[start / chunk % ring_size];
        buffer.reserve(chunk);
        buffer.wait();
        copy_bytes(Device::cpu, buffer.memory, host + start, size);
        check(cudaMemcpyAsync(device + start, buffer.memory, size, cudaMemcpyHostToDevice, stream),
              "uploading");
        check(cudaEventRecord(buffer.idle, stream), "uploading");
    }
}

void Staging::download(char* host, const char* device, Index bytes, cudaStream_t stream) {
    const std::lock_guard lock(mutex_);
    const Index chunk = chunk_size(bytes);
    Index requested = 0;
    for (Index start = 0; start < bytes; start += chunk) {
        for (; requested < std::min(bytes, start + ring_size * chunk); requested += chunk) {
            Buffer& buffer = ring_[requested / chunk % ring_size];
            buffer.reserve(chunk);
            // Another stream may still be uploading from it.
            check(cudaStreamWaitEvent(stream, buffer.idle), "downloading");
            check(
                cudaMemcpyAsync(buffer.memory, device + requested,
                                std::min(chunk, bytes - requested), cudaMemcpyDeviceToHost, stream),
                "downloading");
            check(cudaEventRecord(buffer.idle, stream), "downloading");
        }
        const Buffer& buffer = ring_[start / chunk % ring_size];
        buffer.wait();
        copy_bytes(Device::cpu, host + start, buffer.memory, std::min(chunk, bytes - start));
    }
}

}  // namespace gna::cuda

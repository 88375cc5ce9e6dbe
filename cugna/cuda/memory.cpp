#include <cstring>
#include <map>
#include <mutex>

#include "cugna/backend.hpp"
#include "cugna/cuda/pinned.hpp"
#include "cugna/cuda/runtime.hpp"
#include "cugna/cuda/staging.hpp"

namespace gna::cuda {
namespace {

class CudaMemory final : public DeviceMemory, public std::enable_shared_from_this<CudaMemory> {
   public:
    void* allocate(Index bytes) override {
        const Active active;
        void* memory = nullptr;
        const cudaError_t status = cudaMalloc(&memory, bytes);
        if (status == cudaErrorMemoryAllocation) {
            cudaGetLastError();
            return nullptr;
        }
        check(status, "allocating");
        return memory;
    }

    // Called from destructors. It fails only at exit, or with a fault that the next call reports.
    void free(void* memory) noexcept override {
        const Active active(std::nothrow);
        if (!device_lost_in_fork()) cudaFree(memory);
    }

    Index free_bytes() override {
        const Active active;
        std::size_t unused = 0, total = 0;
        check(cudaMemGetInfo(&unused, &total), "asking for the free memory");
        return static_cast<Index>(unused);
    }

    // Blocks are kept for reuse, because pinning is slow and unpinning stalls the device.
    std::shared_ptr<void> allocate_mapped(Index bytes) override {
        const Active active;
        void* memory = take_spare(bytes);
        const bool reused = memory != nullptr;
        // With unified addressing, kernels use the host's pointer as it is.
        if (!reused) check(cudaHostAlloc(&memory, bytes, cudaHostAllocMapped), "mapping memory");
        std::shared_ptr<void> block(memory, [self = shared_from_this(), bytes](void* spare) {
            self->before_returning_block();
            const std::lock_guard lock(self->mutex_);
            self->spare_mapped_.emplace(bytes, spare);
        });
        if (reused) {  // a kernel of its last owner may still write to it
            synchronize();
            after_taking_block();
        }
        std::memset(memory, 0, bytes);
        return block;
    }

    void upload(void* device, const void* host, Index bytes) override {
        const Active active;
        staging_.upload(static_cast<char*>(device), static_cast<const char*>(host), bytes,
                        live_stream("uploading"));
    }

    void download(void* host, const void* device, Index bytes) override {
        const Active active;
        staging_.download(static_cast<char*>(host), static_cast<const char*>(device), bytes,
                          live_stream("downloading"));
    }

    void copy(void* to, const void* from, Index bytes) override {
        const Active active;
        check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream()), "copying");
    }

    void fill_zero(void* memory, Index bytes) override {
        const Active active;
        check(cudaMemsetAsync(memory, 0, bytes, stream()), "zeroing memory");
    }

    void synchronize() override {
        if (!started()) return;
        const Active active;
        check(cudaStreamSynchronize(live_stream("waiting")), "waiting for the GPU");
    }

    std::shared_ptr<void> own_stream() override { return enter_own_stream(); }
    std::shared_ptr<void> allocate_pinned(Index bytes) override { return pinned_->allocate(bytes); }
    void release_pinned() noexcept override { pinned_->release(); }

    bool is_pinned(const void* host) override {
        const Active active;
        cudaPointerAttributes attributes{};
        check(cudaPointerGetAttributes(&attributes, host), "asking where memory lies");
        return attributes.type == cudaMemoryTypeHost;
    }

    void start_upload(void* device, const void* pinned, Index bytes) override {
        const Active active;
        check(cudaMemcpyAsync(device, pinned, bytes, cudaMemcpyHostToDevice,
                              live_stream("uploading")),
              "uploading");
    }

    void start_download(void* pinned, const void* device, Index bytes) override {
        const Active active;
        check(cudaMemcpyAsync(pinned, device, bytes, cudaMemcpyDeviceToHost,
                              live_stream("downloading")),
              "downloading");
    }

    void after_taking_block() override {
        if (!thread_stream()) return;
        const Active active;
        check(cudaStreamSynchronize(main_stream()), "waiting for the GPU");
    }

    void before_returning_block() noexcept override {
        if (!thread_stream()) return;
        const Active active(std::nothrow);
        cudaStreamSynchronize(thread_stream());
    }

   private:
    void* take_spare(Index bytes) {
        const std::lock_guard lock(mutex_);
        const auto spare = spare_mapped_.extract(bytes);
        return spare ? spare.mapped() : nullptr;
    }

    Staging staging_;
    std::shared_ptr<PinnedPool> pinned_ = std::make_shared<PinnedPool>();
    std::mutex mutex_;
    std::multimap<Index, void*> spare_mapped_;
};

}  // namespace
}  // namespace gna::cuda

std::shared_ptr<gna::DeviceMemory> gna::backend::device_memory() {
    return std::make_shared<cuda::CudaMemory>();
}

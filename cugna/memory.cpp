#include "cugna/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>

#include "cugna/log.hpp"
#include "cugna/pool.hpp"
#include "cugna/resource_limits.hpp"
#include "cugna/threads.hpp"

namespace gna {
namespace {

struct Counter {
    std::atomic<Index> copies{0};
    std::atomic<Index> bytes{0};

    void add(Index size) {
        ++copies;
        bytes += size;
    }
};
Counter uploads, downloads;

void log_bytes(const char* action, Index bytes, const char* where) {
    if (logs(LogLevel::memory))
        write_log(action + format_bytes(static_cast<double>(bytes)) + where);
}

/// Page faults on 4 kB pages cost more than the first write to a large array does.
void prefer_huge_pages(void* memory, std::size_t bytes) {
    constexpr std::size_t huge_page = 2 << 20;
    if (bytes >= 2 * huge_page && std::align(huge_page, huge_page, memory, bytes)) {
        madvise(memory, bytes - bytes % huge_page, MADV_HUGEPAGE);
    }
}

std::shared_ptr<void> allocate_on_host(Index bytes) {
    // Linux grants more than it has, and kills the process once that is touched. Asking first
    // takes several file reads, which only a large array can afford.
    constexpr Index large = 64 << 20;  // bytes
    void* memory = nullptr;
    if ((bytes >= large && bytes > resource_limits::memory()) ||
        posix_memalign(&memory, 64, std::max<Index>(bytes, 1)) != 0) {
        throw OutOfMemory(
            "Cannot allocate " + format_bytes(static_cast<double>(bytes)) + " of host memory: " +
            format_bytes(static_cast<double>(resource_limits::memory())) + " is available.");
    }
    prefer_huge_pages(memory, bytes);
    return {memory, std::free};
}

void copy_on_host(char* to, const char* from, Index bytes) {
    constexpr Index piece = 256 << 10;  // bytes that repay waking a thread
    if (bytes <= 2 * piece || thread_count() == 1) {
        std::memcpy(to, from, bytes);
        return;
    }
    parallel_for((bytes + piece - 1) / piece, [&](Index index, int) {
        const Index start = index * piece;
        std::memcpy(to + start, from + start, std::min(piece, bytes - start));
    });
}

}  // namespace

std::shared_ptr<void> allocate(Device device, Index bytes) {
    if (bytes < 0) throw Error("Cannot allocate " + std::to_string(bytes) + " bytes.");
    log_bytes("allocating ", bytes, device == Device::cpu ? " on the host" : " on the GPU");
    return device == Device::cpu ? allocate_on_host(bytes) : current_pool()->allocate(bytes);
}

Index available_bytes(Device device) {
    return device == Device::cpu ? resource_limits::memory() : current_pool()->available_bytes();
}

void upload(void* device, const void* host, Index bytes) {
    if (bytes == 0) return;
    current_pool()->memory().upload(device, host, bytes);
    uploads.add(bytes);
    log_bytes("copied ", bytes, " to the GPU");
}

void download(void* host, const void* device, Index bytes) {
    if (bytes == 0) return;
    current_pool()->memory().download(host, device, bytes);
    downloads.add(bytes);
    log_bytes("copied ", bytes, " to the host");
}

std::shared_ptr<void> allocate_pinned(Index bytes) {
    return current_pool()->memory().allocate_pinned(std::max<Index>(bytes, 1));
}

bool is_pinned(const void* host) { return current_pool()->memory().is_pinned(host); }

void start_upload(void* device, const void* pinned, Index bytes) {
    if (bytes == 0) return;
    current_pool()->memory().start_upload(device, pinned, bytes);
    uploads.add(bytes);
    log_bytes("copied ", bytes, " to the GPU");
}

void start_download(void* pinned, const void* device, Index bytes) {
    if (bytes == 0) return;
    current_pool()->memory().start_download(pinned, device, bytes);
    downloads.add(bytes);
    log_bytes("copied ", bytes, " to the host");
}

std::shared_ptr<void> own_stream() { return current_pool()->memory().own_stream(); }

void copy_bytes(Device device, void* to, const void* from, Index bytes) {
    if (bytes == 0) return;
    if (device == Device::cpu) {
        copy_on_host(static_cast<char*>(to), static_cast<const char*>(from), bytes);
    } else {
        current_pool()->memory().copy(to, from, bytes);
    }
}

void fill_zero(Device device, void* memory, Index bytes) {
    if (bytes == 0) return;
    if (device == Device::cpu) {
        std::memset(memory, 0, bytes);
    } else {
        current_pool()->memory().fill_zero(memory, bytes);
    }
}

Transfers transfers() { return {uploads.copies, downloads.copies, uploads.bytes, downloads.bytes}; }

PoolState pool_state() {
    PoolState total{.limit = current_pool()->state().limit};
    for (const auto& pool : all_pools()) {
        const PoolState state = pool->state();
        total.used += state.used;
        total.cached += state.cached;
    }
    return total;
}

void set_pool_limit(Index bytes) {
    for (const auto& pool : all_pools()) pool->set_limit(bytes);
}

void release_pool() {
    for (const auto& pool : all_pools()) pool->release();
}

}  // namespace gna

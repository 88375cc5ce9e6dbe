#include <sys/resource.h>

#include <fstream>
#include <numeric>
#include <thread>

#include "cugna/resource_limits.hpp"
#include "tests/cugna/stand_in.hpp"
#include "tests/cugna/support.hpp"

namespace gna::tests {
namespace {

struct Pooling : ::testing::Test {
    StandInDevice device;
};

TEST_F(Pooling, AFreedBlockServesItsSizeClass) {
    const void* first = allocate(Device::cuda, 100'000).get();
    EXPECT_EQ(pool_state().used, 0);
    EXPECT_GE(pool_state().cached, 100'000);
    EXPECT_LE(pool_state().cached, 107'000);
    EXPECT_EQ(allocate(Device::cuda, 100'008).get(), first);
    EXPECT_EQ(device.memory().allocations, 1);
}

TEST_F(Pooling, ABlockIsNeverSmallerThanAsked) {
    for (Index bytes = 0; bytes < 40'000; bytes += 127) {
        const auto block = allocate(Device::cuda, bytes);
        ASSERT_GE(pool_state().used, bytes);
    }
}

TEST_F(Pooling, ReleaseFreesOnlyTheCache) {
    const auto live = allocate(Device::cuda, 1024);
    allocate(Device::cuda, 4096);
    release_pool();
    EXPECT_EQ(pool_state().cached, 0);
    EXPECT_EQ(device.memory().held, 1024);
}

TEST_F(Pooling, TheLimitEvictsTheCacheThenRefuses) {
    set_pool_limit(10'000);
    allocate(Device::cuda, 8192);
    const auto live = allocate(Device::cuda, 4096);
    EXPECT_EQ(device.memory().held, 4096);
    EXPECT_TRUE(throws_with<OutOfMemory>("8 kB of GPU memory: the pool's limit is 10 kB",
                                         [] { allocate(Device::cuda, 8000); }));
    EXPECT_GT(available_bytes(Device::cuda), 5000);
    EXPECT_NE(allocate(Device::cuda, available_bytes(Device::cuda)), nullptr);
}

TEST_F(Pooling, ALoweredLimitTakesEffectAsBlocksReturn) {
    auto live = allocate(Device::cuda, 8192);
    set_pool_limit(1000);
    EXPECT_EQ(available_bytes(Device::cuda), 0);
    live.reset();
    EXPECT_EQ(device.memory().held, 0);
}

TEST_F(Pooling, AFullDeviceIsRetriedWithoutTheCache) {
    device.memory().capacity = 10'000;
    allocate(Device::cuda, 8192);
    EXPECT_NE(allocate(Device::cuda, 4096), nullptr);
    EXPECT_TRUE(throws_with<OutOfMemory>("20 kB", [] { allocate(Device::cuda, 20'000); }));
    EXPECT_EQ(pool_state().used, 0);
}

TEST(HostMemory, IsAlignedAndNeverNull) {
    for (const Index bytes : {0, 1, 1000, 5 << 20}) {
        const auto address = reinterpret_cast<std::uintptr_t>(allocate(Device::cpu, bytes).get());
        EXPECT_NE(address, 0U);
        EXPECT_EQ(address % 64, 0U);
    }
}

TEST(HostMemory, MoreThanIsAvailableIsRefusedWithItsSize) {
    EXPECT_TRUE(throws_with<OutOfMemory>("1.5 PB of host memory",
                                         [] { allocate(Device::cpu, 1'500'000'000'000'000); }));
}

TEST(FormatBytes, KeepsThreeDigits) {
    EXPECT_EQ(format_bytes(0), "0 B");
    EXPECT_EQ(format_bytes(999'700), "1 MB");
    EXPECT_EQ(format_bytes(1.2345e9), "1.23 GB");
}

struct ResourceLimits : ::testing::Test {
    TemporaryFolder root;
    ScopedVariable no_request{"OMP_NUM_THREADS", nullptr};

    void put(const std::string& name, const std::string& text) const {
        std::filesystem::create_directories((root.path / name).parent_path());
        std::ofstream(root.path / name) << text;
    }
};

TEST_F(ResourceLimits, FollowsTheTightestAncestorInCgroupsV2) {
    put("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable: 1000 kB\n");
    put("proc/self/cgroup", "0::/job/step\n");
    put("sys/fs/cgroup/job/step/memory.max", "max\n");
    put("sys/fs/cgroup/job/step/cpu.max", "max 100000\n");
    EXPECT_EQ(resource_limits::memory(root.path), 1'024'000);

    put("sys/fs/cgroup/job/memory.max", "5000\n");
    put("sys/fs/cgroup/job/memory.current", "4000\n");
    put("sys/fs/cgroup/job/memory.stat", "anon 3700\ninactive_file 200\nactive_file 100\n");
    put("sys/fs/cgroup/job/cpu.max", "50000 100000\n");
    EXPECT_EQ(resource_limits::memory(root.path), 1300);
    EXPECT_EQ(resource_limits::threads(root.path), 1);
}

TEST_F(ResourceLimits, FollowsCgroupsV1) {
    put("proc/self/cgroup", "4:memory:/job\n3:cpu,cpuacct:/job\n");
    put("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "5000\n");
    put("sys/fs/cgroup/memory/job/memory.usage_in_bytes", "1000\n");
    put("sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "100000\n");
    put("sys/fs/cgroup/cpu/job/cpu.cfs_period_us", "100000\n");
    EXPECT_EQ(resource_limits::memory(root.path), 4000);
    EXPECT_EQ(resource_limits::threads(root.path), 1);
}

TEST_F(ResourceLimits, FollowsTheLimitsOnAddressesAndOnData) {
    put("proc/self/status", "VmPeak: 9 kB\nVmSize: 2 kB\nVmData: 1 kB\n");
    for (const auto& [kind, used] : {std::pair{RLIMIT_AS, 2048}, {RLIMIT_DATA, 1024}}) {
        rlimit old{};
        getrlimit(kind, &old);
        const rlimit lowered{std::min(old.rlim_cur, rlim_t{1} << 60), old.rlim_max};
        ASSERT_EQ(setrlimit(kind, &lowered), 0);
        EXPECT_EQ(resource_limits::memory(root.path), static_cast<Index>(lowered.rlim_cur) - used);
        setrlimit(kind, &old);
    }
}

TEST_F(ResourceLimits, OmpNumThreadsWinsWhenItIsACount) {
    const int cores = resource_limits::threads(root.path);
    const ScopedVariable nested("OMP_NUM_THREADS", "37,2");
    EXPECT_EQ(resource_limits::threads(root.path), 37);
    const ScopedVariable nonsense("OMP_NUM_THREADS", "many");
    EXPECT_EQ(resource_limits::threads(root.path), cores);
}

TEST(MissingDevice, IsExplainedWhenItsMemoryIsAskedFor) {
    if (device_info().usable) GTEST_SKIP() << "There is a GPU";
    EXPECT_FALSE(device_info().reason.empty());
    EXPECT_TRUE(throws_with<DeviceError>(device_info().reason, [] { allocate(Device::cuda, 8); }));
    EXPECT_EQ(pool_state().used, 0);
    EXPECT_NO_THROW(synchronize());
}

TEST(MemoryOnGpu, CopiesOfEverySizeArriveWhole) {
    GNA_SKIP_WITHOUT_GPU();
    // Either side of the direct path's limit, one chunk, and several turns of the ring.
    for (const Index size : {1, 8192, 8193, 131'072, 500'001, 9'000'001}) {
        Doubles sent(size), received(size);
        std::iota(sent.begin(), sent.end(), size);
        const Doubles expected = sent;
        const auto first = allocate(Device::cuda, 8 * size),
                   second = allocate(Device::cuda, 8 * size);
        upload(first.get(), sent.data(), 8 * size);
        std::ranges::fill(sent, 0);
        copy_bytes(Device::cuda, second.get(), first.get(), 8 * size);
        fill_zero(Device::cuda, first.get(), 8 * size);
        download(received.data(), second.get(), 8 * size);
        EXPECT_TRUE(received == expected) << size;
        download(received.data(), first.get(), 8 * size);
        EXPECT_TRUE(received == sent) << size;
    }
}

TEST(MemoryOnGpu, WorksFromAnotherThread) {
    GNA_SKIP_WITHOUT_GPU();
    GpuArray array(Doubles{1, 2});
    std::thread([&] { array.modify(Device::cuda); }).join();
    EXPECT_EQ(values_of(array), (Doubles{1, 2}));
}

TEST(MemoryOnGpu, ARefusalLeavesTheDeviceUsable) {
    GNA_SKIP_WITHOUT_GPU();
    EXPECT_THROW(allocate(Device::cuda, 2 * device_info().memory), OutOfMemory);
    GpuArray array(Doubles{1, 2});
    array.modify(Device::cuda);
    EXPECT_EQ(values_of(array), (Doubles{1, 2}));
}

}  // namespace
}  // namespace gna::tests

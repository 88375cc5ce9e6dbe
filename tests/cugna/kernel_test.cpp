#include "cugna/kernel.hpp"

#include <fstream>
#include <future>

#include "cugna/kernel_cache.hpp"
#include "cugna/memory.hpp"
#include "tests/cugna/support.hpp"

namespace gna::tests {
namespace {

namespace fs = std::filesystem;

std::string adding(int amount) {
    return "extern \"C\" __global__ void kernel(double* x) { x[threadIdx.x] += " +
           std::to_string(amount) + "; }";
}

struct DiskCache : ::testing::Test {
    TemporaryFolder folder;
    ScopedVariable variable{"GNA_CACHE_DIR", folder.path.c_str()};

    std::vector<fs::path> entries() const {
        std::vector<fs::path> files;
        for (const auto& entry : fs::recursive_directory_iterator(folder.path)) {
            if (entry.is_regular_file()) files.push_back(entry.path());
        }
        return files;
    }
};

TEST_F(DiskCache, ReturnsWhatWasStoredUnderTheSameKey) {
    const std::string code("a\0\nb", 4);
    KernelCache().store("two\nlines", code);
    EXPECT_EQ(KernelCache().find("two\nlines"), code);
    EXPECT_FALSE(KernelCache().find("two"));
    EXPECT_EQ(entries().size(), 1U);
}

TEST_F(DiskCache, ADamagedEntryIsAMiss) {
    KernelCache().store("key", "code");
    const fs::path entry = entries().at(0);
    std::ofstream(entry, std::ios::app) << "!";
    EXPECT_FALSE(KernelCache().find("key"));
    for (auto size = fs::file_size(entry) - 1; size-- > 0;) {
        fs::resize_file(entry, size);
        EXPECT_FALSE(KernelCache().find("key")) << size;
    }
}

TEST_F(DiskCache, AnUnwritableFolderIsAMiss) {
    std::ofstream(folder.path / "file") << "in the way";
    const ScopedVariable blocked("GNA_CACHE_DIR", (folder.path / "file").c_str());
    KernelCache().store("key", "code");
    EXPECT_FALSE(KernelCache().find("key"));
}

TEST_F(DiskCache, DefaultsToTheXdgFolder) {
    const ScopedVariable unset("GNA_CACHE_DIR", nullptr),
        xdg("XDG_CACHE_HOME", folder.path.c_str());
    KernelCache().store("key", "code");
    EXPECT_EQ(entries().at(0).parent_path().parent_path(), folder.path / "gna");
}

struct Compiling : DiskCache {
    void SetUp() override {
        if (!can_compile_kernels()) GTEST_SKIP() << "No NVRTC";
        compile_queued_kernels();
        fs::remove_all(folder.path);
    }
};

TEST_F(Compiling, TakesEachLiveSourceOnce) {
    const Kernel first(adding(101)), same(adding(101)), second(adding(102));
    { const Kernel dropped(adding(103)); }
    EXPECT_EQ(compile_queued_kernels(), 2);
    EXPECT_EQ(compile_queued_kernels(), 0);
    EXPECT_EQ(entries().size(), 2U);
}

TEST_F(Compiling, ReusesASoundEntryAndReplacesADamagedOne) {
    const auto compile = [] {
        const Kernel kernel(adding(104));
        compile_queued_kernels();
    };
    compile();
    const fs::path entry = entries().at(0);
    const auto yesterday = fs::last_write_time(entry) - std::chrono::hours(24);
    fs::last_write_time(entry, yesterday);
    compile();
    EXPECT_TRUE(fs::last_write_time(entry) == yesterday);
    fs::resize_file(entry, 300);
    compile();
    EXPECT_GT(fs::file_size(entry), 300U);
}

TEST_F(Compiling, AnErrorCarriesTheLog) {
    const Kernel broken("extern \"C\" __global__ void kernel() { misspelt(); }");
    EXPECT_TRUE(throws_with<DeviceError>("misspelt", compile_queued_kernels));
    EXPECT_EQ(compile_queued_kernels(), 0);
}

TEST_F(Compiling, ReusesABundleAndReplacesADamagedOne) {
    const auto compile = [] {
        const Kernel first(may_be_bundled + adding(105)), second(may_be_bundled + adding(106));
        compile_queued_kernels();
    };
    compile();
    ASSERT_EQ(entries().size(), 3U);
    const fs::path bundle =
        std::ranges::max(entries(), {}, [](const fs::path& entry) { return fs::file_size(entry); });
    const auto yesterday = fs::last_write_time(bundle) - std::chrono::hours(24);
    fs::last_write_time(bundle, yesterday);
    compile();
    EXPECT_TRUE(fs::last_write_time(bundle) == yesterday);
    fs::resize_file(bundle, 300);
    compile();
    EXPECT_GT(fs::file_size(bundle), 300U);
}

TEST_F(Compiling, ABrokenSourceLeavesTheRestOfItsBundleCompiled) {
    const Kernel broken(may_be_bundled + std::string("misspelt")),
        sound(may_be_bundled + adding(107));
    EXPECT_TRUE(throws_with<DeviceError>("misspelt", compile_queued_kernels));
    EXPECT_EQ(entries().size(), 1U);
}

TEST(MissingDevice, IsExplainedAtTheFirstRealLaunch) {
    if (device_info().usable) GTEST_SKIP() << "There is a GPU";
    const Kernel kernel(adding(1));
    EXPECT_NO_THROW(kernel({.blocks = 0}, nullptr));
    EXPECT_TRUE(throws_with<DeviceError>(device_info().reason, [&] { kernel({}, nullptr); }));
}

struct KernelsOnGpu : ::testing::Test {
    void SetUp() override { GNA_SKIP_WITHOUT_GPU(); }
    void add_one() { increment({.threads = 2}, array.modify(Device::cuda)); }

    Kernel increment{adding(1)};
    GpuArray array{Doubles{0, 10}};
};

TEST_F(KernelsOnGpu, ABrokenSourceFailsOnlyItsOwnLaunch) {
    const Kernel broken("nonsense"), sound(adding(5));
    sound({.threads = 2}, array.modify(Device::cuda));
    EXPECT_THROW(broken({}, nullptr), DeviceError);
    EXPECT_EQ(values_of(array), (Doubles{5, 15}));
}

TEST_F(KernelsOnGpu, InABundleKeepTheirOwnNames) {
    const auto scaling = [](const std::string& factor) {
        return Kernel(may_be_bundled + ("constexpr double factor = " + factor) +
                      "; extern \"C\" __global__ void kernel(double* x) { x[1] *= factor; }");
    };
    const Kernel twice = scaling("2"), thrice = scaling("3");
    twice({.threads = 1}, array.modify(Device::cuda));
    EXPECT_EQ(values_of(array), (Doubles{0, 20}));
    thrice({.threads = 1}, array.modify(Device::cuda));
    EXPECT_EQ(values_of(array), (Doubles{0, 60}));
}

TEST_F(KernelsOnGpu, MayUseMoreThanTheDefaultSharedMemory) {
    const Kernel swap(R"(extern "C" __global__ void kernel(double* x) {
        extern __shared__ double shared[];
        shared[8000 + threadIdx.x] = x[threadIdx.x];
        __syncthreads();
        x[threadIdx.x] = shared[8001 - threadIdx.x];
    })");
    swap({.threads = 2, .shared_bytes = 8002 * 8}, array.modify(Device::cuda));
    EXPECT_EQ(values_of(array), (Doubles{10, 0}));
}

TEST_F(KernelsOnGpu, FlagsStartAtZeroAndReachTheHostWithoutACopy) {
    const Kernel raise("extern \"C\" __global__ void kernel(int* flags) { flags[1] = 7; }");
    const Index downloads = transfers().to_host;
    for (int owner = 0; owner < 2; ++owner) {
        const Flags flags(2);
        EXPECT_EQ(flags.data()[1], 0);
        raise({.threads = 1}, flags.data());
        synchronize();
        EXPECT_EQ(flags.data()[1], 7);
    }
    EXPECT_EQ(transfers().to_host, downloads);
}

TEST_F(KernelsOnGpu, AGraphRunsWhenReplayedAndNotWhenCaptured) {
    add_one();
    const CapturedGraph graph([&] {
        add_one();
        fill_zero(Device::cuda, array.modify(Device::cuda), sizeof(double));
    });
    graph.replay();
    graph.replay();
    CapturedGraph([] {}).replay();
    EXPECT_EQ(values_of(array), (Doubles{0, 13}));
}

TEST_F(KernelsOnGpu, AnotherThreadMayWaitForAllStreamsDuringACapture) {
    add_one();
    std::future<void> waiting;
    const CapturedGraph graph([&] {
        waiting = std::async(std::launch::async, synchronize_all_streams);
        waiting.wait_for(std::chrono::milliseconds(100));
        add_one();
    });
    waiting.get();
    graph.replay();
    EXPECT_EQ(values_of(array), (Doubles{2, 12}));
}

TEST_F(KernelsOnGpu, AFailedCaptureLeavesTheDeviceUsable) {
    add_one();
    const auto waiting = [&] {
        add_one();
        synchronize();
    };
    EXPECT_TRUE(throws_with<DeviceError>("waiting", [&] { return CapturedGraph(waiting); }));
    CapturedGraph([&] { add_one(); }).replay();
    EXPECT_EQ(values_of(array), (Doubles{2, 12}));
}

}  // namespace
}  // namespace gna::tests

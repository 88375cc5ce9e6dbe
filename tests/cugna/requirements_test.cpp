#include "cugna/requirements.hpp"

#include "tests/cugna/support.hpp"

namespace gna::tests {
namespace {

/// Built with CUDA 13.2.
Installation with(int capability, int driver) {
    return {capability, driver, 13020, {80, 90}, {75}, 13020, {75, 80, 86, 89, 90, 120}};
}

bool refused(const Installation& given, const std::string& cause) {
    return throws_with<DeviceError>(cause, [&] { require_fit(given); });
}

TEST(Requirements, MachineCodeRunsUnderAnOlderDriverOfTheSameMajorVersion) {
    for (const int capability : {80, 89, 90}) EXPECT_NO_THROW(require_fit(with(capability, 13000)));
}

TEST(Requirements, PtxNeedsADriverAsNewAsItsCompiler) {
    for (const int capability : {75, 120}) {
        EXPECT_NO_THROW(require_fit(with(capability, 13020)));
        EXPECT_TRUE(refused(with(capability, 13000),
                            "supports CUDA 13.0, but must translate code of CUDA 13.2"));
    }
    EXPECT_TRUE(refused(with(87, 13000), "install an NVRTC that knows this GPU"));
}

TEST(Requirements, AnOldGpuOrOneWithoutCodeIsNamed) {
    EXPECT_TRUE(refused(with(70, 13020), "compute capability 7.0, but gna needs 7.5"));
    Installation narrow = with(120, 13020);
    narrow.ptx.clear();
    EXPECT_TRUE(refused(narrow, "GNA_CUDA_CODE=sm_120"));
}

}  // namespace
}  // namespace gna::tests

#include "cugna/backend.hpp"

#include "cugna/fourier.hpp"
#include "cugna/libraries.hpp"
#include "cugna/primitives.hpp"

namespace gna {
namespace {

constexpr const char* reason =
    "gna was built without CUDA; rebuild it where nvcc is found, with GNA_CUDA=ON";

[[noreturn]] void refuse() { throw DeviceError(std::string("Cannot use the GPU: ") + reason); }

class NoMemory final : public DeviceMemory {
    void* allocate(Index) override { refuse(); }
    void free(void*) noexcept override {}
    Index free_bytes() override { refuse(); }
    std::shared_ptr<void> allocate_mapped(Index) override { refuse(); }
    void upload(void*, const void*, Index) override { refuse(); }
    void download(void*, const void*, Index) override { refuse(); }
    void copy(void*, const void*, Index) override { refuse(); }
    void fill_zero(void*, Index) override { refuse(); }
    void synchronize() override {}
};

}  // namespace

void in_branches(int, const std::function<void(int)>&) { refuse(); }
std::vector<std::string> gpus_of_started_cuda() { return {}; }
void keep_to_gpu(int) { refuse(); }
int first_gpu() { return 0; }
bool branches_overlap() { return false; }
void synchronize_all_streams() {}
double seconds_on_device(const std::function<void()>&) { refuse(); }

DeviceFourier::DeviceFourier(Index, Index, DType precision) : precision_(precision) { refuse(); }
void DeviceFourier::run(const void*, void*, bool, void*) const {
    static_cast<void>(precision_);
    refuse();
}

namespace backend {

DeviceInfo find_device() {
    DeviceInfo info;
    info.reason = reason;
    return info;
}

std::shared_ptr<DeviceMemory> device_memory() { return std::make_shared<NoMemory>(); }

bool has_compiler() { return false; }
std::string compiler_identity() { refuse(); }
std::string compile(const std::string&, int) { refuse(); }
void* load(const std::string&) { refuse(); }
void* find_function(void*, const std::string&) { refuse(); }
void allow_shared_memory(void*, int) { refuse(); }
void launch(void*, LaunchShape, void**) { refuse(); }
std::shared_ptr<void> capture(const std::function<void()>&) { refuse(); }
void replay(void*) { refuse(); }
int count_gpus() { return 0; }

}  // namespace backend

namespace primitive {

void scan(int*, int, const Borrow&) { refuse(); }
void select(const int*, int, int*, int*, const Borrow&) { refuse(); }
void sort(unsigned long long*, int*, int, int, const Borrow&) { refuse(); }

}  // namespace primitive

namespace library {

void gemm(const Gemm&, const void*, const void*, void*) { refuse(); }
Index cholesky_workspace(Index) { refuse(); }
void cholesky(Index, double*, double*, int*) { refuse(); }
void cholesky_solve(Index, Index, const double*, double*) { refuse(); }
void cholesky_batch(Index, Index, double**, int*) { refuse(); }
void cholesky_solve_batch(Index, Index, Index, double**, double**) { refuse(); }

}  // namespace library
}  // namespace gna

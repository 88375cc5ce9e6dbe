#include "core/drivers/solver.hpp"

#include <algorithm>
#include <bit>

#include "core/shapes/team.hpp"
#include "cugna/memory.hpp"

namespace gna {
namespace {

std::string step_source() {
    return team_kernel(
#include "core/drivers/newton.device.hpp.inc"
        , R"(
using namespace gna::newton;
extern "C" __global__ void __launch_bounds__(512) kernel(Settings settings, Memory memory, volatile int* flags, bool fits) {
    extern __shared__ double near[];
    const long long slot = blockIdx.x;
    const long long n = settings.n;
    Problem<BlockTeam> problem(settings, memory, slot, fits ? near : nullptr);
    if (!memory.values) return problem.begin();
    const Progress state = problem.advance(memory.values[slot], memory.gradients + slot * n, memory.matrices + slot * n * n);
    if (threadIdx.x == 0 && state.status == Status::running) flags[0] = 1;
    if (threadIdx.x == 0 && slot == 0) flags[1] = __float_as_int(state.value);
}
)");
}

void fill(GpuArray& array, std::span<const double> values) {
    std::ranges::copy(values, static_cast<double*>(array.write(Device::cpu)));
}

}  // namespace

Solver::Solver(std::shared_ptr<const Schedule> objective, Axes batch, Index slots, int elements)
    : device_(objective->device()),
      executor_(std::move(objective)),
      batch_(std::move(batch)),
      slots_(slots),
      elements_(elements),
      setup_(Index(3) * elements),
      trials_(slots * elements),
      reports_(slots * newton::report_size(elements)),
      work_(slots * newton::work_size(elements)) {
    for (std::size_t a = 0; a < batch_.size(); ++a) entries_.emplace_back(slots);
    if (device_ == Device::cuda) kernel_.emplace(step_source());
}

void Solver::select(Index first) {
    if (selected_ == first) return;
    const Type problems = Type(DType::float64, batch_).row_major();
    for (std::size_t a = 0; a < batch_.size(); ++a) {
        auto* entries = static_cast<double*>(entries_[a].write(Device::cpu));
        for (Index slot = 0; slot < slots_; ++slot) {
            const Index entry =
                std::min(first + slot, problems.size() - 1) / problems.strides[a] % batch_[a].size;
            entries[slot] = static_cast<double>(entry);
        }
    }
    selected_ = first;
}

void Solver::evaluate(const std::vector<const void*>& constants) {
    std::vector<const void*> inputs = {trials_.read(device_)};
    for (GpuArray& entries : entries_) inputs.push_back(entries.read(device_));
    executor_.run(inputs, constants);
}

std::optional<double> Solver::step(const newton::Settings& settings, const newton::Memory& memory) {
    if (kernel_) {
        if (!flags_) flags_.emplace(2);
        int* flags = flags_->data();
        flags[0] = 0;
        // With few problems the card has threads to spare, and a warp takes a column each.
        const int threads =
            std::clamp((elements_ * (slots_ <= 128 ? 4 : 1) + 31) / 32 * 32, 32, 512);
        const Index near_bytes = newton::near_size(elements_) * size_of(DType::float64);
        const bool fits = near_bytes <= 46 << 10;
        (*kernel_)({slots_, threads, fits ? static_cast<int>(near_bytes) : 0}, settings, memory,
                   flags, fits);
        if (!memory.values) return {};
        synchronize();
        executor_.check();
        return flags[0] ? std::optional<double>(std::bit_cast<float>(flags[1])) : std::nullopt;
    }
    std::optional<double> first;
    for (Index slot = slots_ - 1; slot >= 0; --slot) {
        newton::Problem<HostTeam> problem(settings, memory, slot);
        if (!memory.values) {
            problem.begin();
            continue;
        }
        const newton::Progress state =
            problem.advance(memory.values[slot], memory.gradients + slot * elements_,
                            memory.matrices + slot * elements_ * elements_);
        if (first || state.status == newton::Status::running) first = state.value;
    }
    return first;
}

const double* Solver::minimise(const newton::Settings& settings, std::span<const double> setup,
                               const std::vector<const void*>& constants,
                               const std::function<void(double)>& on_step) {
    fill(setup_, setup);
    const auto writable = [&](GpuArray& array) {
        return static_cast<double*>(array.write(device_));
    };
    newton::Memory memory{static_cast<const double*>(setup_.read(device_)),
                          writable(trials_),
                          writable(reports_),
                          writable(work_),
                          nullptr,
                          nullptr,
                          nullptr};
    step(settings, memory);
    for (;;) {
        evaluate(constants);
        memory.values = static_cast<const double*>(executor_.result(0));
        memory.gradients = static_cast<const double*>(executor_.result(1));
        memory.matrices = static_cast<const double*>(executor_.result(2));
        const auto statistic = step(settings, memory);
        if (!statistic) return static_cast<const double*>(reports_.read(Device::cpu));
        on_step(*statistic);
    }
}

std::vector<double> Solver::matrices(std::span<const double> points,
                                     const std::vector<const void*>& constants) {
    fill(trials_, points);
    evaluate(constants);
    executor_.check();
    std::vector<double> result(slots_ * elements_ * elements_);
    const Index bytes = std::ssize(result) * size_of(DType::float64);
    if (device_ == Device::cuda) {
        download(result.data(), executor_.result(2), bytes);
    } else {
        copy_bytes(device_, result.data(), executor_.result(2), bytes);
    }
    return result;
}

}  // namespace gna

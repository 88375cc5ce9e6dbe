#include "core/drivers/search/solver.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/drivers/search/newton.device.hpp"
#include "core/shapes/machine.hpp"
#include "core/shapes/matrices/team.hpp"
#include "cugna/memory.hpp"
#include "cugna/threads.hpp"

namespace gna {
namespace {

// What the kernels tell the host: the number of slots that work, the first one's statistic, and the
// number of tasks begun.
enum Flag : std::uint8_t { working, statistic, begun };

constexpr int patience = 8;  // steps with few tasks left

// With `places`, it takes only the tasks that have just begun, as in `FirstEvaluations`.
constexpr const char* advance_kernel = R"(
using namespace gna::newton;
extern "C" __global__ void __launch_bounds__(512) kernel(Settings settings, Memory memory, volatile int* flags, bool fits, const long long* places) {
    extern __shared__ double near[];
    const long long slot = blockIdx.x, task = memory.assigned[slot], n = settings.n;
    if (task == idle || (places && progress_in(memory.reports + task * report_size(settings)).evaluations > 0)) return;
    const long long row = places ? places[task] : slot;
    Problem<BlockTeam> problem(settings, memory, slot, task, fits ? near : nullptr);
    const Progress state = problem.advance(memory.values[row], memory.gradients + row * n, memory.matrices + row * n * n);
    if (threadIdx.x > 0) return;
    if (state.status != Status::running) memory.assigned[slot] = idle;
    if (slot == 0) flags[1] = __float_as_int(state.value);
}
)";

// One block counts off the idle slots.
constexpr const char* refill_kernel = R"(
using namespace gna::newton;
extern "C" __global__ void __launch_bounds__(1024) kernel(Settings settings, Memory memory, int slots, int next, int tasks, volatile int* flags) {
    __shared__ int in_warp[32];
    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    const bool first = next == 0;
    for (int slot = threadIdx.x; slot - (int)threadIdx.x < slots; slot += 1024) {
        const bool waits = slot < slots && (first || memory.assigned[slot] == idle);
        const unsigned waiting = __ballot_sync(0xffffffffU, waits);
        if (lane == 0) in_warp[warp] = __popc(waiting);
        __syncthreads();
        const int task = next + __popc(waiting & ((1U << lane) - 1)) + (int)BlockTeam::warp_sum(lane < warp ? in_warp[lane] : 0);
        next += (int)BlockTeam::warp_sum(in_warp[lane]);
        __syncthreads();
        if (waits && task < tasks) {
            assign(settings, memory, slot, task);
        } else if (waits && first) {
            show(settings, memory, slot, 0);
            memory.assigned[slot] = idle;
        }
    }
    if (threadIdx.x == 0) flags[0] = slots - max(next - tasks, 0), flags[2] = min(next, tasks);
}
)";

double* writable(GpuArray& array, Device device) {
    return static_cast<double*>(array.write(device));
}

double cost_of_matrix(const Schedule& objective, Index slots, const newton::Settings& settings) {
    if (objective.device() == Device::cuda) {  // What costs is its download, and its factor.
        if (slots > 1 || settings.pattern || settings.rows > 0) return 0;
        const auto n = static_cast<double>(settings.n);
        const double cost =
            n * n * (n / 3 + machine::gpu::downloaded_flops) / machine::gpu::round_trip_flops;
        return cost >= 1 ? cost : 0;
    }
    const double all = objective.flops();
    const double gradient = objective.flops_of(objective.steps_for(2));
    const bool worth_sparing = slots == 1 && all >= machine::fits::cheap_flops &&
                               all - gradient > machine::fits::spared_share * all;
    return worth_sparing ? (all - gradient) / (gradient + 1) : 0;
}

}  // namespace

Solver::Solver(std::shared_ptr<const Schedule> objective, Index slots,
               const newton::Settings& settings)
    : device_(objective->device()),
      // One block is no faster than a core, and its kernel takes seconds to compile.
      searching_on_(settings.pattern || slots == 1 ? Device::cpu : device_),
      gradient_steps_(objective->steps_for(2)),
      matrix_cost_(cost_of_matrix(*objective, slots, settings)),
      executor_(std::move(objective)),
      slots_(slots),
      elements_(settings.n),
      matrix_size_(MatrixLayout(settings).size()),
      axes_(settings.axes),
      extras_size_(settings.extras),
      entries_apart_((slots + 31) / 32 * 32),
      assigned_(slots),
      trials_(slots * elements_),
      entries_(axes_ * entries_apart_),
      extras_(slots * extras_size_),
      work_(slots * newton::work_size(settings)) {
    for (Index slot = 0; settings.large && slot < slots; ++slot)
        large_by_slot_.push_back(&large_.emplace_back(settings));
    if (searching_on_ == Device::cpu) return;
    advance_.emplace(team_kernel(
#include "core/drivers/search/newton.device.hpp.inc"
        , advance_kernel));
    refill_.emplace(team_kernel(
#include "core/drivers/search/fit_memory.device.hpp.inc"
        , refill_kernel));
}

newton::Memory Solver::slots_on(Device device) {
    newton::Memory memory{};
    memory.trials = writable(trials_, device);
    memory.entries = axes_ > 0 ? writable(entries_, device) : nullptr;
    memory.entries_apart = entries_apart_;
    memory.extras = extras_size_ > 0 ? writable(extras_, device) : nullptr;
    return memory;
}

void Solver::run(const Sources& sources, Wanted wanted) {
    std::vector<const void*> inputs = {trials_.read(device_)};
    for (int a = 0; a < axes_; ++a)
        inputs.push_back(static_cast<const double*>(entries_.read(device_)) + a * entries_apart_);
    if (extras_size_ > 0) inputs.push_back(extras_.read(device_));
    inputs.insert(inputs.end(), sources.inputs.begin(), sources.inputs.end());
    if (device_ == Device::cpu && wanted == Wanted::gradient)
        return executor_.begin(inputs, sources.constants, gradient_steps_);
    executor_.run(inputs, sources.constants);
}

std::array<const double*, 3> Solver::results_in_place() const {
    const auto result = [&](std::size_t k) {
        return static_cast<const double*>(executor_.result(k));
    };
    return {result(0), result(1), result(2)};
}

const double* Solver::on_host(std::size_t k, Index slots) {
    const auto* result = static_cast<const double*>(executor_.result(k));
    if (device_ == Device::cpu) return result;
    const Index size = std::array<Index, 3>{1, elements_, matrix_size_}[k];
    downloads_[k].resize(slots_ * size);
    if (slots > 0) download(downloads_[k].data(), result, slots * size * size_of(DType::float64));
    return downloads_[k].data();
}

std::array<const double*, 3> Solver::results_on_host(Index slots, Wanted wanted) {
    executor_.check();
    return {on_host(0, slots), on_host(1, slots),
            on_host(2, wanted == Wanted::curvature ? slots : 0)};
}

void Solver::touch_inputs() {
    for (GpuArray* input : {&trials_, &entries_, &extras_}) {
        if (input->size() > 0) input->modify(Device::cpu);
    }
}

void Solver::advance_on_gpu(const newton::Settings& settings, const newton::Memory& memory,
                            const long long* places) {
    // With few problems the GPU has threads to spare, and a warp takes a column each.
    const int each = slots_ <= machine::gpu::few_slots ? machine::gpu::threads_per_element : 1;
    const int threads = std::clamp((elements_ * each + 31) / 32 * 32, 32, 512);
    const Index near_bytes = newton::near_size(elements_) * size_of(DType::float64);
    const bool fits = near_bytes <= machine::gpu::search_shared_bytes;
    (*advance_)({slots_, threads, fits ? static_cast<int>(near_bytes) : 0}, settings, memory,
                flags_->data(), fits, places);
}

std::optional<double> Solver::step_on_gpu(const newton::Settings& settings,
                                          const newton::Memory& memory,
                                          const FirstEvaluations& first) {
    if (!flags_) flags_.emplace(3);
    int* flags = flags_->data();
    flags[working] = 0;
    if (memory.values) advance_on_gpu(settings, memory, nullptr);
    (*refill_)({1, 1024}, settings, memory, static_cast<int>(slots_), static_cast<int>(begun_),
               static_cast<int>(tasks_), flags);
    if (first.places) {
        newton::Memory known = memory;
        known.values = first.values;
        known.gradients = first.gradients;
        known.matrices = first.matrices;
        advance_on_gpu(settings, known, first.places);
    }
    if (!memory.values) {
        begun_ = std::min(slots_, tasks_);
        return {};
    }
    synchronize();
    executor_.check();
    begun_ = flags[begun];
    working_ = flags[working];
    if (working_ == 0) return {};
    return std::bit_cast<float>(flags[statistic]);
}

template <class Team>
newton::Progress Solver::advance(const newton::Settings& settings, const newton::Memory& memory,
                                 Index slot) {
    const Index task = memory.assigned[slot];
    const double value = memory.values[slot];
    const double* slopes = memory.gradients + slot * elements_;
    const double* kept = nullptr;
    const Reports reports(settings, memory.reports);
    const bool descends = reports[task].evaluations == 0 || value < reports[task].value;
    const double* fresh = memory.matrices + slot * matrix_size_;
    newton::MatrixAge age = age_;
    if (matrix_cost_ > 0) {
        newton::CurvatureReuse<Team> reuse(settings, memory, task);
        kept = reuse.kept_matrix(value, slopes, matrix_cost_, age);
        if (!kept) {
            device_ == Device::cpu ? executor_.finish() : void(on_host(2, 1));
            age = reuse.renewed(fresh, age.origin);
        }
    }
    const newton::Progress state = newton::Problem<Team>(settings, memory, slot, task)
                                       .advance(value, slopes, kept ? kept : fresh);
    // A rejected step leaves the search with the matrix that it had.
    if (kept ? state.value == value || descends : descends && !(state.value > value))
        age_ = std::move(age);
    if (state.status == newton::Status::running) return state;

    // What an outdated matrix has concluded does not count, and the search begins again there.
    if (age_.outdated && earlier_evaluations_ + state.evaluations < settings.max_evaluations) {
        earlier_evaluations_ += state.evaluations;
        newton::assign(settings, memory, slot, task);
        std::copy_n(reports.point(task), elements_, memory.trials);
        newton::Progress begun = reports[task];
        begun.value = state.value;
        return begun;
    }
    if (age_.outdated) reports[task].status = newton::Status::exhausted;
    reports[task].evaluations += std::exchange(earlier_evaluations_, 0);
    return state;
}

std::optional<double> Solver::step_on_cpu(const newton::Settings& settings,
                                          const newton::Memory& memory) {
    std::optional<double> first;
    for (Index slot = 0; slot < slots_; ++slot) {
        double value = 0;
        if (!memory.values) {
            newton::show(settings, memory, slot, 0);
            memory.assigned[slot] = newton::idle;
        } else if (memory.assigned[slot] != newton::idle) {
            const newton::Progress state = settings.large
                                               ? advance<newton::LargeTeam>(settings, memory, slot)
                                               : advance<HostTeam>(settings, memory, slot);
            if (state.status != newton::Status::running) memory.assigned[slot] = newton::idle;
            value = state.value;
        }
        if (memory.assigned[slot] == newton::idle && begun_ < tasks_)
            newton::assign(settings, memory, slot, begun_++);
        if (!first && memory.assigned[slot] != newton::idle) first = value;
    }
    return first;
}

Reports Solver::minimise(const Tasks& tasks, const Sources& sources, const OnStep& on_step,
                         Index few, const FirstEvaluations& first) {
    const newton::Settings& settings = tasks.settings;
    tasks_ = tasks.size();
    begun_ = earlier_evaluations_ = 0;
    setup_.resize(std::ssize(tasks.setup()));
    reports_.resize(tasks_ * newton::report_size(settings));
    std::ranges::copy(tasks.setup(), writable(setup_, Device::cpu));

    newton::Memory memory = slots_on(searching_on_);
    memory.bounds = static_cast<const double*>(setup_.read(searching_on_));
    memory.tasks = memory.bounds + newton::bounds_size(settings);
    memory.reports = writable(reports_, searching_on_);
    memory.assigned = static_cast<long long*>(assigned_.write(searching_on_));
    memory.work = writable(work_, searching_on_);
    memory.large = large_by_slot_.data();
    const auto step = [&] {
        return advance_ ? step_on_gpu(settings, memory, first) : step_on_cpu(settings, memory);
    };
    step();
    for (int waited = 0;;) {
        const Wanted wanted = matrix_cost_ > 0 ? Wanted::gradient : Wanted::curvature;
        run(sources, wanted);
        const auto results =
            searching_on_ == device_ ? results_in_place() : results_on_host(slots_, wanted);
        memory.values = results[0];
        memory.gradients = results[1];
        memory.matrices = results[2];
        if (searching_on_ != device_) touch_inputs();
        const auto value = step();
        if (advance_ && working_ <= few) ++waited;
        if (!value || waited > patience)
            return {settings, static_cast<double*>(reports_.modify(Device::cpu))};
        if (on_step) on_step(std::max<Index>(begun_ - slots_, 0), *value);
    }
}

void Solver::evaluate(const Tasks& tasks, const Sources& sources, const OnDerivatives& take,
                      Wanted wanted, bool in_parallel) {
    for (Index first = 0; first < tasks.size(); first += slots_) {
        newton::Memory memory = slots_on(Device::cpu);
        memory.tasks = tasks[0];
        for (Index slot = 0; slot < slots_; ++slot)
            newton::show(tasks.settings, memory, slot, std::min(first + slot, tasks.size() - 1));
        run(sources, wanted);
        const Index count = std::min(slots_, tasks.size() - first);
        const auto results = results_on_host(count, wanted);
        const auto hand_over = [&](Index k, int /*worker*/) {
            take(first + k,
                 {results[0][k], results[1] + k * elements_, results[2] + k * matrix_size_});
        };
        // On the CPU the threads have a solver each.
        const bool together = in_parallel && device_ == Device::cuda;
        if (together) parallel_for(count, hand_over);
        for (Index k = 0; !together && k < count; ++k) hand_over(k, 0);
    }
}

}  // namespace gna

#include "core/drivers/search/shared_starts.hpp"

#include <map>
#include <string_view>

#include "core/drivers/plans/chunks.hpp"
#include "cugna/memory.hpp"

namespace gna {
namespace {

/// Tasks of one start, for one run of the objective each. None if half the slots would idle.
std::vector<std::vector<Index>> passes_of(const Tasks& tasks, Index slots) {
    std::vector<std::vector<Index>> passes;
    std::map<std::string_view, std::size_t> latest;
    for (Index task = 0; task < tasks.size(); ++task) {
        const std::string_view start(reinterpret_cast<const char*>(tasks[task]),
                                     tasks.settings.n * sizeof(double));
        const auto [known, added] = latest.try_emplace(start);
        if (added || std::ssize(passes[known->second]) == slots) {
            known->second = passes.size();
            passes.emplace_back();
            if (std::ssize(passes) * slots > 2 * tasks.size()) return {};
        }
        passes[known->second].push_back(task);
    }
    return passes;
}

}  // namespace

SharedStarts::SharedStarts(std::shared_ptr<const Schedule> objective, Index slots)
    : objective_(std::move(objective)), executor_(objective_), slots_(slots) {}

FirstEvaluations SharedStarts::evaluate(const Tasks& tasks) {
    const auto passes = passes_of(tasks, slots_);
    const Index count = std::ssize(passes);
    const Index n = tasks.settings.n;
    const Index number = size_of(DType::float64);
    const std::array<Index, 3> sizes = {slots_, slots_ * n, slots_ * n * n};
    if (count == 0 || count * sizes[2] * number > working_budget(Device::cuda)) return {};

    const Index point_at = tasks.settings.axes * slots_;
    inputs_.resize(point_at + n);
    passes_.resize(count * inputs_.size());
    places_.resize(tasks.size());
    auto* places = static_cast<long long*>(places_.write(Device::cpu));
    auto* row = static_cast<double*>(passes_.write(Device::cpu));
    for (Index pass = 0; pass < count; ++pass, row += inputs_.size()) {
        const std::vector<Index>& own = passes[pass];
        for (Index slot = 0; slot < slots_; ++slot) {
            const Index task = own[std::min(slot, std::ssize(own) - 1)];
            places[task] = pass * slots_ + slot;
            for (Index a = 0; a < tasks.settings.axes; ++a)
                row[a * slots_ + slot] = tasks.roles(task)[n + a];
        }
        std::copy_n(tasks[own[0]], n, row + point_at);
    }

    // Each run has the same memory, so that it is replayed.
    auto* given = static_cast<double*>(inputs_.write(Device::cuda));
    std::vector<const void*> inputs = {given + point_at};
    for (Index a = 0; a < tasks.settings.axes; ++a) inputs.push_back(given + a * slots_);
    const std::vector<const void*> constants = objective_->constants();
    const auto* rows = static_cast<const double*>(passes_.read(Device::cuda));
    std::array<double*, 3> results{};
    for (std::size_t k = 0; k < results.size(); ++k) {
        results_[k].resize(count * sizes[k]);
        results[k] = static_cast<double*>(results_[k].write(Device::cuda));
    }
    for (Index pass = 0; pass < count; ++pass) {
        copy_bytes(Device::cuda, given, rows + pass * inputs_.size(), inputs_.bytes());
        executor_.run(inputs, constants);
        for (std::size_t k = 0; k < results.size(); ++k) {
            copy_bytes(Device::cuda, results[k] + pass * sizes[k], executor_.result(k),
                       sizes[k] * number);
        }
    }
    executor_.check();
    return {static_cast<const long long*>(places_.read(Device::cuda)), results[0], results[1],
            results[2]};
}

}  // namespace gna

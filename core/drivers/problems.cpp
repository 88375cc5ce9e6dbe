#include "core/drivers/problems.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace gna {
namespace {

/// A search that did not converge displaces one that did only if it is lower by this much.
constexpr double clearly_lower = 1e-3;

template <class T>
std::vector<T> rows_of(const std::vector<T>& rows, Index n, const std::vector<Index>& chosen) {
    if (std::ssize(rows) <= n) return rows;
    std::vector<T> found;
    for (const Index row : chosen) std::copy_n(rows.begin() + row * n, n, back_inserter(found));
    return found;
}

/// Among minima that are equal to the tolerance the first stays, whatever the rounding.
bool beats(const newton::Progress& other, const newton::Progress& best, double tolerance) {
    using enum newton::Status;
    if (other.status == not_finite || best.status == not_finite) return other.status != not_finite;
    const double margin = (other.status == converged) == (best.status == converged) ? 2 * tolerance
                          : other.status == converged                               ? -clearly_lower
                                                                                    : clearly_lower;
    return other.value < best.value - margin;
}

}  // namespace

Problems::Problems(const std::vector<ParameterPtr>& parameters, const Axes& batch,
                   const FitOptions& options)
    : options_(options),
      batch_(Type(DType::float64, batch).row_major()),
      size_(options.entries.empty() ? batch_.size() : std::ssize(options.entries)),
      start_(options.start),
      others_(options.starts) {
    std::vector<double> upper;
    std::vector<double> periodic;
    for (const auto& parameter : parameters) {
        const auto& known = parameter->knowledge();
        n_ += std::ssize(known.lower);
        if (options.start.empty())
            std::ranges::copy(parameter->output().values(), back_inserter(start_));
        std::ranges::copy(known.lower, back_inserter(bounds_));
        std::ranges::copy(known.upper, back_inserter(upper));
        periodic.resize(n_, known.periodic ? 1 : 0);
        always_fixed_.resize(n_, known.fixed);
        discrete_.resize(n_, !known.choices.empty());
    }
    for (Index i = 0; i < n_; ++i) always_fixed_[i] = always_fixed_[i] || bounds_[i] == upper[i];
    std::ranges::copy(upper, back_inserter(bounds_));
    std::ranges::copy(periodic, back_inserter(bounds_));

    for (const Index given : {std::ssize(options.start), std::ssize(options.fixed)}) {
        if (given != 0 && given != n_ && given != size_ * n_)
            throw WiringError(text("The fit has ", n_, " elements, but got ", given, " settings."));
    }
    if (!(options.tolerance > 0) || options.max_evaluations < 1)
        throw WiringError("The tolerance and the number of evaluations must be positive.");
    for (const Index entry : options.entries) {
        if (entry < 0 || entry >= batch_.size())
            throw WiringError(text("The statistic has no entry ", entry, "."));
    }
    if (others_.empty()) others_.assign(n_, std::nan(""));
    starts_ = n_ > 0 ? std::ssize(others_) / n_ : 1;
    if (starts_ * n_ != std::ssize(others_))
        throw WiringError(text("Each start needs ", n_, " numbers."));

    check_rows(parameters, start_);
    std::vector<double> filled = others_;
    for (Index k = 0; k < std::ssize(filled); ++k)
        filled[k] = std::isnan(filled[k]) ? start_[k % n_] : filled[k];
    check_rows(parameters, filled);
    for (Index k = 0; k < std::ssize(filled); ++k)
        others_[k] = std::isnan(others_[k]) ? others_[k] : filled[k];
}

void Problems::check_rows(const std::vector<ParameterPtr>& parameters,
                          std::vector<double>& rows) const {
    for (std::span<double> rest = rows; !rest.empty();) {
        for (const auto& parameter : parameters) {
            const std::span<double> own = rest.first(parameter->knowledge().lower.size());
            parameter->wrap(own);
            parameter->check(own);
            rest = rest.subspan(own.size());
        }
    }
}

double Problems::position(Index problem, std::size_t axis) const {
    const Index place = entry(problem) / batch_.strides[axis] % batch_.axes[axis].size;
    return static_cast<double>(place);
}

bool Problems::fixed(Index problem, Index element) const {
    const std::vector<bool>& given = options_.fixed;
    return always_fixed_[element] ||
           (!given.empty() && given[(std::ssize(given) > n_ ? problem * n_ : 0) + element]);
}

std::vector<bool> Problems::held() const {
    std::vector<bool> rows;
    for (Index problem = 0; problem < (std::ssize(options_.fixed) > n_ ? size_ : 1); ++problem) {
        for (Index i = 0; i < n_; ++i) rows.push_back(discrete_[i] || fixed(problem, i));
    }
    return rows;
}

/// Starts that differ only in what the problem holds fixed are one.
std::vector<Index> Problems::distinct_starts(Index problem) const {
    std::set<std::vector<std::pair<Index, double>>> seen;
    std::vector<Index> distinct;
    for (Index s = 0; s < starts_; ++s) {
        std::vector<std::pair<Index, double>> changes;
        for (Index i = 0; i < n_; ++i) {
            if (!std::isnan(others_[s * n_ + i]) && !fixed(problem, i))
                changes.emplace_back(i, others_[s * n_ + i]);
        }
        if (seen.insert(std::move(changes)).second) distinct.push_back(s);
    }
    return distinct;
}

Problems::Block Problems::block(Index first, Index count, std::optional<Index> origin) const {
    Block block{bounds_, {}};
    const Index size = 2 * n_ + std::ssize(batch_.axes) + (origin ? 1 : 0);
    block.setup.reserve(bounds_.size() + count * starts_ * size);
    std::vector<char> pattern(n_);
    std::vector<Index> starts;
    Index tasks = 0;
    for (Index problem = first; problem < first + count; ++problem) {
        bool changed = problem == first;
        for (Index i = 0; i < n_ && (problem == first || std::ssize(options_.fixed) > n_); ++i) {
            const char now = fixed(problem, i) ? 1 : 0;
            changed |= std::exchange(pattern[i], now) != now;
        }
        if (changed) starts = distinct_starts(problem);
        const double* own = start_.data() + (std::ssize(start_) > n_ ? problem * n_ : 0);
        for (const Index s : starts) {
            block.setup.resize(block.setup.size() + size);
            double* task = block.setup.data() + block.setup.size() - size;
            for (Index i = 0; i < n_; ++i) {
                const double other = others_[s * n_ + i];
                task[i] = pattern[i] || std::isnan(other) ? own[i] : other;
                task[n_ + i] = pattern[i] || discrete_[i] ? 1 : 0;
            }
            for (std::size_t a = 0; a < batch_.axes.size(); ++a)
                task[2 * n_ + a] = position(problem, a);
            if (origin) task[size - 1] = static_cast<double>(problem - *origin);
        }
        block.ends.push_back(tasks += std::ssize(starts));
    }
    return block;
}

FitOptions Problems::only(const std::vector<Index>& problems) const {
    FitOptions some{rows_of(start_, n_, problems), rows_of(options_.fixed, n_, problems),
                    options_.tolerance, options_.max_evaluations};
    for (const Index problem : problems) some.entries.push_back(entry(problem));
    some.starts = options_.starts;
    some.errors = options_.errors;
    some.ceiling = options_.ceiling;
    return some;
}

void adopt(const FitResult& other, Index from, FitResult& result, Index to) {
    const Index n = std::ssize(result.values) / std::ssize(result.status);
    std::copy_n(other.values.begin() + from * n, n, result.values.begin() + to * n);
    if (!result.errors.empty())
        std::copy_n(other.errors.begin() + from * n, n, result.errors.begin() + to * n);
    result.statistic[to] = other.statistic[from];
    result.distance[to] = other.distance[from];
    result.status[to] = other.status[from];
    result.blind[to] = other.blind[from];
}

Problems::Block unfinished(const newton::Settings& settings, const Problems::Block& block,
                           const double* reports, std::vector<Index>& numbers) {
    const auto tasks = block.setup.begin() + Index(3) * settings.n;
    const Index size = newton::task_size(settings);
    Problems::Block rest{{block.setup.begin(), tasks}, {}};
    for (Index task = 0; task < block.ends.back();
         ++task, reports += newton::report_size(settings)) {
        if (newton::progress_in(reports).status != newton::Status::running) continue;
        std::copy_n(reports + newton::progress_size, settings.n, back_inserter(rest.setup));
        std::copy_n(tasks + task * size + settings.n, size - settings.n, back_inserter(rest.setup));
        numbers.push_back(task);
        rest.ends.push_back(std::ssize(numbers));
    }
    return rest;
}

void keep_best(const newton::Settings& settings, const double* reports,
               const std::vector<Index>& ends, Index first, FitResult& result) {
    const Index n = settings.n;
    Index task = 0;
    Index problem = first;
    for (const Index end : ends) {
        newton::Progress best{};
        const double* point = nullptr;
        int evaluations = 0;
        for (; task < end; ++task, reports += newton::report_size(settings)) {
            const newton::Progress& state = newton::progress_in(reports);
            evaluations += state.evaluations;
            if (point && !beats(state, best, settings.tolerance)) continue;
            best = state;
            point = reports + newton::progress_size;
        }
        std::copy_n(point, n, result.values.begin() + problem * n);
        if (settings.errors) std::copy_n(point + 2 * n, n, result.errors.begin() + problem * n);
        result.statistic[problem] = best.value;
        result.distance[problem] = best.distance;
        result.blind[problem] = best.blind != 0 ? 1 : 0;
        result.status[problem] = static_cast<FitStatus>(static_cast<int>(best.status) - 1);
        result.evaluations[problem++] = evaluations;
    }
}

}  // namespace gna

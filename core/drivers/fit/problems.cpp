#include "core/drivers/fit/problems.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace gna {
namespace {

/// A search that did not converge displaces one that did only if it is lower by so many
/// tolerances.
constexpr double clearly_lower = 1e3;

template <class T>
std::vector<T> rows_of(const std::vector<T>& rows, Index n, const std::vector<Index>& chosen) {
    if (std::ssize(rows) <= n) return rows;
    std::vector<T> found;
    for (const Index row : chosen) std::copy_n(rows.begin() + row * n, n, back_inserter(found));
    return found;
}

/// Among minima that are equal to the tolerance the first stays, whatever the rounding.
bool beats(const newton::Progress& other, const newton::Progress& best) {
    using enum newton::Status;
    if (other.status == not_finite || best.status == not_finite) return other.status != not_finite;
    const bool alike = (other.status == converged) == (best.status == converged);
    const double margin = alike ? 2 : other.status == converged ? -clearly_lower : clearly_lower;
    return other.value < best.value - margin * best.tolerance;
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
        const auto& known = parameter->prior();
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
    bounds_.resize(4 * n_);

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
            const std::span<double> own = rest.first(parameter->prior().lower.size());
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

Problems::Block Problems::block(const newton::Settings& settings, Index first, Index count,
                                std::optional<Index> origin) const {
    Block block{{settings, bounds_}, {}};
    block.tasks.settings.max_evaluations = options_.max_evaluations;
    block.tasks.settings.errors = options_.errors;
    block.tasks.settings.tolerance = options_.tolerance;
    block.tasks.settings.ceiling = options_.ceiling;
    block.tasks.reserve(count * starts_);
    std::vector<char> pattern(n_);
    std::vector<Index> starts;
    for (Index problem = first; problem < first + count; ++problem) {
        bool changed = problem == first;
        for (Index i = 0; i < n_ && (problem == first || std::ssize(options_.fixed) > n_); ++i) {
            const char now = fixed(problem, i) ? 1 : 0;
            changed |= std::exchange(pattern[i], now) != now;
        }
        if (changed) starts = distinct_starts(problem);
        const double* own = start_.data() + (std::ssize(start_) > n_ ? problem * n_ : 0);
        for (const Index s : starts) {
            double* task = block.tasks.add();
            for (Index i = 0; i < n_; ++i) {
                const double other = others_[s * n_ + i];
                task[i] = pattern[i] || std::isnan(other) ? own[i] : other;
                task[n_ + i] = pattern[i] || discrete_[i] ? newton::Role::held : newton::Role::free;
            }
            for (std::size_t a = 0; a < batch_.axes.size(); ++a)
                task[2 * n_ + a] = position(problem, a);
            if (origin) task[2 * n_ + settings.axes - 1] = static_cast<double>(problem - *origin);
        }
        block.ends.push_back(block.tasks.size());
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
    some.checked = options_.checked;
    return some;
}

FitOptions Problems::resumed(const std::vector<Index>& problems, const FitResult& result) const {
    FitOptions some = only(problems);
    some.starts.clear();
    some.start.clear();
    some.fixed.clear();
    for (const Index k : problems) {
        std::copy_n(result.values.begin() + k * n_, n_, back_inserter(some.start));
        for (Index i = 0; i < n_; ++i) some.fixed.push_back(fixed(k, i));
    }
    return some;
}

bool Problems::varies(Index element) const {
    for (Index problem = 0; problem < (std::ssize(options_.fixed) > n_ ? size_ : 1); ++problem) {
        if (!discrete_[element] && !fixed(problem, element)) return true;
    }
    return false;
}

void adopt(const FitResult& other, Index from, FitResult& result, Index to) {
    const Index n = std::ssize(result.values) / std::ssize(result.status);
    std::copy_n(other.values.begin() + from * n, n, result.values.begin() + to * n);
    if (!result.errors.empty())
        std::copy_n(other.errors.begin() + from * n, n, result.errors.begin() + to * n);
    result.statistic[to] = other.statistic[from];
    result.distance[to] = other.distance[from];
    result.status[to] = other.status[from];
    result.endings[to] = other.endings[from];
}

void keep_best(const Problems::Block& block, const Reports& reports, Index first,
               FitResult& result) {
    const newton::Settings& settings = block.tasks.settings;
    const Index n = settings.n;
    Index task = 0;
    Index problem = first;
    for (const Index end : block.ends) {
        Index best = task;
        int evaluations = 0;
        bool careless = false;
        bool walled = false;
        for (; task < end; ++task) {
            evaluations += reports[task].evaluations;
            careless |= reports[task].cause == newton::Cause::slopes ||
                        (reports[task].status == newton::Status::not_finite &&
                         std::isfinite(reports[task].value));
            walled |= reports[task].status != newton::Status::converged &&
                      reports[task].status != newton::Status::not_finite &&
                      reports[task].refused > 0;
            if (beats(reports[task], reports[best])) best = task;
        }
        const newton::Progress& state = reports[best];
        std::copy_n(reports.point(best), n, result.values.begin() + problem * n);
        if (settings.errors)
            std::copy_n(reports.errors(best), n, result.errors.begin() + problem * n);
        result.statistic[problem] = state.value;
        result.distance[problem] = state.distance;
        result.status[problem] = static_cast<FitStatus>(static_cast<int>(state.status) - 1);
        const bool weak = state.cause == newton::Cause::ill_conditioned ||
                          (state.checks & newton::Check::weak) != 0;
        result.endings[problem] = {state.tolerance, state.cause, weak,
                                   careless || state.status == newton::Status::not_finite, walled};
        result.evaluations[problem++] = evaluations;
    }
}

}  // namespace gna

#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>
#include <vector>

#include "core/drivers/search/matrix_layout.hpp"

namespace gna {

/// Searches for a solver: each is a problem from one start.
class Tasks {
   public:
    /// `bounds` as in `newton::Memory`.
    Tasks(const newton::Settings& given, std::span<const double> bounds)
        : settings(given), setup_(bounds.begin(), bounds.end()) {}

    Index size() const { return size_; }
    const std::vector<double>& setup() const { return setup_; }
    std::span<const double> bounds() const {
        return {setup_.data(), std::size_t(newton::bounds_size(settings))};
    }
    double lower(Index i) const { return setup_[i]; }
    double upper(Index i) const { return setup_[settings.n + i]; }
    bool periodic(Index i) const { return setup_[Index(2) * settings.n + i] != 0; }

    /// An entry of the diagonal of the objective's matrix.
    double diagonal(const double* matrix, Index i) const {
        return matrix[MatrixLayout(settings).diagonal_at(i)];
    }

    void mark_nonlinear(const std::vector<bool>& marks) {
        std::ranges::copy(marks, setup_.begin() + Index(3) * settings.n);
    }

    /// The nearest value within the element's bounds, or the same one within its period.
    double inside(Index i, double x) const {
        const double period = upper(i) - lower(i);
        if (periodic(i)) x -= std::floor((x - lower(i)) / period) * period;
        return std::fmin(std::fmax(x, lower(i)), upper(i));
    }

    /// A task's numbers, which begin with its start.
    double* operator[](Index task) { return setup_.data() + offset(task); }
    const double* operator[](Index task) const { return setup_.data() + offset(task); }
    double* roles(Index task) { return (*this)[task] + settings.n; }
    const double* roles(Index task) const { return (*this)[task] + settings.n; }
    double* extras(Index task) { return roles(task) + settings.n + settings.axes; }

    void reserve(Index tasks) { setup_.reserve(offset(tasks)); }
    double* add() {
        setup_.resize(offset(++size_));
        return (*this)[size_ - 1];
    }

    /// One of the `others`, from another start.
    double* add(const Tasks& others, Index task, const double* start) {
        double* added = add();
        std::copy_n(others[task], newton::task_size(settings), added);
        std::copy_n(start, settings.n, added);
        return added;
    }

    newton::Settings settings;

   private:
    Index offset(Index task) const {
        return newton::bounds_size(settings) + task * newton::task_size(settings);
    }

    std::vector<double> setup_;
    Index size_ = 0;
};

/// What came of some tasks, in a solver's memory.
class Reports {
   public:
    Reports(const newton::Settings& settings, double* memory)
        : memory_(memory), n_(settings.n), size_(newton::report_size(settings)) {}

    newton::Progress& operator[](Index task) const { return newton::progress_in(at(task)); }
    double* point(Index task) const { return at(task) + newton::progress_size; }
    double* hint(Index task) const { return point(task) + n_; }
    double* errors(Index task) const { return hint(task) + n_; }

    /// Takes another search's report as the task's own, and keeps the count of its evaluations.
    void replace(Index task, const Reports& others, Index other) const {
        const int evaluations = (*this)[task].evaluations;
        std::copy_n(others.at(other), size_, at(task));
        (*this)[task].evaluations = evaluations;
    }

   private:
    double* at(Index task) const { return memory_ + task * size_; }

    double* memory_;
    Index n_;
    Index size_;
};

/// Runs further tasks. The reports last until it is called again.
using SearchFunction = std::function<Reports(const Tasks&)>;

/// The statistic and its derivatives at the start of a task.
struct Evaluation {
    double value;
    const double* gradient;
    const double* matrix;
};
using OnDerivatives = std::function<void(Index task, const Evaluation&)>;
/// Whether that curvature is read, or only the gradient.
enum class Wanted : std::uint8_t { gradient, curvature };
/// Several threads may hand the evaluations over at once.
using Evaluate = std::function<void(const Tasks&, Wanted, const OnDerivatives&)>;

}  // namespace gna

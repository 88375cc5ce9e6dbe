#include "core/drivers/fit/optimality_checks.hpp"

#include <algorithm>
#include <map>
#include <optional>

#include "core/drivers/fit/lanczos.hpp"
#include "core/drivers/fit/problems.hpp"
#include "core/shapes/machine.hpp"

namespace gna {
namespace {

using newton::Check;
using newton::Progress;
using newton::Status;

/// Between a plateau and a point that is higher by so many tolerances, no dip is deep.
constexpr double gentle = 1e4;
/// A scan that has led down by so many has found its valley.
constexpr double deep = 1e6;
/// A rise within this share of an element's size shows a minimum without slope, and no plateau.
constexpr double near = 0.02;
constexpr int between_points = 7;
constexpr int over_the_rim = 2 * between_points + 6;  // points
/// Beyond so many, insensitive elements share their scans.
constexpr std::size_t most_scans = 8;

/// The values to try for an element that has no effect at x, on one side, from near to far. Its
/// scale is unknown, so they are spaced by factors, and evenly between its bounds.
std::vector<double> scan_points(const Tasks& tasks, Index i, double x, double start, double side,
                                bool coarse) {
    const double size = x != 0 ? std::abs(x) : 1;
    const double half = (tasks.upper(i) - tasks.lower(i)) / 2;
    const double end = tasks.periodic(i) ? x + side * half
                       : side < 0        ? tasks.lower(i)
                                         : tasks.upper(i);
    std::vector<double> found;
    const auto add_powers = [&](double sign, std::initializer_list<double> exponents) {
        for (const double e : exponents) {
            found.push_back(sign * size * std::exp2(e));
            found.push_back(sign * size * std::exp2(-e));
        }
    };
    const double sign = x != 0 ? std::copysign(1.0, x) : side;
    const int parts = coarse ? 12 : 48;
    for (int k = 0; k <= parts && std::isfinite(half); ++k) {
        const double from = tasks.periodic(i) ? x - half : tasks.lower(i);
        found.push_back(k == parts ? from + 2 * half : from + 2 * half * k / parts);
    }
    if (!coarse || !std::isfinite(half)) add_powers(sign, {0.25, 0.5, 1, 2, 3});
    if (!coarse) {
        for (const double e : {-9, -6, -4, -3}) found.push_back(x + side * size * std::exp2(e));
        add_powers(sign, {0, 0.75, 1.25, 1.5, 1.75, 2.5, 4, 5, 6, 8, 12, 16, 24, 32, 48, 64});
        add_powers(-sign, {0, 1, 2, 4, 8});
        found.push_back(end);
        // A search that has run away onto the plateau has left its edge near the start.
        for (double y = start / 16; y / x > 0 && std::abs(y) < std::abs(x) / 256;
             y *= std::abs(y) < 256 * std::abs(start) ? 2 : 1e4)
            found.push_back(y);
    }
    std::erase_if(found, [&](double y) {
        return !(side * (y - x) > 0 && side * (end - y) >= 0 && std::isfinite(y));
    });
    std::ranges::sort(found, {}, [&](double y) { return side * y; });
    found.erase(std::unique(found.begin(), found.end()), found.end());
    return found;
}

/// Something lies near this point: adds finer ones to both its sides, to be tried next.
void refine(std::vector<double>& values, std::size_t position) {
    std::vector<double> finer;
    for (const std::size_t other : {position - 1, position + 1}) {
        for (int k = 1; k <= between_points && other < values.size(); ++k)
            finer.push_back(std::lerp(values[position], values[other], k / (between_points + 1.0)));
    }
    values.insert(values.begin() + Index(position) + 1, finer.begin(), finer.end());
}

/// Points to look at in turn, which differ from a task's minimum in some elements.
struct Probe {
    Index task;
    std::optional<double> perturbation;  ///< the rise that it should bring; none for a scan
    std::vector<std::pair<Index, std::vector<double>>> moves;

    std::optional<std::size_t> lead = {};  ///< the scan point from which to search
    std::optional<double> lowest = {};     ///< its value, if that is under the minimum
    double promise = 0;                    ///< its distance, if it is level
    int rises = 0;

    std::size_t length() const {
        std::size_t most = 0;
        for (const auto& [element, values] : moves) most = std::max(most, values.size());
        return most;
    }
};

class Examination {
   public:
    Examination(const Tasks& tasks, const Reports& reports, const SearchFunction& search)
        : tasks_(tasks), reports_(reports), search_(search) {}

    /// `rise` is what would confirm the minimum, if anything would.
    void add_perturbations(Index task, const std::vector<double>& perturbation, double rise) {
        for (const double side : {1, -1}) {
            Probe probe{task, rise, {}};
            for (Index i = 0; i < std::ssize(perturbation); ++i) {
                const double x = reports_.point(task)[i];
                const double step = side * perturbation[i];
                if (step != 0) probe.moves.push_back({i, {x + step, x + step / 10}});
            }
            probes_.push_back(std::move(probe));
        }
    }

    void add_scans(Index task, const std::vector<bool>& used, bool coarse) {
        std::vector<Index> insensitive;
        for (Index i = 0; i < tasks_.settings.n; ++i) {
            if (used[i] && reports_.hint(task)[i] == newton::Hint::insensitive)
                insensitive.push_back(i);
        }
        for (std::size_t first = 0; first < std::min(insensitive.size(), most_scans); ++first) {
            for (const double side : {-1, 1}) {
                Probe probe{task, std::nullopt, {}};
                for (std::size_t k = first; k < insensitive.size(); k += most_scans) {
                    const Index i = insensitive[k];
                    auto values = scan_points(tasks_, i, reports_.point(task)[i], tasks_[task][i],
                                              side, coarse);
                    if (!values.empty()) probe.moves.emplace_back(i, std::move(values));
                }
                probes_.push_back(std::move(probe));
            }
        }
    }

    /// The tasks whose reports it has replaced.
    std::vector<Index> run() {
        Tasks leads(tasks_.settings, tasks_.bounds());
        std::vector<Index> owners;
        std::erase_if(probes_, [](const Probe& probe) { return probe.moves.empty(); });
        for (std::size_t position = 0; !probes_.empty(); ++position) {
            Tasks looks(tasks_.settings, tasks_.bounds());
            looks.settings.max_evaluations = 1;
            looks.settings.limits_moves = 1;
            looks.settings.errors = 0;
            for (const Probe& probe : probes_) add(probe, position, looks);
            const Reports seen = search_(looks);
            for (Index k = 0; k < looks.size(); ++k) {
                Probe& probe = probes_[k];
                reports_[probe.task].evaluations++;
                if (goes_on(probe, position, seen[k]) && position + 1 < probe.length()) continue;
                if (probe.lead) {
                    add(probe, *probe.lead, leads);
                    owners.push_back(probe.task);
                }
                probe.moves.clear();
            }
            std::erase_if(probes_, [](const Probe& probe) { return probe.moves.empty(); });
        }
        return owners.empty() ? owners : adopt(search_(leads), owners);
    }

   private:
    void add(const Probe& probe, std::size_t position, Tasks& to) const {
        double* start = to.add(tasks_, probe.task, reports_.point(probe.task));
        for (const auto& [i, values] : probe.moves)
            start[i] = tasks_.inside(i, values[std::min(position, values.size() - 1)]);
    }

    /// Takes in what was seen at a point of a probe. A scan is followed for as long as it leads
    /// down, and some way over the rim of a plateau.
    bool goes_on(Probe& probe, std::size_t position, const Progress& there) const {
        const Progress& here = reports_[probe.task];
        if (!std::isfinite(there.value)) return probe.perturbation.has_value();
        const double rise = there.value - here.value;
        const double tolerance = here.tolerance;
        if (probe.perturbation) {  // one that has passed over a narrow dip is shortened
            const double slack =
                distinctly_lower * tolerance + confirming_rise * *probe.perturbation;
            if (std::abs(rise - *probe.perturbation) < confirming_rise &&
                rise - there.distance > -slack)
                return false;
            if (!probe.lead || rise < 0) probe.lead = position;
            return rise >= 0;
        }
        const bool awake = there.distance > gentle * tolerance;
        if (there.value < probe.lowest.value_or(here.value - distinctly_lower * tolerance)) {
            probe.lowest = there.value;
            probe.lead = position;
            return true;
        }
        if (probe.lowest)
            return *probe.lowest > here.value - deep * tolerance && ++probe.rises <= over_the_rim;
        if (rise <=
            distinctly_lower * tolerance) {  // level, but another element may have a slope here
            if (awake && (!probe.lead || there.distance > probe.promise)) {
                probe.lead = position;
                probe.promise = there.distance;
            }
            return true;
        }
        auto& [i, values] = probe.moves[0];
        const double x = reports_.point(probe.task)[i];
        const bool alone = probe.moves.size() == 1;
        const bool hollow = alone && std::abs(values[position] - x) <= near * std::abs(x);
        if (!probe.lead && probe.rises == 0 && (rise > gentle * tolerance || !alone))
            probe.lead = position;
        if (hollow) return false;
        if (alone && probe.rises == 0) refine(values, position);
        return ++probe.rises <= over_the_rim;
    }

    std::vector<Index> adopt(const Reports& found, const std::vector<Index>& owners) const {
        std::map<Index, Index> best;
        for (Index k = 0; k < std::ssize(owners); ++k) {
            Progress& own = reports_[owners[k]];
            own.evaluations += found[k].evaluations;
            if (found[k].status == Status::not_finite && tasks_.settings.careful) continue;
            const auto known = best.find(owners[k]);
            const Progress& other = known == best.end() ? own : found[known->second];
            // Among equals, one that has converged counts.
            const bool mends =
                found[k].status == Status::converged && other.status != Status::converged;
            if (found[k].value <
                other.value + (mends ? distinctly_lower : -distinctly_lower) * own.tolerance)
                best[owners[k]] = k;
        }
        std::vector<Index> changed;
        for (const auto& [task, k] : best) {
            reports_.replace(task, found, k);
            changed.push_back(task);
        }
        return changed;
    }

    const Tasks& tasks_;
    const Reports& reports_;
    const SearchFunction& search_;
    std::vector<Probe> probes_;
};

}  // namespace

void check_optimality(const Tasks& tasks, const Reports& reports, const std::vector<bool>& used,
                      bool several_starts, const SearchFunction& search, const Evaluate& evaluate) {
    const auto needs_check = [&](Index task) {
        return reports[task].status == Status::converged &&
               (reports[task].checks & (Check::saddle | Check::plateau)) != 0;
    };
    std::vector<Index> open;
    for (Index task = 0; task < tasks.size(); ++task) {
        if (needs_check(task)) open.push_back(task);
    }
    for (int round = 0; !open.empty(); ++round) {
        Examination examination(tasks, reports, search);
        std::vector<Index> saddles;
        for (const Index task : open) {
            if (round == tasks.settings.max_evaluations / 20 + 2) {
                reports[task].status = Status::exhausted;
                continue;
            }
            const int checks = reports[task].checks;
            const bool explained = (checks & Check::on_bound) != 0;
            if ((checks & Check::saddle) != 0) saddles.push_back(task);
            if ((checks & Check::plateau) != 0 && !(explained && several_starts))
                examination.add_scans(task, used, explained);
        }
        // The matrices of a stretch are held together.
        const auto stretch =
            std::max<std::size_t>(1, machine::fits::checked_elements /
                                         (tasks.settings.n * (tasks.settings.n + 32ULL) + 1));
        for (std::size_t first = 0; first < saddles.size(); first += stretch) {
            const std::vector<Index> some(
                saddles.begin() + first,
                saddles.begin() + std::min(first + stretch, saddles.size()));
            const std::vector<Directions> found = find_directions(tasks, reports, some, evaluate);
            for (std::size_t k = 0; k < some.size(); ++k) {
                examination.add_perturbations(some[k], found[k].softest, std::nan(""));
                if (tasks.settings.kinks)
                    examination.add_perturbations(some[k], found[k].any, found[k].rise);
            }
        }
        open = examination.run();
        std::erase_if(open, std::not_fn(needs_check));
    }
}

}  // namespace gna

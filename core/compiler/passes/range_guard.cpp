#include "core/compiler/passes/range_guard.hpp"

#include <algorithm>
#include <limits>

namespace gna {

RangeGuard::Entry& RangeGuard::entry(int id) {
    if (id >= std::ssize(entries_)) entries_.resize(id + 1);
    return entries_[id];
}

void RangeGuard::add_leaf(int id, const Output& output, double magnitude) {
    entry(id) = {output, magnitude};
}

void RangeGuard::add_value(int id, std::vector<Factors> terms, bool follows_any) {
    entry(id) = {.terms = std::move(terms), .follows_any = follows_any};
}

void RangeGuard::add_limit(Factors factors, double room) {
    for (const int id : factors) entry(id);
    limits_.emplace_back(std::move(factors), room);
}

void RangeGuard::finish() {
    std::vector<bool> needed(entries_.size());
    const auto need = [&](const Factors& factors) {
        for (const int id : factors) needed[id] = true;
    };
    for (const auto& limit : limits_) need(limit.first);
    for (int id = static_cast<int>(entries_.size()) - 1; id >= 0; --id) {
        Entry& own = entries_[id];
        if (!needed[id]) own = {};
        std::ranges::for_each(own.terms, need);
        if (!own.leaf) continue;
        leaves_.push_back(own.leaf);
        leaf_ids_.push_back(id);
        own.up = own.down = 1;
    }
    propagate();
    harmless_ = std::numeric_limits<double>::infinity();
    for (const auto& [factors, room] : limits_)
        harmless_ = std::min(harmless_, room / std::max(growth_of(factors), 1.0));
}

double RangeGuard::total(const Factors& factors, double Entry::*side) const {
    double sum = 0;
    for (const int id : factors) sum += entries_[id].*side;
    return sum;
}

double RangeGuard::growth_of(const Factors& factors) const {
    return std::max(total(factors, &Entry::up), total(factors, &Entry::down));
}

void RangeGuard::propagate() {
    for (Entry& own : entries_) {
        if (own.terms.empty()) continue;
        // A sum shrinks only if all its terms do: 1 + x is as large for any small x.
        own.up = 0;
        own.down = std::numeric_limits<double>::infinity();
        for (const Factors& term : own.terms) {
            double either = 0;
            for (const int id : term) either += std::max(entries_[id].up, entries_[id].down);
            own.up = std::max(own.up, own.follows_any ? either : total(term, &Entry::up));
            own.down = std::min(own.down, total(term, &Entry::down));
        }
        if (own.follows_any) own.down = own.up;
    }
}

bool RangeGuard::holds(const std::function<double(std::size_t leaf)>& magnitude) {
    double most = 0;
    for (std::size_t k = 0; k < leaves_.size(); ++k) {
        Entry& own = entries_[leaf_ids_[k]];
        const double now = magnitude(k);
        own.up = std::max(now - std::abs(own.magnitude), 0.0);
        own.down = std::max(-now - std::abs(own.magnitude), 0.0);
        most = std::max({most, own.up, own.down});
    }
    if (most <= harmless_) return true;
    propagate();
    return std::ranges::all_of(
        limits_, [&](const auto& limit) { return growth_of(limit.first) <= limit.second; });
}

}  // namespace gna

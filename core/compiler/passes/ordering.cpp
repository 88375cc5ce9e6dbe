#include "core/compiler/passes/ordering.hpp"

#include <algorithm>
#include <limits>

#include "core/shapes/matrices/gemm.hpp"

namespace gna::algebra {
namespace {

using Kind = Order::Contraction::Kind;
namespace cpu = machine::cpu;
namespace gpu = machine::gpu;

constexpr double never = std::numeric_limits<double>::infinity();

std::uint64_t mix(std::uint64_t x) {
    x = (x + 0x9e3779b97f4a7c15U) * 0xbf58476d1ce4e5b9U;
    x = (x ^ x >> 29) * 0x94d049bb133111ebU;
    return x ^ x >> 32;
}

/// Indices are named after the axes of the largest varying factors, which then need no renaming and
/// can be fused with what makes them.
std::vector<Dim> name_indices(const Term& term, Expressions& expressions) {
    std::vector<Factor> factors = term.factors;
    std::ranges::sort(factors, {}, [](const Factor& factor) {
        const bool stored = factor.value->kind != Value::Kind::identity &&
                            factor.value->kind != Value::Kind::indicator;
        const bool fusible = factor.value->varies && factor.value->kind != Value::Kind::leaf;
        return std::tuple(!fusible, stored ? -factor.value->size : 0, factor.value->id);
    });
    std::vector<Dim> dims(term.indices.size(), -1);
    for (const Factor& factor : factors) {
        for (std::size_t k = 0; k < factor.value->dims.size(); ++k) {
            if (dims[factor.indices[k]] >= 0) continue;
            Dim dim = factor.value->dims[k];
            for (int count = 2; std::ranges::count(dims, dim); ++count)
                dim = expressions.twin(factor.value->dims[k], count);
            dims[factor.indices[k]] = dim;
        }
    }
    return dims;
}

class Chooser {
   public:
    Chooser(const Term& term, Expressions& expressions, const CostModel& model,
            const Partials& partials, std::size_t limit)
        : term_(term), model_(model), partials_(partials), limit_(limit) {
        order_.dims = name_indices(term, expressions);
        for (const Dim dim : order_.dims)
            sizes_.push_back(dim < 0 ? 1 : static_cast<double>(expressions.axis(dim).size));
    }

    Order run() {
        for (int k = 0; k < std::ssize(term_.factors); ++k) add_factor(k);
        survey();
        for (std::size_t k = 0; k < parts_.size(); ++k) sum_alone(k);
        while (merge_cheapest_pair()) {
        }
        if (parts_.size() > 1) search();
        if (!parts_.empty()) order_.cost = parts_[0].cost;
        order_.effort += machine::search::order_effort;
        return std::move(order_);
    }

   private:
    /// The product of some of the factors, summed as far as the others allow.
    struct Part {
        Mask mask = 0;
        double size = 1;
        double cost = 0;
        bool varies = false;
        std::uint64_t hash = 0;
        Mask target = 0;  ///< of a lone indicator, which need not be stored
        int contraction = -1;
        bool elementwise = false;  ///< it varies, and can be computed in its reader's loop
    };
    struct Way {
        Kind kind;
        double cost;
        bool swapped = false;
    };

    double size(Mask mask) const {
        double total = 1;
        for_each_index(mask, [&](int index) { total *= sizes_[index]; });
        return total;
    }

    std::uint64_t key(const Part& part) const {
        std::uint64_t total = mix(part.hash + static_cast<std::uint64_t>(term_.dtype));
        for_each_index(part.mask, [&](int index) {
            total += mix(~static_cast<std::uint64_t>(order_.dims[index]));
        });
        return total;
    }

    void record(Part& part, Kind kind, int left, int right) {
        if (kind != Kind::factor && partials_.contains(key(part))) {
            kind = Kind::known;
            part.cost = 0;
        }
        part.contraction = static_cast<int>(order_.contractions.size());
        order_.contractions.push_back({kind, left, right, part.mask, key(part)});
    }

    void add_factor(int k) {
        const Factor& factor = term_.factors[k];
        Part part{.mask = factor.mask(),
                  .size = factor.value->size,
                  .varies = factor.value->varies,
                  .hash = mix(factor.value->id)};
        for (std::size_t d = 0; d < factor.value->dims.size(); ++d)
            part.hash = mix(part.hash + order_.dims[factor.indices[d]]);
        if (factor.value->kind == Value::Kind::indicator)
            part.target = Mask(1) << target_index(factor);
        const Value& value = *factor.value;
        part.elementwise = value.varies && (value.kind == Value::Kind::operation ||
                                            value.kind == Value::Kind::sum ||
                                            (value.composite() && !value.terms[0].summed));
        record(part, Kind::factor, k, -1);
        parts_.push_back(part);
    }

    /// Notes which indices two or more parts have, and three or more.
    void survey() {
        Mask once = 0;
        twice_ = thrice_ = 0;
        largest_ = 0;
        for (const Part& part : parts_) {
            thrice_ |= twice_ & part.mask;
            twice_ |= once & part.mask;
            once |= part.mask;
            largest_ = std::max(largest_, part.size);
        }
    }

    /// The indices that outlive the product of two parts.
    Mask needed_beside(std::size_t a, std::size_t b) const {
        return ~term_.summed | thrice_ | (twice_ & ~(parts_[a].mask & parts_[b].mask));
    }

    void sum_alone(std::size_t k) {
        Part& part = parts_[k];
        const Mask mask = part.mask & (~term_.summed | twice_);
        if (mask == part.mask) return;
        part = {mask,
                size(mask),
                model_.weight(part.varies) * (model_.step() + cpu::summed_element * part.size),
                part.varies,
                part.hash,
                0,
                part.contraction};
        record(part, Kind::contract, part.contraction, -1);
    }

    Part joined(const Part& a, const Part& b, Mask needed) const {
        const Mask mask = (a.mask | b.mask) & needed;
        Part result{mask, size(mask), never, a.varies || b.varies, a.hash + b.hash};
        result.elementwise = result.varies && mask == (a.mask | b.mask);
        return result;
    }

    /// A product over the union of two parts' indices does one multiply-add for each point of that
    /// domain, and moves each operand and the result once.
    ///
    /// Let the indices of a alone have m entries together, those of b alone n, the summed ones k,
    /// and the others t. Then |a| = t m k, |b| = t n k, |result| = t m n and domain = t m n k. So
    /// m = domain / |b|, n = domain / |a| and k = domain / |result|, and the product is
    /// t = |a| |b| / (domain k) products of m x k by k x n matrices.
    double dense_cost(const Part& a, const Part& b, const Part& result) const {
        const double domain = size(a.mask | b.mask);

        const double k = domain / std::max(result.size, 1.0);
        const bool gemm =
            k >= machine::gemm_terms && domain > a.size && domain > b.size &&
            suits_gemm(a.size * b.size / domain / k, domain / b.size, domain / a.size, k);
        if (gemm)
            return machine::gemm_multiply_add * domain +
                   cpu::uncached_element * (a.size + b.size + result.size);
        const auto traffic = [&](const Part& part) {
            // A varying array with all the loop's axes is likely to be fused away.
            if (part.varies && part.size == domain) return cpu::fused_element * part.size;
            return (part.size > cpu::cached_elements ? cpu::uncached_element
                                                     : cpu::cached_element) *
                   part.size;
        };
        return machine::multiply_add * domain + traffic(a) + traffic(b) + traffic(result);
    }

    /// A matrix product reads and writes memory, often twice to suit its layouts. A loop can
    /// compute its larger operand as it goes, but loads the other for each multiply-add.
    ///
    /// Each element of the larger operand meets `own` = domain / |large| elements of the smaller.
    /// If a thread can hold that many sums, it reads the element once, so the loop makes |large|
    /// passes, and otherwise one for each point of the domain. A matrix product works on whole
    /// tiles, and so pays for max(own, tile) columns.
    Way gpu_way(const Part& a, const Part& b, const Part& result) const {
        const bool swapped = b.size > a.size;
        const Part& large = swapped ? b : a;
        const Part& small = swapped ? a : b;
        const double domain = size(a.mask | b.mask);
        const double k = domain / std::max(result.size, 1.0);
        const double own = domain / std::max(large.size, 1.0);
        const auto stored = [](const Part& part) {
            return (part.elementwise ? 2 : 1) * CostModel::gpu_traffic(part.size);
        };

        const bool unrolls = k > 1 && own > 1 && own <= gpu::accumulators;
        const double passes = unrolls ? large.size : domain;
        const auto read = [&](const Part& part, double uses) {
            if (part.size == uses) return part.elementwise && uses == passes ? 0 : stored(part);
            // A warp shares what is fixed. What varies comes again from the outer cache.
            const double again = part.varies && part.size > gpu::reread_elements
                                     ? std::min(uses, gpu::most_rereads * part.size)
                                     : 0;
            return stored(part) + gpu::cached_element * again + gpu::shared_use * uses;
        };
        const Way loop{unrolls ? Kind::loop : Kind::contract,
                       machine::multiply_add * domain + read(large, passes) + read(small, domain) +
                           (result.elementwise ? 0 : stored(result)),
                       swapped};
        if (own == 1 || !suits_gemm(small.size / own / k, own, domain / small.size, k)) return loop;
        const auto laid_out = [&](const Part& part) {
            return stored(part) + (part.varies ? CostModel::gpu_traffic(part.size) : 0);
        };
        const double gemm =
            machine::gemm_multiply_add * domain * std::max(1.0, gpu::gemm_tile / own) +
            laid_out(a) + laid_out(b) + laid_out(result);
        return unrolls && loop.cost < gemm ? loop : Way{Kind::contract, gemm};
    }

    /// An indicator is 1 at one entry of its target index, so a product with it has work only at
    /// the points of the other indices. If the target is summed, that is a gather from x. If it
    /// stays and x lacks it, it is a scatter of x. Kind::contract stands for neither.
    Way sparse_way(const Part& x, const Part& indicator, const Part& result) const {
        if (!indicator.target) return {Kind::contract, never};
        const double domain = size((x.mask | indicator.mask) & ~indicator.target);
        if (model_.device == Device::cuda && result.varies && !(result.mask & indicator.target)) {
            return {Kind::gather, CostModel::gpu_traffic(domain) +
                                      CostModel::gpu_traffic(result.size) +
                                      (x.elementwise ? CostModel::gpu_traffic(x.size) : 0)};
        }
        if (!(result.mask & indicator.target))
            return {Kind::gather,
                    cpu::gathered_index * domain +
                        cpu::copied_element * (std::min(x.size, domain) + result.size)};
        if (x.mask & indicator.target) return {Kind::contract, never};
        if (model_.device == Device::cpu || model_.careful)
            return {Kind::scatter,
                    cpu::scattered_index * domain + cpu::uncached_element * result.size};
        // The result is cleared and then written.
        return {Kind::scatter, gpu::scattered_index * domain +
                                   2 * gpu::uncached_element * result.size +
                                   gpu::scatter_launches * gpu::step};
    }

    Way best_way(const Part& a, const Part& b, const Part& result) const {
        const double weight = model_.weight(result.varies);
        const auto storing = [&](const Part& part) {
            return part.target ? model_.weight(part.varies) * part.size : 0;
        };
        Way best = model_.device == Device::cuda && result.varies
                       ? gpu_way(a, b, result)
                       : Way{Kind::contract, dense_cost(a, b, result)};
        best.cost = weight * best.cost + storing(a) + storing(b);
        for (const bool swapped : {false, true}) {
            const Part& x = swapped ? b : a;
            const Way way = sparse_way(x, swapped ? a : b, result);
            if (way.kind == Kind::contract) continue;
            const double cost = weight * way.cost + storing(x);
            if (cost < best.cost || model_.careful) best = {way.kind, cost, swapped};
        }
        best.cost += weight * model_.step() + a.cost + b.cost + overflow(result);
        return best;
    }

    /// The price of a constant for which the budget has no room.
    double overflow(const Part& part) const {
        const bool unwanted =
            !part.varies && part.size > model_.room && part.size >= machine::large_array;
        return unwanted ? machine::folding::unwanted_element * part.size : 0;
    }

    Part multiply(const Part& a, const Part& b, Mask needed) {
        Part result = joined(a, b, needed);
        const Way way = best_way(a, b, result);
        result.cost = way.cost;
        record(result, way.kind, way.swapped ? b.contraction : a.contraction,
               way.swapped ? a.contraction : b.contraction);
        return result;
    }

    /// What may be lost by multiplying two parts before the search: the step itself, and at a guess
    /// the effect on the largest step if the product is larger or makes a fixed part vary.
    double regret(std::size_t a, std::size_t b) const {
        const Part& x = parts_[a];
        const Part& y = parts_[b];

        // An indicator counts by its ones. A product that keeps its target would store the zeros
        // too.
        const double growth = size((x.mask | y.mask) & needed_beside(a, b)) /
                              std::max({size(x.mask & ~x.target), size(y.mask & ~y.target), 1.0});
        const double mixed = x.varies != y.varies || (x.varies && (x.target || y.target))
                                 ? machine::search::unfolding_passes
                                 : 0;
        return model_.weight(x.varies || y.varies) * size(x.mask | y.mask) +
               overflow(joined(x, y, needed_beside(a, b))) +
               largest_ * (mixed + std::max(growth - 1, 0.0));
    }

    /// Parts that are alike go together at once, and so do others while there are too many to
    /// search.
    bool merge_cheapest_pair() {
        survey();
        double lowest = never;
        std::pair<std::size_t, std::size_t> pair;
        for (std::size_t b = 1; b < parts_.size(); ++b) {
            for (std::size_t a = 0; a < b; ++a) {
                const Part& x = parts_[a];
                const Part& y = parts_[b];
                const bool alike = x.varies == y.varies && !x.target && !y.target &&
                                   x.mask == y.mask &&
                                   overflow(joined(x, y, needed_beside(a, b))) == 0;
                if (!alike && parts_.size() <= limit_) continue;
                const double cost = alike ? 0 : regret(a, b);
                if (cost >= lowest) continue;
                lowest = cost;
                pair = {a, b};
            }
        }
        if (lowest == never) return false;
        const auto [a, b] = pair;
        parts_[a] = multiply(parts_[a], parts_[b], needed_beside(a, b));
        parts_.erase(parts_.begin() + static_cast<Index>(b));
        return true;
    }

    /// Dynamic programming over the subsets of the parts. The product of a set S keeps the indices
    /// that the other parts or the result need, whatever the order within S. So its least cost is
    ///
    ///     cost(S) = min over splits S = A + B of cost(A) + cost(B) + (that of multiplying A by B),
    ///
    /// which is 0 if another term has made that product. Each of n parts is in A, in B or outside
    /// S, and A and B may swap, so there are about 3^n / 2 splits. Sets are bit masks, whose
    /// subsets are smaller numbers and so come first.
    void search() {
        const unsigned all = (1U << parts_.size()) - 1;
        touched_.assign(all + 1, 0);
        for (unsigned set = 1; set <= all; ++set)
            touched_[set] = touched_[set & (set - 1)] | parts_[std::countr_zero(set)].mask;
        subsets_.resize(all + 1);
        splits_.assign(all + 1, 0);
        for (unsigned set = 1; set <= all; ++set) {
            const unsigned rest = set & (set - 1);  // without its lowest part, which stays in A
            if (!rest) {
                subsets_[set] = parts_[std::countr_zero(set)];
                continue;
            }
            Part& part = subsets_[set] =
                joined(subsets_[set ^ rest], subsets_[rest], needed_outside(set));
            if (partials_.contains(key(part))) {
                part.cost = 0;
                continue;
            }
            for (unsigned b = rest; b; b = (b - 1) & rest) {
                if (subsets_[set ^ b].cost + subsets_[b].cost >= part.cost) continue;
                order_.effort += machine::search::split_effort;
                const double cost = best_way(subsets_[set ^ b], subsets_[b], part).cost;
                if (cost >= part.cost) continue;
                part.cost = cost;
                splits_[set] = b;
            }
        }
        parts_ = {build(all)};
    }

    Mask needed_outside(unsigned set) const {
        return ~term_.summed | touched_[(touched_.size() - 1) ^ set];
    }

    Part build(unsigned set) {
        Part part = subsets_[set];
        if (const unsigned b = splits_[set]) {
            const Part left = build(set ^ b);
            return multiply(left, build(b), needed_outside(set));
        }
        if (part.contraction < 0) record(part, Kind::known, -1, -1);
        return part;
    }

    const Term& term_;
    const CostModel& model_;
    const Partials& partials_;
    std::size_t limit_;  ///< parts that the search takes
    Order order_;
    std::vector<double> sizes_;
    std::vector<Part> parts_;
    Mask twice_ = 0;
    Mask thrice_ = 0;
    double largest_ = 0;
    std::vector<Mask> touched_;
    std::vector<Part> subsets_;
    std::vector<unsigned> splits_;
};

}  // namespace

int target_index(const Factor& factor) {
    const auto& dims = factor.value->dims;
    return factor.indices[std::ranges::find(dims, factor.value->target) - dims.begin()];
}

Order choose_order(const Term& term, Expressions& expressions, const CostModel& model,
                   const Partials& partials) {
    Order quick = Chooser(term, expressions, model, partials, machine::search::quick_factors).run();
    if (term.factors.size() <= machine::search::quick_factors || model.hurried ||
        !model.repays(quick.cost, machine::search::exact_effort))
        return quick;
    Order thorough =
        Chooser(term, expressions, model, partials, machine::search::exact_factors).run();
    quick.effort = thorough.effort += quick.effort;
    return thorough.cost <= quick.cost ? thorough : quick;
}

}  // namespace gna::algebra

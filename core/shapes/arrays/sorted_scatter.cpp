#include "core/shapes/arrays/sorted_scatter.hpp"

#include <algorithm>
#include <numeric>

#include "core/graph/node.hpp"
#include "cugna/kernel.hpp"

namespace gna {
namespace {

/// An entry's terms are cut into pieces of at most this many, so that one full entry keeps many
/// warps busy.
constexpr Index piece_size = 256;

/// Gives the terms in the order of their entries, where each piece starts among them, and each
/// entry's first piece.
class SortByEntry : public Transformation {
   public:
    explicit SortByEntry(Index entries)
        : Transformation("SortByEntry", {"index"}, {"order", "starts", "pieces"}),
          entries_(entries) {}

    Signature infer(const std::vector<Type>& inputs, DType /*precision*/) const override {
        const auto list = [](const char* name, Index size) {
            return Type(DType::float64, {{name, size}});
        };
        const Index terms = inputs[0].size();
        return {{inputs[0].as(DType::float64)},
                {list("#term", terms), list("#piece", terms / piece_size + entries_ + 1),
                 list("#entry", entries_ + 1)}};
    }

    std::vector<Function> functions() const override { return {{"main", Device::cpu}}; }

    std::unique_ptr<Call> prepare(const Signature& signature,
                                  const Function& /*function*/) const override {
        return std::make_unique<Counting>(signature);
    }

   private:
    class Counting : public Call {
       public:
        explicit Counting(const Signature& signature)
            : terms_(signature.outputs[0].size()),
              starts_(signature.outputs[1].size()),
              entries_(signature.outputs[2].size() - 1) {}

        void run(const void* const* inputs, void* const* outputs) override {
            const std::span index(static_cast<const double*>(inputs[0]), terms_);
            auto* order = static_cast<double*>(outputs[0]);
            auto* starts = static_cast<double*>(outputs[1]);
            auto* pieces = static_cast<double*>(outputs[2]);
            // Terms that belong to no entry go last.
            const auto entry_of = [&](double key) {
                return key >= 0 && key < static_cast<double>(entries_) ? static_cast<Index>(key)
                                                                       : entries_;
            };
            std::vector<Index> next(entries_ + 2);
            for (const double key : index) ++next[entry_of(key) + 1];
            std::partial_sum(next.begin(), next.end(), next.begin());
            Index piece = 0;
            for (Index entry = 0; entry <= entries_; ++entry) {
                pieces[entry] = static_cast<double>(piece);
                for (Index at = next[entry]; entry < entries_ && at < next[entry + 1];
                     at += piece_size)
                    starts[piece++] = static_cast<double>(at);
            }
            std::fill(starts + piece, starts + starts_, static_cast<double>(next[entries_]));
            for (Index term = 0; term < terms_; ++term)
                order[next[entry_of(index[term])]++] = static_cast<double>(term);
        }

       private:
        Index terms_;
        Index starts_;
        Index entries_;
    };

    Index entries_;
};

class SortedCall : public Call {
   public:
    explicit SortedCall(const Signature& signature)
        : terms_(signature.inputs[1].size()),
          pieces_(signature.inputs[2].size() - 1),
          entries_(signature.inputs[3].size() - 1),
          units_(signature.inputs[0].size() / terms_),
          sum_pieces_(source(
              signature,
              R"(const T* __restrict__ x, const double* __restrict__ order, const double* starts, double* sums,
        long long units, long long terms, long long pieces) {
    const long long warp = (256LL * blockIdx.x + threadIdx.x) / 32;
    if (warp >= units * pieces) return;
    const long long begin = starts[warp % pieces], end = starts[warp % pieces + 1];
    if (begin == end) return;
    x += warp / pieces * terms;
    double sum = 0;
#pragma unroll 4
    for (long long k = begin + threadIdx.x % 32; k < end; k += 32) sum += x[(long long)order[k]];
    for (int apart = 16; apart > 0; apart /= 2) sum += __shfl_xor_sync(~0u, sum, apart);
    if (threadIdx.x % 32 == 0) sums[warp] = sum;
})")),
          sum_entries_(
              source(signature, R"(const double* __restrict__ sums, const double* first, T* result,
        long long units, long long entries, long long pieces) {
    const long long cell = 256LL * blockIdx.x + threadIdx.x;
    if (cell >= units * entries) return;
    const long long end = first[cell % entries + 1];
    double sum = 0;
    for (long long k = first[cell % entries]; k < end; ++k) sum += sums[cell / entries * pieces + k];
    result[cell] = sum;
})")),
          sums_(units_ * pieces_) {}

    void run(const void* const* inputs, void* const* outputs) override {
        void* sums = sums_.write(Device::cuda);
        sum_pieces_({(units_ * pieces_ + 7) / 8}, inputs[0], inputs[1], inputs[2], sums, units_,
                    terms_, pieces_);
        sum_entries_({(units_ * entries_ + 255) / 256}, sums, inputs[3], outputs[0], units_,
                     entries_, pieces_);
    }

    bool can_overlap() const override { return true; }

   private:
    static std::string source(const Signature& signature, const char* rest) {
        return text("using T = ", cuda_type_name(signature.outputs[0].dtype),
                    ";\nextern \"C\" __global__ void kernel(", rest);
    }

    Index terms_;
    Index pieces_;
    Index entries_;
    Index units_;
    Kernel sum_pieces_;
    Kernel sum_entries_;
    GpuArray sums_;
};

class SortedScatter : public Transformation {
   public:
    SortedScatter(std::string over, Axis to)
        : Transformation("SortedScatter", {"x", "order", "starts", "pieces"}),
          over_(std::move(over)),
          to_(std::move(to)) {}

    Signature infer(const std::vector<Type>& inputs, DType precision) const override {
        Signature signature{inputs, {}};
        signature.inputs[0] = inputs[0].with_inner({over_}).as(precision);
        Axes axes = inputs[0].axes;
        *std::ranges::find(axes, over_, &Axis::name) = to_;
        Names order = signature.inputs[0].memory_order();
        std::ranges::replace(order, over_, to_.name);
        signature.outputs.push_back(Type(precision, axes).with_inner(order));
        return signature;
    }

    std::vector<Function> functions() const override { return {{"gpu", Device::cuda}}; }

    std::unique_ptr<Call> prepare(const Signature& signature,
                                  const Function& /*function*/) const override {
        return std::make_unique<SortedCall>(signature);
    }

    double flops(const Signature& signature) const override {
        return static_cast<double>(signature.inputs[0].size());
    }

   private:
    std::string over_;
    Axis to_;
};

}  // namespace

bool repays_sorting(const Type& x, const Type& index, const Names& over, const Axis& to) {
    return over.size() == 1 && names_of(index.axes) == over && x.has(over[0]) &&
           index.size() >= 1 << 16 && to.size >= 1024 && to.size <= index.size();
}

Outputs sort_by_entry(const Output& index, Index entries) {
    return apply_all(std::make_shared<SortByEntry>(entries), {index});
}

Output sorted_scatter(const Output& x, const Outputs& tables, const std::string& over,
                      const Axis& to) {
    return apply<SortedScatter>({x, tables[0], tables[1], tables[2]}, over, to);
}

}  // namespace gna

#include "transformations/statistics/profiled_shift.hpp"

#include <algorithm>
#include <cmath>

#include "core/graph/node.hpp"
#include "core/shapes/arrays/map.hpp"
#include "core/shapes/matrices/team.hpp"
#include "cugna/kernel.hpp"
#include "cugna/libraries.hpp"
#include "transformations/algebra/cholesky.hpp"
#include "transformations/statistics/profiled_shift.device.hpp"

namespace gna {
namespace {

using profiled::Column;

// Columns that share an inverse go in lockstep on a GPU for this many products, each one of
// matrices. The few that need more go on alone. So does a single long column, since one block would
// be slow to read the whole inverse.
constexpr int shared_rounds = 12;
constexpr Index many_columns = 16;
constexpr Index long_column = 256;

// `round` counts the shared products so far.
std::string kernel_source() {
    return team_kernel(
#include "transformations/statistics/profiled_shift.device.hpp.inc"
        , R"(
extern "C" __global__ void __launch_bounds__(1024) kernel(int n, long long per_system, const double* inverses,
        const double* references, const double* means, const double* counts, double* x, double* a, double* scratch, int round, bool last) {
    const long long c = blockIdx.x, size = 1LL * gridDim.x * n, system = c / per_system;
    double* own = scratch + c * n;
    gna::profiled::Column column{n, references + system * n, means + c * n, counts + c * n, x + c * n,
        a + c * n, own, own + size, own + 2 * size, own + 3 * size, own + 4 * size};
    auto* saved = reinterpret_cast<gna::profiled::State*>(scratch + 5 * size) + c;
    if (round > 0) column.state = *saved;
    __syncthreads();
    if (round == 0) column.begin<BlockTeam>();
    if (round > 0 && !column.state.done) column.iterate<BlockTeam>();
    while (last && !column.state.done) {
        BlockTeam::multiply(n, inverses + system * n * n, column.r, column.z);
        column.iterate<BlockTeam>();
    }
    if (!last && threadIdx.x == 0) *saved = column.state;
}
)");
}

class Search : public Call {
   public:
    Search(const Signature& signature, const Names& rows, Device device)
        : n_(order_of(signature.outputs[0], rows)),
          columns_(n_ ? signature.outputs[0].size() / n_ : 0),
          per_system_(signature.outputs[0].size() / std::max<Index>(signature.inputs[1].size(), 1)),
          scratch_(columns_ * (Column::scratch_vectors * n_ +
                               Index(sizeof(profiled::State) / sizeof(double)))) {
        if (device == Device::cuda) kernel_.emplace(kernel_source());
    }

    void run(const void* const* inputs, void* const* outputs) override {
        if (columns_ == 0) return;
        if (kernel_) return run_on_gpu(inputs, outputs);
        for (Index system = 0; system < columns_ / per_system_; ++system)
            run_system(system, inputs, outputs);
    }

   private:
    void run_system(Index system, const void* const* inputs, void* const* outputs) {
        const auto output = [&](int k) { return static_cast<double*>(outputs[k]); };
        const auto input = [&](int k) { return static_cast<const double*>(inputs[k]); };
        const double* inverse = input(0) + system * n_ * n_;
        const Index size = per_system_ * n_;
        auto* r = static_cast<double*>(scratch_.write(Device::cpu));
        std::vector<Column> columns;
        for (Index own = 0; own < size; own += n_) {
            const Index at = system * size + own;
            double* first = r + own;
            columns.push_back({static_cast<int>(n_), input(1) + system * n_, input(2) + at,
                               input(3) + at, output(0) + at, output(1) + at, first, first + size,
                               first + 2 * size, first + 3 * size, first + 4 * size});
            columns.back().begin<HostTeam>();
        }
        // While many are left they go in lockstep, so that the product is one of matrices.
        while (!columns.empty()) {
            const bool in_lockstep = 4 * std::ssize(columns) > per_system_;
            if (in_lockstep) dense::multiply(n_, per_system_, inverse, r, r + size);
            for (Column& column : columns) {
                if (!in_lockstep) dense::multiply(n_, 1, inverse, column.r, column.z);
                column.iterate<HostTeam>();
            }
            std::erase_if(columns, [](const Column& column) { return column.state.done; });
        }
    }

    void run_on_gpu(const void* const* inputs, void* const* outputs) {
        const auto n = static_cast<int>(n_);
        auto* r = static_cast<double*>(scratch_.write(Device::cuda));
        const bool alone = per_system_ < columns_ || (columns_ < many_columns && n_ < long_column);
        const int rounds = alone ? 0 : shared_rounds;
        const int threads = std::clamp(n / (columns_ < 256 ? 16 : 128) * 32, 32, 1024);
        const library::Gemm product{
            .m = n_, .n = columns_, .k = n_, .lda = n_, .ldb = n_, .ldc = n_};
        for (int round = 0; round <= rounds; ++round) {
            if (round > 0) library::gemm(product, inputs[0], r, r + columns_ * n_);
            (*kernel_)({columns_, threads}, n, per_system_, inputs[0], inputs[1], inputs[2],
                       inputs[3], outputs[0], outputs[1], r, round, round == rounds);
        }
    }

    Index n_;
    Index columns_;
    Index per_system_;
    GpuArray scratch_;
    std::optional<Kernel> kernel_;
};

class ProfiledShift : public Transformation {
   public:
    explicit ProfiledShift(Names rows)
        : Transformation("ProfiledShift", {"inverse", "reference", "mean", "counts"}, {"x", "a"}),
          rows_(std::move(rows)) {}

    Signature infer(const std::vector<Type>& inputs, DType precision) const override {
        const Names systems = names_of(without(inputs[1].axes, rows_));
        const auto laid_out = [&](int k) {
            return as_columns(inputs[k].as(precision), systems, rows_);
        };
        Names matrices = systems;
        for (const std::string& name : both_sides(rows_)) matrices.push_back(name);
        Type counts = inputs[3].as(precision).with_inner(laid_out(2).memory_order());
        return {{inputs[0].as(precision).with_inner(matrices), laid_out(1), laid_out(2),
                 std::move(counts)},
                {laid_out(2), laid_out(2)}};
    }
    std::unique_ptr<Call> prepare(const Signature& signature,
                                  const Function& function) const override {
        return std::make_unique<Search>(signature, rows_, function.device);
    }
    std::optional<DType> precision() const override { return DType::float64; }
    bool passes(const std::string& axis) const override {
        return !contains(both_sides(rows_), axis);
    }
    bool differentiable(int /*input*/) const override { return false; }
    double flops(const Signature& signature) const override {
        constexpr double iterations = 8;
        const Type& result = signature.outputs[0];
        return 2 * iterations * static_cast<double>(result.size() * order_of(result, rows_));
    }

   private:
    Names rows_;
};

}  // namespace

Outputs profiled_shift(const Output& inverse, const Output& reference, const Output& mean,
                       const Output& counts, const Names& rows) {
    // Repeated even if they have all the axes now: a batch may be added to one alone.
    return apply_all(std::make_shared<ProfiledShift>(rows),
                     {inverse, reference, repeat_first({mean, counts, reference}),
                      repeat_first({counts, mean, reference})});
}

}  // namespace gna

#include "transformations/algebra/conjugate_gradients.hpp"

#include <algorithm>
#include <cmath>

#include "core/graph/node.hpp"
#include "core/shapes/arrays/map.hpp"
#include "core/shapes/matrices/team.hpp"
#include "cugna/kernel.hpp"
#include "cugna/libraries.hpp"
#include "transformations/algebra/cholesky.hpp"
#include "transformations/algebra/conjugate_gradients.device.hpp"

namespace gna {
namespace {

// A GPU takes many columns in lockstep for this many products with the inverse, each one of
// matrices. The few that need more go on alone. So it takes a single long column too, since one
// block would be slow to read the whole inverse.
constexpr int shared_rounds = 14;
constexpr Index finishing_blocks = 256;
constexpr Index many_columns = 16;
constexpr Index long_column = 256;

// `round` counts the shared products so far, the first of which is written to x. After the `last`,
// few blocks of many threads finish the columns that are left.
std::string kernel_source() {
    return team_kernel(
#include "transformations/algebra/conjugate_gradients.device.hpp.inc"
        , R"(
extern "C" __global__ void __launch_bounds__(1024) kernel(int n, long long columns, long long per_system, double slack, const double* inverse,
        const double* reference, const double* diagonals, const double* b, double* x, double* scratch, int round, bool last) {
    const long long size = columns * n;
    auto* saved = reinterpret_cast<gna::cg::State*>(scratch + 4 * size);
    const auto advance = [&](long long c) {
        double* own = scratch + c * n;
        gna::cg::Column column{n, slack, reference, diagonals + c / per_system * n, x + c * n, own, own + size, own + 2 * size, own + 3 * size};
        if (round > 1) column.state = saved[c];
        __syncthreads();
        if (round == 1) {
            column.state.done = column.is_near<BlockTeam>();
            if (!column.state.done) BlockTeam::each(n, [&](int i) { column.z[i] = column.x[i]; });
        }
        if (round <= 1 && !column.state.done) column.begin<BlockTeam>(b + c * n);
        while (!column.state.done) {
            if (last) BlockTeam::multiply(n, inverse, column.r, column.z);
            column.iterate<BlockTeam>();
            if (!last) break;
        }
        if (!last && threadIdx.x == 0) saved[c] = column.state;
    };
    const auto is_open = [&](long long c) { return c < columns && (round <= 1 || !saved[c].done); };
    for (long long first = blockIdx.x; first < columns; first += 32LL * gridDim.x) {
        unsigned open = __ballot_sync(~0u, is_open(first + threadIdx.x % 32 * gridDim.x));
        for (; open != 0; open &= open - 1) advance(first + (__ffs(open) - 1LL) * gridDim.x);
    }
}
)");
}

class Iteration : public Call {
   public:
    Iteration(const Signature& signature, double slack, Device device)
        : n_(signature.inputs[1].size()),
          columns_(signature.outputs[0].size() / n_),
          per_system_(signature.outputs[0].size() / std::max<Index>(signature.inputs[2].size(), 1)),
          slack_(slack),
          scratch_(columns_ * (4 * n_ + Index(sizeof(cg::State) / sizeof(double)))) {
        if (device == Device::cuda) kernel_.emplace(kernel_source());
    }

    void run(const void* const* inputs, void* const* outputs) override {
        if (kernel_) return run_on_gpu(inputs, outputs[0]);
        const auto n = static_cast<int>(n_);
        // All columns go in lockstep, so that the product with the inverse is one of matrices.
        const auto input = [&](int k) { return static_cast<const double*>(inputs[k]); };
        auto* r = static_cast<double*>(scratch_.write(Device::cpu));
        const Index size = columns_ * n_;
        std::vector<cg::Column> columns;
        for (Index at = 0; at < size; at += n_) {
            columns.push_back({n, slack_, input(1), input(2) + at / n_ / per_system_ * n_,
                               static_cast<double*>(outputs[0]) + at, r + at, r + size + at,
                               r + 2 * size + at, r + 3 * size + at});
            columns.back().begin<HostTeam>(input(3) + at);
        }
        const auto done = [](const cg::Column& column) { return column.state.done; };
        while (!std::ranges::all_of(columns, done)) {
            dense::multiply(n_, columns_, input(0), r, r + size);
            for (cg::Column& column : columns) {
                if (!done(column)) column.iterate<HostTeam>();
            }
        }
    }

   private:
    void run_on_gpu(const void* const* inputs, void* x) {
        const auto n = static_cast<int>(n_);
        auto* r = static_cast<double*>(scratch_.write(Device::cuda));
        const bool alone = columns_ < many_columns && n_ < long_column;
        const int rounds = alone ? 0 : slack_ > 0 ? 1 : shared_rounds;
        const int threads = std::clamp(n / (columns_ < 256 ? 16 : 128) * 32, 32, 1024);
        const library::Gemm product{
            .m = n_, .n = columns_, .k = n_, .lda = n_, .ldb = n_, .ldc = n_};
        const auto launch = [&](LaunchShape shape, int round, bool last) {
            (*kernel_)(shape, n, columns_, per_system_, slack_, inputs[0], inputs[1], inputs[2],
                       inputs[3], x, r, round, last);
        };
        for (int round = 1; round <= rounds; ++round) {
            round == 1 ? library::gemm(product, inputs[0], inputs[3], x)
                       : library::gemm(product, inputs[0], r, r + columns_ * n_);
            launch({columns_, threads}, round, false);
        }
        launch({std::min(columns_, finishing_blocks), std::clamp(n / 16 * 32, 32, 1024)},
               alone ? 0 : rounds + 1, true);
    }

    Index n_;
    Index columns_;
    Index per_system_;
    double slack_;
    GpuArray scratch_;
    std::optional<Kernel> kernel_;
};

class ConjugateGradients : public Transformation {
   public:
    ConjugateGradients(Names rows, double slack)
        : Transformation("IterativeSolve", {"inverse", "reference", "diagonal", "b"}),
          rows_(std::move(rows)),
          slack_(slack) {}

    Signature infer(const std::vector<Type>& inputs, DType precision) const override {
        const Names systems = names_of(without(inputs[2].axes, rows_));
        const Type result = as_columns(inputs[3].as(precision), systems, rows_);
        return {{as_columns(inputs[0], primed(rows_), rows_), inputs[1].with_inner(rows_),
                 as_columns(inputs[2].as(precision), systems, rows_), result},
                {result}};
    }
    std::unique_ptr<Call> prepare(const Signature& signature,
                                  const Function& function) const override {
        return std::make_unique<Iteration>(signature, slack_, function.device);
    }
    std::optional<DType> precision() const override { return DType::float64; }
    bool passes(const std::string& axis) const override { return !contains(rows_, axis); }
    double flops(const Signature& signature) const override {
        const double iterations = slack_ > 0 ? 1 : 8;
        return 2 * iterations *
               static_cast<double>(signature.outputs[0].size() * signature.inputs[1].size());
    }

   private:
    Names rows_;
    double slack_;
};

}  // namespace

Output conjugate_gradients(const Output& inverse, const Output& reference, const Output& diagonal,
                           const Output& b, const Names& rows, double slack) {
    // Repeated even if it has all the axes now: a batch may be added to the diagonal alone.
    const Output spread = repeat_first({b, diagonal});
    return apply<ConjugateGradients>({inverse, reference, diagonal, spread}, rows, slack);
}

}  // namespace gna

#include "transformations/algebra/solve.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/graph/layout.hpp"
#include "core/graph/source.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/map.hpp"
#include "core/shapes/arrays/require.hpp"
#include "core/shapes/arrays/views.hpp"
#include "core/shapes/matrices/team.hpp"
#include "cugna/kernel.hpp"
#include "cugna/threads.hpp"
#include "transformations/algebra/cholesky.hpp"
#include "transformations/algebra/elimination.device.hpp"
#include "transformations/algebra/products.hpp"
#include "transformations/algebra/symmetric_system.hpp"

namespace gna {
namespace {

std::string kernel_source(const char* kernel) {
    return team_kernel(
#include "transformations/algebra/elimination.device.hpp.inc"
        , kernel);
}

/// `work(k)` for each of many items, in tasks that are large enough to repay a thread.
void for_each_item(Index count, Index cost, const std::function<void(Index)>& work) {
    const Index per_task = 1 + 65536 / (cost + 1);
    parallel_for((count + per_task - 1) / per_task, [&](Index task, int /*worker*/) {
        for (Index k = task * per_task; k < std::min(count, (task + 1) * per_task); ++k) work(k);
    });
}

/// The axes along which matrices differ, from outermost to innermost in memory.
Names systems_of(const Type& matrices, const Names& rows) {
    Names systems = matrices.memory_order();
    std::erase_if(systems,
                  [&](const std::string& name) { return contains(both_sides(rows), name); });
    return systems;
}

class Elimination : public Call {
   public:
    Elimination(const Type& matrices, const Names& rows, Device device)
        : n_(order_of(matrices, rows)),
          count_(n_ ? matrices.size() / (n_ * n_) : 0),
          copy_(conversion(device, matrices, matrices, matrices.axes)) {
        if (device == Device::cpu) return;
        kernel_.emplace(kernel_source(R"(
extern "C" __global__ void __launch_bounds__(1024) kernel(int n, double* a, double* swaps) {
    const long long k = blockIdx.x;
    gna::elimination::decompose<BlockTeam>(n, a + k * n * n, swaps + k * n);
}
)"));
    }

    void run(const void* const* inputs, void* const* outputs) override {
        copy_.run(inputs[0], outputs[0]);
        const auto n = static_cast<int>(n_);
        auto* a = static_cast<double*>(outputs[0]);
        auto* swaps = static_cast<double*>(outputs[1]);
        if (kernel_) {
            (*kernel_)({count_, std::clamp(n / 4 * 32, 32, 1024)}, n, a, swaps);
            return;
        }
        for_each_item(count_, n_ * n_ * n_, [&](Index k) {
            elimination::decompose<HostTeam>(n, a + k * n_ * n_, swaps + k * n_);
        });
    }

   private:
    Index n_;
    Index count_;
    Conversion copy_;
    std::optional<Kernel> kernel_;
};

/// A transformation of square matrices, in float64.
class OnMatrices : public Transformation {
   public:
    OnMatrices(Transformation ports, Names rows) : Transformation(ports), rows_(std::move(rows)) {}

    const Names& rows() const { return rows_; }
    std::optional<DType> precision() const override { return DType::float64; }
    bool passes(const std::string& axis) const override {
        return !contains(both_sides(rows_), axis);
    }

   private:
    Names rows_;
};

class Decomposition : public OnMatrices {
   public:
    explicit Decomposition(Names rows)
        : OnMatrices({"Decomposition", {"matrix"}, {"factors", "swaps"}}, std::move(rows)) {}

    Signature infer(const std::vector<Type>& inputs, DType precision) const override {
        const Type factors = inputs[0].as(precision).with_inner(both_sides(rows()));
        const Type swaps(precision, without(factors.axes, primed(rows())));
        return {{factors}, {factors, as_columns(swaps, systems_of(factors, rows()), rows())}};
    }
    std::unique_ptr<Call> prepare(const Signature& signature,
                                  const Function& function) const override {
        return std::make_unique<Elimination>(signature.inputs[0], rows(), function.device);
    }
    bool differentiable(int /*input*/) const override { return false; }
    double flops(const Signature& signature) const override {
        const Type& factors = signature.outputs[0];
        return 2.0 / 3 * static_cast<double>(factors.size() * order_of(factors, rows()));
    }
};

class BackSubstitution : public Call {
   public:
    BackSubstitution(const Signature& signature, const Names& rows, bool transposed, Device device)
        : n_(order_of(signature.inputs[1], rows)),
          columns_(n_ ? signature.outputs[0].size() / n_ : 0),
          per_system_(columns_ ? columns_ * n_ * n_ / signature.inputs[1].size() : 1),
          decomposed_(signature.inputs.size() > 2),
          transposed_(transposed),
          copy_(conversion(device, signature.inputs[0], signature.outputs[0],
                           signature.outputs[0].axes)) {
        if (device == Device::cpu) return;
        kernel_.emplace(kernel_source(R"(
extern "C" __global__ void __launch_bounds__(256) kernel(int n, long long per_system, const double* a,
        const double* swaps, bool transposed, double* x) {
    const long long column = blockIdx.x, k = column / per_system;
    gna::elimination::solve<BlockTeam>(n, a + k * n * n, swaps ? swaps + k * n : nullptr, transposed, x + column * n);
}
)"));
    }

    void run(const void* const* inputs, void* const* outputs) override {
        copy_.run(inputs[0], outputs[0]);
        const auto n = static_cast<int>(n_);
        const auto* a = static_cast<const double*>(inputs[decomposed_ ? 2 : 1]);
        const auto* swaps = decomposed_ ? static_cast<const double*>(inputs[3]) : nullptr;
        auto* x = static_cast<double*>(outputs[0]);
        if (kernel_) {
            (*kernel_)({columns_, std::clamp(n / 64 * 32, 32, 256)}, n, per_system_, a, swaps,
                       transposed_, x);
            return;
        }
        for_each_item(columns_, n_ * n_, [&](Index column) {
            const Index k = column / per_system_;
            elimination::solve<HostTeam>(n, a + k * n_ * n_, swaps ? swaps + k * n_ : nullptr,
                                         transposed_, x + column * n_);
        });
    }

   private:
    Index n_;
    Index columns_;
    Index per_system_;
    bool decomposed_;
    bool transposed_;
    Conversion copy_;
    std::optional<Kernel> kernel_;
};

/// `system` is a matrix that is zero above its diagonal, or any matrix and then its decomposition.
Output divide(const Outputs& system, const Output& b, const Names& rows, bool transposed);

/// A^-1 b or A^-T b
class Division : public OnMatrices {
   public:
    Division(Names rows, bool decomposed, bool transposed)
        : OnMatrices({"Solve",
                      decomposed ? Names{"b", "matrix", "factors", "swaps"} : Names{"b", "matrix"}},
                     std::move(rows)),
          transposed_(transposed) {}

    Signature infer(const std::vector<Type>& inputs, DType precision) const override {
        Signature signature{inputs, {}};
        Type& read = signature.inputs[inputs.size() > 2 ? 2 : 1];
        read = read.as(precision).with_inner(both_sides(rows()));
        const Names systems = systems_of(read, rows());
        if (inputs.size() > 2) signature.inputs[3] = as_columns(inputs[3], systems, rows());
        Axes axes = inputs[0].axes;
        align(axes, without(read.axes, primed(rows())));
        signature.outputs = {as_columns(Type(precision, axes), systems, rows())};
        return signature;
    }
    std::unique_ptr<Call> prepare(const Signature& signature,
                                  const Function& function) const override {
        return std::make_unique<BackSubstitution>(signature, rows(), transposed_, function.device);
    }
    bool differentiable(int input) const override { return input < 2; }
    double flops(const Signature& signature) const override {
        const Type& x = signature.outputs[0];
        return 2 * static_cast<double>(x.size() * order_of(x, rows()));
    }

    // dx = A^-1 (db - dA x)
    std::optional<Outputs> tangent(const Linearization& node) const override {
        const Output& x = node.outputs[0];
        Output change = node.seeds[0];
        if (const Output& seed = node.seeds[1])
            change =
                plus(change, -1 * matvec(transposed_ ? flipped(seed, rows()) : seed, x, rows()));
        return Outputs{broadcast(divide(system(node), change, rows(), transposed_), x)};
    }

    std::optional<Outputs> adjoint(const Linearization& node) const override {
        const Output back = divide(system(node), node.seeds[0], rows(), !transposed_);
        Outputs adjoints(node.inputs.size());
        if (node.wanted[0]) adjoints[0] = sum_to({back}, node.inputs[0], node.kept);
        if (node.wanted[1]) {
            const Output& down = transposed_ ? node.outputs[0] : back;
            const Output& across = transposed_ ? back : node.outputs[0];
            adjoints[1] = sum_to({-1 * down, rename(across, rows(), primed(rows()))},
                                 node.inputs[1], node.kept);
        }
        return adjoints;
    }

   private:
    static Outputs system(const Linearization& node) {
        return {node.inputs.begin() + 1, node.inputs.end()};
    }

    bool transposed_;
};

/// Solves for each column of b, if b is a matrix too.
Output by_columns(const Output& b, const Names& rows,
                  const std::function<Output(const Output&)>& solve) {
    Names columns;
    Names hidden;
    for (const auto& name : rows) {
        b.type().axis(name);
        if (!b.type().has(name + "'")) continue;
        columns.push_back(name + "'");
        hidden.push_back("#" + name + " column");
    }
    return rename(solve(rename(b, columns, hidden)), hidden, columns);
}

Output divide(const Outputs& system, const Output& b, const Names& rows, bool transposed) {
    return by_columns(b, rows, [&](const Output& columns) {
        Outputs inputs = {columns};
        inputs.insert(inputs.end(), system.begin(), system.end());
        return apply<Division>(inputs, rows, system.size() > 1, transposed);
    });
}

/// Zero above the diagonal, and the diagonal times `on_diagonal`.
Output lower_part(const Output& matrix, const Names& rows, double on_diagonal = 1) {
    const Output row = flat_positions(matrix, rows);
    const auto kept = [=](Expr x, Expr i, Expr j) {
        return where(i > j, x, where(equal(i, j), on_diagonal * x, 0));
    };
    return map("LowerPart", kept, matrix, row, rename(row, rows, primed(rows)));
}

/// Its first input, the lower factor L of its second, S, with the derivatives of Murray,
/// arXiv:1602.07527: dL = L F(L^-1 dS L^-T), where F keeps the lower part and half the diagonal.
class Factor : public OnMatrices {
   public:
    explicit Factor(Names rows) : OnMatrices({"Factor", {"value", "matrix"}}, std::move(rows)) {}

    Signature infer(const std::vector<Type>& inputs, DType /*precision*/) const override {
        return {inputs, {inputs[0]}};
    }
    bool is_view() const override { return true; }
    bool differentiable(int input) const override { return input == 1; }

    std::optional<Outputs> tangent(const Linearization& node) const override {
        const Output& lower = node.outputs[0];
        const Output inner = lower_part(from_both_sides(lower, node.seeds[1], false), rows(), 0.5);
        return Outputs{matmul(lower, inner, rows())};
    }

    std::optional<Outputs> adjoint(const Linearization& node) const override {
        const Output& lower = node.outputs[0];
        const Output inner =
            lower_part(matmul(flipped(lower, rows()), node.seeds[0], rows()), rows(), 0.5);
        return Outputs{{},
                       sum_to({from_both_sides(lower, inner, true)}, node.inputs[1], node.kept)};
    }

   private:
    Output from_both_sides(const Output& lower, const Output& matrix, bool transposed) const {
        const Output half = divide({lower}, matrix, rows(), transposed);
        return divide({lower}, flipped(half, rows()), rows(), transposed);
    }
};

/// With both triangles counting alike, in derivatives too.
Output symmetrised(const Output& matrix, const Names& rows) {
    const Output checked = require_symmetric(matrix, rows);
    return map(
        "Mean", [](Expr a, Expr b) { return 0.5 * a + 0.5 * b; }, checked, flipped(checked, rows));
}

Output zero_diagonal(const Output& matrix, const Names& rows) {
    const Axes axes = axes_named(matrix, rows);
    return constant(std::vector<double>(element_count(axes)), axes);
}

Output finite(const Output& matrix) {
    const auto is_finite = [](Expr x) { return abs(x) < std::numeric_limits<double>::infinity(); };
    return require(matrix, map("IsFinite", is_finite, matrix),
                   "the matrix must be finite, but is not");
}

Output solve(const Output& matrix, const Output& b, const Names& rows, const std::string& form) {
    Axes agreed = axes_named(matrix, rows);
    align(agreed, axes_named(flipped(matrix, rows), rows));
    align(agreed, axes_named(b, rows));
    if (form == "positive") {
        const SymmetricSystem system(symmetrised(matrix, rows), zero_diagonal(matrix, rows), rows);
        return by_columns(b, rows, [&](const Output& columns) { return system.solve(columns); });
    }
    const std::string singular = "the matrix is singular";
    if (form == "general") {
        const Outputs parts = apply_all(std::make_shared<Decomposition>(rows), {finite(matrix)});
        const Output regular = map(
            "HasPivot", [](Expr swap) { return swap >= 0; }, parts[1]);
        return divide({matrix, parts[0], require(parts[1], regular, singular)}, b, rows, false);
    }
    const bool upper = form == "upper";
    const Output lower = finite(lower_part(upper ? flipped(matrix, rows) : matrix, rows));
    return divide({require(lower, diagonal(lower, rows), singular)}, b, rows, upper);
}

/// Works in float64, and gives the result in the precision of its surroundings.
Outputs in_float64(const std::function<Output()>& work) {
    const bool narrow = current_placement().precision == DType::float32;
    const Output result = [&] {
        const PlacementScope scope(DType::float64);
        return work();
    }();
    return narrow ? wire("Cast", {result}, {{"dtype", "float32"}}) : Outputs{result};
}

// The shared tests move each element by itself, so only small ones stay symmetric enough.
const Example::Input definite = {.axes = {{"i", 3}, {"i'", 3}},
                                 .values = {3, 0.01, -0.01, 0.01, 4, 0.015, -0.01, 0.015, 5}};
const Example::Input regular = {.axes = definite.axes, .values = {0.5, 2, 1, 3, 1, -1, 1, -4, 2}};
const Example::Input right_sides = {{{"j", 2}, {"i", 3}}};

const Registration factorisation("Cholesky", "The lower triangular L with L L^T = matrix", {"over"},
                                 [](const Attributes& attributes) {
                                     return composite(
                                         "Cholesky", {"matrix"}, {"result"},
                                         [rows = attributes.names("over")](const Outputs& in) {
                                             return in_float64(
                                                 [&] { return lower_factor(in[0], rows); });
                                         });
                                 },
                                 {{{definite}, {{"over", "i"}}}});

const Registration solution(
    "Solve", "The x with matrix x = b", {"over", "form"},
    [](const Attributes& attributes) {
        return composite("Solve", {"matrix", "b"}, {"result"},
                         [rows = attributes.names("over"),
                          form = attributes.choice("form", {"general", "positive", "lower",
                                                            "upper"})](const Outputs& in) {
                             return in_float64([&] { return solve(in[0], in[1], rows, form); });
                         });
    },
    {{{definite, right_sides}, {{"over", "i"}, {"form", "positive"}}},
     {{regular, right_sides}, {{"over", "i"}, {"form", "upper"}}},
     {{regular, right_sides}, {{"over", "i"}}}});

}  // namespace

Output lower_factor(const Output& matrix, const Names& rows) {
    const Output symmetric = symmetrised(matrix, rows);
    const Output value = lower_part(cholesky(symmetric, zero_diagonal(matrix, rows), rows), rows);
    return apply<Factor>({value, symmetric}, rows);
}

}  // namespace gna

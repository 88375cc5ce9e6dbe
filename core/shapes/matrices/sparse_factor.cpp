#include "core/shapes/matrices/sparse_factor.hpp"

#include <Eigen/Dense>
#include <Eigen/SparseCholesky>
#include <cmath>
#include <optional>
#include <utility>

#include "core/graph/context.hpp"
#include "core/graph/errors.hpp"
#include "core/shapes/machine.hpp"
#include "core/shapes/matrices/dense.hpp"
#include "cugna/memory.hpp"

namespace gna {
namespace {

using Eigen::VectorXd;
using Values = Eigen::Map<VectorXd>;
using SparseMatrix = Eigen::SparseMatrix<double>;

/// Conjugate gradients end at this share of the first residual.
constexpr double solved_residual = 1e-11;
/// For a matrix with a unit diagonal. An inverse is sound if no eigenvalue can be under the first.
/// Otherwise it is taken with the two ridges, and an entry counts if they agree to the share.
constexpr double sound_eigenvalue = 1e-11, narrow_ridge = 1e-14, wide_ridge = 1e-13;
constexpr double ridges_agree = 0.01;

/// The diagonal of Z = (L L^T)^-1, from the entries of Z at which L has one. As Z L is upper
/// triangular with the diagonal 1 / L_jj, column j of Z follows from the later ones (Takahashi,
/// Fagan and Chin 1973): Z_ij = (delta_ij / L_jj - sum over k > j of Z_ik L_kj) / L_jj.
VectorXd selected_inverse(const SparseMatrix& factor) {
    const int* starts = factor.outerIndexPtr();
    const int* rows = factor.innerIndexPtr();
    const double* l = factor.valuePtr();
    std::vector<double> z(factor.nonZeros());
    std::vector<int> position(factor.rows(), -1);  // of each row in column j
    VectorXd diagonal(factor.rows());
    for (Index j = factor.rows() - 1; j >= 0; --j) {
        if (j % 256 == 0) poll_interrupt();
        const int first = starts[j] + 1;
        const int end = starts[j + 1];
        for (int a = first; a < end; ++a) position[rows[a]] = a;
        for (int a = first; a < end; ++a) {
            const int k = rows[a];
            double sum = z[starts[k]] * l[a];
            for (int b = starts[k] + 1; b < starts[k + 1] && rows[b] <= rows[end - 1]; ++b) {
                const int other = position[rows[b]];
                if (other < 0) continue;
                z[other] += z[b] * l[a];
                sum += z[b] * l[other];
            }
            z[a] += sum;
        }
        const double pivot = l[starts[j]];
        double sum = 0;
        for (int a = first; a < end; ++a) {
            z[a] /= -pivot;
            sum += z[a] * l[a];
            position[rows[a]] = -1;
        }
        diagonal[j] = z[starts[j]] = (1 / pivot - sum) / pivot;
    }
    return diagonal;
}

/// The same for a dense factor: the squared lengths of the columns of L^-1, a panel at a time.
VectorXd dense_inverse_diagonal(const Eigen::MatrixXd& factor) {
    constexpr Index panel = 128;
    const Index n = factor.rows();
    VectorXd diagonal(n);
    for (Index j = 0; j < n; j += panel) {
        poll_interrupt();
        Eigen::MatrixXd columns = Eigen::MatrixXd::Identity(n - j, std::min(panel, n - j));
        factor.bottomRightCorner(n - j, n - j).triangularView<Eigen::Lower>().solveInPlace(columns);
        diagonal.segment(j, columns.cols()) = columns.colwise().squaredNorm();
    }
    return diagonal;
}

}  // namespace

/// It works on the matrix scaled to a unit diagonal.
struct SparseFactor::State {
    enum class Method : std::uint8_t { iterative, sparse, dense };

    explicit State(const SparsePattern& given)
        : pattern(given), n(given.size()), values(given.entries()), scale(n) {
        const double product = 4.0 * static_cast<double>(pattern.entries());
        const double direct = std::min(sparse_flops(), dense_flops());
        iterations =
            static_cast<int>(std::min(direct / product, machine::sparsity::most_iterations));
        if (iterations < machine::sparsity::least_iterations) choose_factor();
    }

    double sparse_flops() const { return pattern.ordering().flops; }
    double dense_flops() const {
        return n > machine::sparsity::most_dense
                   ? std::numeric_limits<double>::infinity()
                   : std::pow(n, 3) / 3 / machine::sparsity::dense_advantage;
    }

    void choose_factor() {
        if (method != Method::iterative) return;
        const bool dense = dense_flops() < sparse_flops();
        const double bytes = dense ? 8.0 * std::pow(n, 2) : 20 * pattern.ordering().entries;
        if (std::isinf(bytes)) {
            throw EvaluationError(
                text("The curvature couples its ", n,
                     " elements so widely that it cannot be factorised,",
                     " which errors and ill-conditioned fits need. Fit fewer elements at once."));
        }
        if (bytes > machine::plans::small_bytes &&
            bytes > static_cast<double>(available_bytes(Device::cpu))) {
            throw OutOfMemory(text("The factor of the curvature takes ", std::ceil(bytes / 1e6),
                                   " MB, which are not free."));
        }
        method = dense ? Method::dense : Method::sparse;
        if (dense) return;
        // Each entry carries its own position, so that the ordered matrix says where it came from.
        const std::vector<int>& place = pattern.ordering().place;
        std::vector<Eigen::Triplet<double>> entries;
        entries.reserve(pattern.entries());
        pattern.each_entry([&](int i, int j, int at) {
            entries.emplace_back(std::min(place[i], place[j]), std::max(place[i], place[j]), at);
        });
        ordered.resize(n, n);
        ordered.setFromTriplets(entries.begin(), entries.end());
        origins = ordered.coeffs().cast<int>();
        order.indices() = Eigen::Map<const Eigen::VectorXi>(place.data(), n);
        sparse.analyzePattern(ordered);
    }

    bool take(const double* given, const double* is_free, const double* added) {
        for (Index i = 0; i < n; ++i) {
            const double own = is_free[i] != 0 ? given[pattern.diagonal(i)] + added[i] : 1;
            if (!(own > 0)) return false;
            scale[i] = 1 / std::sqrt(own);
        }
        pattern.each_entry([&](int i, int j, int at) {
            const bool kept = is_free[i] != 0 && is_free[j] != 0;
            values[at] = i == j ? 1 : kept ? given[at] * scale[i] * scale[j] : 0;
        });
        return values.allFinite();
    }

    bool decompose() {
        poll_interrupt();
        if (method == Method::dense) {
            lower.setZero(n, n);
            pattern.each_entry([&](int i, int j, int at) { lower(i, j) = values[at]; });
            return dense::cholesky(n, lower.data());
        }
        ordered.coeffs() = values(origins);
        sparse.factorize(ordered);
        return sparse.info() == Eigen::Success;
    }

    /// Conjugate gradients (Hestenes and Stiefel 1952). Whether the matrix was definite along their
    /// way, or nothing if they did not arrive.
    std::optional<bool> iterate(Values b) const {
        VectorXd residual = b, direction = b, product(n);
        const double goal = solved_residual * solved_residual * b.squaredNorm();
        double left = b.squaredNorm();
        b.setZero();
        for (int k = 0; left > goal; ++k) {
            if (k == iterations) return {};
            poll_interrupt();
            pattern.multiply(values.data(), direction.data(), product.data());
            const double curvature = direction.dot(product);
            if (!(curvature > 0)) return false;
            b += left / curvature * direction;
            residual -= left / curvature * product;
            const double before = std::exchange(left, residual.squaredNorm());
            direction = residual + left / before * direction;
        }
        return true;
    }

    /// Applies `action` to a vector in the order of the factor, and gives it that factor.
    template <class Action>
    void with_factor(Values x, Action action) const {
        if (method == Method::iterative) return;
        if (method == Method::dense) return action(lower.triangularView<Eigen::Lower>(), x);
        VectorXd in_order = order * x;
        action(sparse.matrixL().nestedExpression().triangularView<Eigen::Lower>(), in_order);
        x = order.transpose() * in_order;
    }

    VectorXd inverse_diagonal() const {
        if (method == Method::dense) return dense_inverse_diagonal(lower);
        return order.transpose() * selected_inverse(sparse.matrixL().nestedExpression());
    }

    const SparsePattern& pattern;
    Index n;
    VectorXd values;
    VectorXd scale;
    Method method = Method::iterative;
    int iterations;  ///< that cost as much as a factor

    Eigen::MatrixXd lower;
    SparseMatrix ordered;
    Eigen::VectorXi origins;
    Eigen::PermutationMatrix<Eigen::Dynamic> order;
    Eigen::SimplicialLLT<SparseMatrix, Eigen::Upper, Eigen::NaturalOrdering<int>> sparse;
};

SparseFactor::SparseFactor(const SparsePattern& pattern)
    : state_(std::make_unique<State>(pattern)) {}
SparseFactor::SparseFactor(SparseFactor&&) noexcept = default;
SparseFactor::~SparseFactor() = default;

bool SparseFactor::factorise(const double* values, const double* is_free, const double* added) {
    State& s = *state_;
    if (!s.take(values, is_free, added)) return false;
    if (s.method == State::Method::iterative) {
        // A right side without a pattern has a share in every eigenvector, and so finds a negative
        // eigenvalue before it is solved.
        VectorXd probe =
            VectorXd::NullaryExpr(s.n, [](Index i) { return std::sin(1.0 + 1.0 * i * i); });
        if (const auto definite = s.iterate({probe.data(), s.n})) return *definite;
        s.choose_factor();
    }
    return s.decompose();
}

void SparseFactor::solve(double* b) {
    State& s = *state_;
    Values x(b, s.n);
    x.array() *= s.scale.array();
    if (s.method == State::Method::iterative) {
        const VectorXd given = x;
        if (!s.iterate(x).has_value()) {
            s.choose_factor();
            x = s.decompose() ? given : VectorXd::Constant(s.n, std::nan(""));
        }
    }
    s.with_factor(x, [](const auto& factor, auto& y) {
        factor.solveInPlace(y);
        factor.transpose().solveInPlace(y);
    });
    x.array() *= s.scale.array();
}

void SparseFactor::multiply_by_root_transposed(double* x) const {
    Values own(x, state_->n);
    own.array() /= state_->scale.array();
    state_->with_factor(own,
                        [](const auto& factor, auto& y) { y = (factor.transpose() * y).eval(); });
}

void SparseFactor::solve_root(double* x) const {
    Values own(x, state_->n);
    own.array() *= state_->scale.array();
    state_->with_factor(own, [](const auto& factor, auto& y) { factor.solveInPlace(y); });
}

void SparseFactor::solve_root_transposed(double* x) const {
    Values own(x, state_->n);
    state_->with_factor(own,
                        [](const auto& factor, auto& y) { factor.transpose().solveInPlace(y); });
    own.array() *= state_->scale.array();
}

bool SparseFactor::invert_diagonal(const double* values, const double* is_free, double* diagonal) {
    State& s = *state_;
    s.choose_factor();
    const VectorXd own =
        VectorXd::NullaryExpr(s.n, [&](Index i) { return values[s.pattern.diagonal(i)]; });
    const VectorXd curved = VectorXd::NullaryExpr(
        s.n, [&](Index i) { return is_free[i] != 0 && own[i] != 0 ? 1.0 : 0.0; });
    const auto with_ridge = [&](double ridge) -> std::optional<VectorXd> {
        const VectorXd added = ridge * own;
        if (!factorise(values, curved.data(), added.data())) return {};
        return s.inverse_diagonal();
    };
    // The largest eigenvalue of the inverse is at most its trace.
    std::optional<VectorXd> found = with_ridge(0);
    if (!found || !(found->sum() < 1 / sound_eigenvalue)) {
        const auto narrow = with_ridge(narrow_ridge);
        const auto wide = with_ridge(wide_ridge);
        if (!narrow || !wide) return false;
        const auto known = (narrow->array() / wide->array() - 1).abs() < ridges_agree;
        found = known.select(*narrow, std::nan(""));
    }
    for (Index i = 0; i < s.n; ++i) {
        if (is_free[i] != 0) diagonal[i] = curved[i] != 0 ? (*found)[i] / own[i] : std::nan("");
    }
    return true;
}

}  // namespace gna

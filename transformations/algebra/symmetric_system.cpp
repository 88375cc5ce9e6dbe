#include "transformations/algebra/symmetric_system.hpp"

#include <algorithm>

#include "core/graph/source.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/map.hpp"
#include "core/shapes/arrays/views.hpp"
#include "transformations/algebra/cholesky.hpp"
#include "transformations/algebra/conjugate_gradients.hpp"
#include "transformations/algebra/products.hpp"
#include "transformations/algebra/with_gradients.hpp"

namespace gna {

namespace {

/// The inverse of a matrix with the axes of `like`, by solving for the unit matrix.
Output inverse_by(const Output& like, const Names& rows,
                  const std::function<Output(const Output&)>& solve) {
    // The unit matrix's columns are right-hand sides, which must not be taken for the factor's.
    Names columns = rows;
    for (auto& name : columns) name = "#" + name;
    return rename(solve(rename(unit_matrix(like, rows), primed(rows), columns)), columns,
                  primed(rows));
}

/// A factor, once another could be computed.
class Checked : public Transformation {
   public:
    explicit Checked(Names rows)
        : Transformation("CheckedFactor", {"factor", "check"}), rows_(std::move(rows)) {}

    Signature infer(const std::vector<Type>& inputs, DType /*precision*/) const override {
        return {inputs, {inputs[0]}};
    }
    bool is_view() const override { return true; }
    bool passes(const std::string& axis) const override {
        return !contains(both_sides(rows_), axis);
    }
    bool differentiable(int /*input*/) const override { return false; }

   private:
    Names rows_;
};

}  // namespace

/// What all the solves with one system, and their copies, have in common.
struct SymmetricSystem::Shared {
    Names rows;
    Output typical;
    bool may_be_singular;

    /// The latest inverse made for a plan, and what it is the inverse of.
    Output matrix = {};
    Output diagonal = {};
    Output inverse = {};
    bool is_snapshot = false;

    bool can_hold(const Output& fixed_matrix) const {
        return fixed_matrix.axes().size() == 2 * rows.size() && fixed_matrix.type().size() > 0 &&
               !fixed_matrix.node().derived();
    }

    /// Rounding decides whether a singular V has a Cholesky factor. With a little less on its
    /// diagonal it certainly has none, so that is factorised too, for its error alone.
    Output factorise(const Output& off, const Output& on, const std::string& name = {}) const {
        constexpr double margin = 1e-12;
        const auto factor = [&](const Output& added) {
            const Output found = cholesky(off, added, rows);
            return name.empty() ? found : found.named(name);
        };
        if (!may_be_singular) return factor(on);
        return apply<Checked>({factor(on), factor(on - margin * (on + gna::diagonal(off, rows)))},
                              rows);
    }

    void invert(const Output& fixed_matrix, const Output& fixed_diagonal, bool snapshot) {
        const PlacementScope scope(Placement{current_placement().device, DType::float64});
        const Output factor =
            factorise(fixed_matrix, fixed_diagonal, "inverse of " + fixed_matrix.name());
        inverse = inverse_by(fixed_matrix, rows, [&](const Output& unit) {
            return apply<CholeskySolve>({factor, unit}, rows);
        });
        matrix = fixed_matrix;
        diagonal = fixed_diagonal;
        is_snapshot = snapshot;
    }

    /// Inverts V at the present values of the typical diagonal, averaged over any batch.
    bool take_snapshot(const Output& fixed_matrix) {
        const PlacementScope scope(Placement{typical.node().device(), DType::float64});
        const Axes batch = without(typical.axes(), rows);
        const Output mean =
            (1 / static_cast<double>(element_count(batch))) * contract({typical}, names_of(batch));
        std::vector<double> values;
        try {
            values = mean.values();
        } catch (const EvaluationError&) {
            return false;
        }
        if (!std::ranges::all_of(values, [](double x) { return std::isfinite(x) && x >= 0; }))
            return false;
        const auto near = [](double a, double b) { return std::abs(a - b) <= 0.05 * b; };
        if (!is_snapshot || matrix != fixed_matrix ||
            !std::ranges::equal(values, diagonal.values(), near)) {
            const Output snapshot = constant(values, mean.axes());
            try {
                // The iteration would not notice V turning indefinite, which a semi-definite matrix
                // rules out.
                cholesky(fixed_matrix, 1e-6 * snapshot, rows).node().evaluate();
            } catch (const EvaluationError&) {
                return false;
            }
            invert(fixed_matrix, snapshot, true);
        }
        return true;
    }
};

namespace {

using SharedPtr = std::shared_ptr<SymmetricSystem::Shared>;

Output solve_with(const SharedPtr& shared, const Outputs& parts, const Output& b,
                  bool rough = false);

/// Inputs: factor, b, matrix, diagonal.
class Solve : public CholeskySolve {
   public:
    Solve(SharedPtr shared, bool rough)
        : CholeskySolve(shared->rows, {"factor", "b", "matrix", "diagonal"}),
          shared_(std::move(shared)),
          rough_(rough) {}

    // du = V^-1 (db - dV u)
    std::optional<Outputs> tangent(const Linearization& node) const override {
        const Output& u = node.outputs[0];
        Output change = node.seeds[1];
        if (node.seeds[2]) change = plus(change, -1 * matvec(node.seeds[2], u, rows()));
        if (node.seeds[3]) change = plus(change, -1 * (node.seeds[3] * u));
        return Outputs{broadcast(solve_with(shared_, parts(node.inputs), change), u)};
    }

    std::optional<Outputs> adjoint(const Linearization& node) const override {
        const Output& u = node.outputs[0];
        const Output back = solve_with(shared_, parts(node.inputs), node.seeds[0]);
        const std::vector<Outputs> factors = {
            {}, {back}, {-1 * back, rename(u, rows(), primed(rows()))}, {-1 * back, u}};
        Outputs adjoints(factors.size());
        for (std::size_t k = 1; k < factors.size(); ++k) {
            if (node.wanted[k]) adjoints[k] = sum_to(factors[k], node.inputs[k], node.kept);
        }
        return adjoints;
    }

    Outputs specialise(const Specialisation& node) const override {
        const Output& b = node.inputs[1];
        const Output& matrix = node.inputs[2];
        const Output& diagonal = node.inputs[3];
        // The rules above are cheaper than those of a product with the inverse or of an iteration.
        if (node.before_derivatives || node.varies[2] || !shared_->can_hold(matrix)) return {};
        if (!node.varies[3] && diagonal.axes().size() == rows().size()) {
            if (shared_->matrix != matrix || shared_->diagonal != diagonal)
                shared_->invert(matrix, diagonal, false);
            return {matvec(shared_->inverse, b, rows())};
        }
        if (!shared_->take_snapshot(matrix)) return {};
        return {conjugate_gradients(shared_->inverse, shared_->diagonal, diagonal, b, rows(),
                                    rough_ ? 0.2 : 0)};
    }

   private:
    static Outputs parts(const Outputs& inputs) { return {inputs[0], inputs[2], inputs[3]}; }

    SharedPtr shared_;
    bool rough_;
};

Output solve_with(const SharedPtr& shared, const Outputs& parts, const Output& b, bool rough) {
    return apply<Solve>({parts[0], b, parts[1], parts[2]}, shared, rough);
}

/// Inputs: an inverse, the diagonal at which it was taken, and the matrix.
class Preconditioner : public Transformation {
   public:
    explicit Preconditioner(SharedPtr shared)
        : Transformation("Preconditioner", {"inverse", "diagonal", "matrix"},
                         {"inverse", "diagonal"}),
          shared_(std::move(shared)) {}

    Signature infer(const std::vector<Type>& inputs, DType /*precision*/) const override {
        return {inputs, {inputs[0], inputs[1]}};
    }
    bool is_view() const override { return true; }
    bool passes(const std::string& axis) const override {
        return !contains(both_sides(shared_->rows), axis);
    }
    bool differentiable(int /*input*/) const override { return false; }

    Outputs specialise(const Specialisation& node) const override {
        const Output& matrix = node.inputs[2];
        if (node.before_derivatives || node.varies[2] || !shared_->can_hold(matrix) ||
            !shared_->take_snapshot(matrix))
            return {};
        return {shared_->inverse, shared_->diagonal};
    }

   private:
    SharedPtr shared_;
};

}  // namespace

SymmetricSystem::SymmetricSystem(const Output& matrix, const Output& diagonal, const Names& rows,
                                 const Output& typical, bool may_be_singular)
    : SymmetricSystem(
          std::make_shared<Shared>(Shared{rows, typical ? typical : diagonal, may_be_singular}),
          matrix, diagonal) {}

SymmetricSystem::SymmetricSystem(SharedPtr shared, const Output& matrix, const Output& diagonal)
    : parts_{shared->factorise(matrix, diagonal), matrix, diagonal}, shared_(std::move(shared)) {}

SymmetricSystem::Maker SymmetricSystem::maker() const {
    return [shared = shared_](const Output& matrix, const Output& diagonal) {
        return SymmetricSystem(shared, matrix, diagonal);
    };
}

Output SymmetricSystem::inverse() const {
    return inverse_by(parts_[1], shared_->rows, [&](const Output& unit) { return solve(unit); });
}

Outputs SymmetricSystem::preconditioner() const {
    const Output exact = inverse_by(parts_[1], shared_->rows, [&](const Output& unit) {
        return apply<CholeskySolve>({parts_[0], unit}, shared_->rows);
    });
    return apply_all(std::make_shared<Preconditioner>(shared_), {exact, parts_[2], parts_[1]});
}

Output SymmetricSystem::solve(const Output& b) const { return solve_with(shared_, parts_, b); }

std::function<Output(const Outputs&, const Output&)> SymmetricSystem::rough_solver() const {
    return [shared = shared_](const Outputs& parts, const Output& b) {
        return solve_with(shared, parts, b, true);
    };
}

// With u = V^-1 r, the differential is 2 u^T dr - u^T dV u.
Output SymmetricSystem::quadratic_form(const Output& r, const Output& u) const {
    const Names& rows = shared_->rows;

    const auto gradient = [rows](const Outputs& in, std::size_t input) -> Outputs {
        if (input == 2) return {2 * in[1]};
        return {-1 * in[1], input == 3 ? rename(in[1], rows, primed(rows)) : in[1]};
    };
    return apply<WithGradients>({contract({r, u}, rows), u, r, parts_[1], parts_[2]},
                                "QuadraticForm", Names{"value", "u", "r", "matrix", "diagonal"}, 1,
                                rows, gradient);
}

// The differential is tr(V^-1 dV).
Output SymmetricSystem::log_determinant() const {
    const Names& rows = shared_->rows;
    const Output pivots = diagonal(parts_[0], rows);
    const Output value = contract({map(
                                      "LogPivot", [](Expr x) { return 2 * log(x); }, pivots)},
                                  rows);
    const auto gradient = [shared = shared_](const Outputs& in, std::size_t input) -> Outputs {
        const Output inverse = inverse_by(in[2], shared->rows, [&](const Output& unit) {
            return solve_with(shared, {in[1], in[2], in[3]}, unit);
        });
        return {input == 2 ? inverse : diagonal(inverse, shared->rows)};
    };
    return apply<WithGradients>({value, parts_[0], parts_[1], parts_[2]}, "LogDeterminant",
                                Names{"value", "factor", "matrix", "diagonal"}, 1, rows, gradient);
}

}  // namespace gna

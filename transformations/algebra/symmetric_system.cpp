#include "transformations/algebra/symmetric_system.hpp"

#include <algorithm>

#include "core/compiler/rewrite.hpp"
#include "core/graph/source.hpp"
#include "core/shapes/contract.hpp"
#include "core/shapes/map.hpp"
#include "core/shapes/views.hpp"
#include "transformations/algebra/cholesky.hpp"
#include "transformations/algebra/conjugate_gradients.hpp"
#include "transformations/algebra/products.hpp"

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

}  // namespace

/// What all the solves with one system, and their copies, have in common.
struct SymmetricSystem::Shared {
    Names rows;
    Output typical;

    /// The latest inverse made for a plan, and what it is the inverse of.
    Output matrix = {};
    Output diagonal = {};
    Output inverse = {};
    bool is_snapshot = false;

    void invert(const Output& fixed_matrix, const Output& fixed_diagonal, bool snapshot) {
        const PlacementScope scope(Placement{current_placement().device, DType::float64});
        const Output factor =
            cholesky(fixed_matrix, fixed_diagonal, rows).named("inverse of " + fixed_matrix.name());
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
class Solve : public CholeskySolve, public Specialisable {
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

    Outputs specialise(const Outputs& inputs, const std::vector<bool>& varies) const override {
        const Output& b = inputs[1];
        const Output& matrix = inputs[2];
        const Output& diagonal = inputs[3];
        const bool plain = matrix.axes().size() == 2 * rows().size() && matrix.type().size() > 0;
        if (varies[2] || !plain || matrix.node().derived()) return {};
        if (!varies[3] && diagonal.axes().size() == rows().size()) {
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

/// Its first input, as a scalar function of the others whose gradients are known in closed form.
class WithGradients : public Transformation {
   public:
    /// The factors of the gradient with respect to one input; none for a helper such as the factor.
    using Gradient = std::function<Outputs(const Outputs& inputs, std::size_t input)>;

    WithGradients(std::string kind, Names inputs, std::size_t helpers, Names rows,
                  Gradient gradient)
        : Transformation(std::move(kind), std::move(inputs)),
          helpers_(helpers),
          rows_(std::move(rows)),
          gradient_(std::move(gradient)) {}

    Signature infer(const std::vector<Type>& inputs, DType /*precision*/) const override {
        return {inputs, {inputs[0]}};
    }
    bool is_view() const override { return true; }
    bool passes(const std::string& axis) const override {
        return !contains(rows_, axis) && !contains(primed(rows_), axis);
    }
    bool differentiable(int input) const override { return input > static_cast<int>(helpers_); }

    std::optional<Outputs> tangent(const Linearization& node) const override {
        Output total;
        for (std::size_t k = helpers_ + 1; k < node.inputs.size(); ++k) {
            if (!node.seeds[k]) continue;
            Outputs factors = gradient_(node.inputs, k);
            factors.push_back(node.seeds[k]);
            total =
                plus(total, contract(factors, names_of(without(node.inputs[k].axes(),
                                                               names_of(node.outputs[0].axes())))));
        }
        return Outputs{total};
    }

    std::optional<Outputs> adjoint(const Linearization& node) const override {
        Outputs adjoints(node.inputs.size());
        for (std::size_t k = helpers_ + 1; k < node.inputs.size(); ++k) {
            if (!node.wanted[k]) continue;
            Outputs factors = gradient_(node.inputs, k);
            factors.push_back(node.seeds[0]);
            adjoints[k] = sum_to(factors, node.inputs[k], node.kept);
        }
        return adjoints;
    }

   private:
    std::size_t helpers_;
    Names rows_;
    Gradient gradient_;
};

}  // namespace

SymmetricSystem::SymmetricSystem(const Output& matrix, const Output& diagonal, const Names& rows,
                                 const Output& typical)
    : parts_{cholesky(matrix, diagonal, rows), matrix, diagonal},
      shared_(std::make_shared<Shared>(Shared{rows, typical ? typical : diagonal})) {}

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

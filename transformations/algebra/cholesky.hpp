#pragma once

#include "core/graph/transformation.hpp"

namespace gna {

/// The number of rows of a matrix whose rows run over these axes.
Index order_of(const Type& type, const Names& rows);

/// The columns and then the rows: the order in memory of a column-major matrix.
Names both_sides(const Names& rows);

/// The lower triangle of L, with L L^T = matrix + diag(diagonal). Derivatives do not pass through
/// it.
Output cholesky(const Output& matrix, const Output& diagonal, const Names& rows);

/// Right-hand sides laid out system by system, each a column: the axes of `systems` outermost in
/// their order, and `rows` innermost.
Type as_columns(const Type& b, const Names& systems, const Names& rows);

/// (L L^T)^-1 b. Any inputs after the factor and b are for the derivative rules of a subclass.
class CholeskySolve : public Transformation {
   public:
    explicit CholeskySolve(Names rows, Names inputs = {"factor", "b"})
        : Transformation("Solve", std::move(inputs)), rows_(std::move(rows)) {}

    const Names& rows() const { return rows_; }

    Signature infer(const std::vector<Type>& inputs, DType precision) const override;
    std::unique_ptr<Call> prepare(const Signature& signature,
                                  const Function& function) const override;
    std::optional<DType> precision() const override { return DType::float64; }
    bool passes(const std::string& axis) const override {
        return !contains(rows_, axis) && !contains(primed(rows_), axis);
    }
    bool differentiable(int input) const override { return input > 0; }
    double flops(const Signature& signature) const override;

   private:
    Names rows_;
};

}  // namespace gna

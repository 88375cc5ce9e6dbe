#pragma once

#include "core/shapes/arrays/map.hpp"

/// Sparse linear operations. Weighted sums of a few entries, such as an interpolation, are a gather
/// and a contraction. An index holds whole numbers, and one out of range selects nothing.
namespace gna {

/// What gathering, scattering and searching share: values, and a second input that says where.
class Lookup : public Transformation {
   public:
    /// The axis whose entries are looked up.
    const std::string& indexed() const { return indexed_; }

    bool passes(const std::string& axis) const override { return axis != indexed_; }
    bool differentiable(int input) const override { return input == 0; }

   protected:
    Lookup(std::string kind, Names inputs, std::string indexed)
        : Transformation(std::move(kind), std::move(inputs)), indexed_(std::move(indexed)) {}

    Signature infer_lookup(const std::vector<Type>& inputs, DType precision) const;
    std::unique_ptr<Call> prepare_lookup(Op op, const Signature& signature, Device device) const;

   private:
    std::string indexed_;
};

/// x[index] along one axis, whose place the axes of the index take.
class Gather : public Lookup {
   public:
    explicit Gather(std::string over) : Lookup("Gather", {"x", "index"}, std::move(over)) {}

    Signature infer(const std::vector<Type>& inputs, DType precision) const override {
        return infer_lookup(inputs, precision);
    }
    std::unique_ptr<Call> prepare(const Signature& signature,
                                  const Function& function) const override {
        return prepare_lookup(Op::gather, signature, function.device);
    }
    ComplexRule complex_rule() const override { return ComplexRule::linear_in_first(); }
    Outputs specialise(const Specialisation& node) const override;
    std::optional<Outputs> tangent(const Linearization& node) const override;
    std::optional<Outputs> adjoint(const Linearization& node) const override;
};

/// A gather that plans leave as it is, so that nothing is worked out for the whole of a large
/// table.
class Pick : public Lookup {
   public:
    explicit Pick(std::string over) : Lookup("Pick", {"x", "index"}, std::move(over)) {}

    Signature infer(const std::vector<Type>& inputs, DType precision) const override {
        return infer_lookup(inputs, precision);
    }
    std::unique_ptr<Call> prepare(const Signature& signature,
                                  const Function& function) const override {
        return prepare_lookup(Op::gather, signature, function.device);
    }
    bool differentiable(int /*input*/) const override { return false; }
};

/// For each x, the k with knots[k] <= x < knots[k + 1], held to the first and last segment.
class Search : public Lookup {
   public:
    explicit Search(std::string over) : Lookup("Search", {"knots", "x"}, std::move(over)) {}

    Signature infer(const std::vector<Type>& inputs, DType precision) const override;
    std::unique_ptr<Call> prepare(const Signature& signature,
                                  const Function& function) const override {
        return prepare_lookup(Op::search, signature, function.device);
    }
    bool differentiable(int /*input*/) const override { return false; }
};

/// The transpose of a gather: x, summed over some axes into the entries of a new one.
class Scatter : public Lookup {
   public:
    Scatter(Names over, Axis to)
        : Lookup("Scatter", {"x", "index"}, to.name), over_(std::move(over)), to_(std::move(to)) {}

    const Names& over() const { return over_; }

    Signature infer(const std::vector<Type>& inputs, DType precision) const override;
    std::unique_ptr<Call> prepare(const Signature& signature,
                                  const Function& function) const override;
    bool passes(const std::string& axis) const override {
        return axis != to_.name && !contains(over_, axis);
    }
    double flops(const Signature& signature) const override;
    ComplexRule complex_rule() const override { return ComplexRule::linear_in_first(); }
    Outputs specialise(const Specialisation& node) const override;
    std::optional<Outputs> tangent(const Linearization& node) const override;
    std::optional<Outputs> adjoint(const Linearization& node) const override;

   private:
    Names over_;
    Axis to_;
};

/// The unit matrix. Plans work it out of products instead of storing it.
class Identity : public Map {
   public:
    Identity()
        : Map("Identity", {"rows", "columns"}, {"result"},
              [](const Exprs& x) { return Exprs{equal(x[0], x[1])}; }) {}
    bool passes(const std::string& /*axis*/) const override { return false; }
};

Output gather(const Output& x, const std::string& over, const Output& index);

/// 1 where each of `axes` is at the same entry as the axis with the corresponding one of `names`.
Output identity(const Axes& axes, const Names& names);

}  // namespace gna

#pragma once

#include "core/graph/transformation.hpp"

namespace gna {

/// The same memory under other axes.
class Rename : public Transformation {
   public:
    struct Change {
        std::string from;

        /// With a size of -1 only the name changes; otherwise the labels and edges do too.
        Axis to;
    };

    /// `order` lists the new names that come first.
    explicit Rename(std::vector<Change> changes, Names order = {}, std::string kind = "Rename")
        : Transformation(std::move(kind), {"x"}),
          changes_(std::move(changes)),
          order_(std::move(order)) {}

    const std::vector<Change>& changes() const { return changes_; }
    bool orders(const std::string& name) const { return contains(order_, name); }
    const std::string& new_name(const std::string& name) const;

    Signature infer(const std::vector<Type>& inputs, DType precision) const override;
    ComplexRule complex_rule() const override { return ComplexRule::linear(); }
    bool is_view() const override { return true; }
    bool takes_columns() const override { return true; }
    bool passes(const std::string& axis) const override;
    std::optional<Outputs> tangent(const Linearization& node) const override;
    std::optional<Outputs> adjoint(const Linearization& node) const override;

   private:
    std::vector<Change> changes_;
    Names order_;
};

Output rename(const Output& x, const Names& from, const Names& to);

/// With these axes first.
Output transpose(const Output& x, const Names& order);

/// `x` with the axes of `type` in their order and with their labels, under the same names.
Output relabel(const Output& x, const Axes& axes);

/// A copy in the precision and layout of `type`, or `x` itself if it has them.
Output arrange(const Output& x, const Type& type);

/// The same values, which derivatives treat as constant.
Output stop_derivatives(const Output& x);

}  // namespace gna

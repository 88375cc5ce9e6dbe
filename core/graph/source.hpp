#pragma once

#include <limits>

#include "core/graph/node.hpp"

namespace gna {

/// A node without inputs. Values go in with the last axis running fastest.
class Source : public Node {
   public:
    enum class Role : std::uint8_t { Number, Constant, Variable, Parameter, Column };

    Source(Role role, Type type, std::span<const double> values, std::string name);

    /// On memory that belongs to someone else, laid out as `type` says.
    Source(Role role, Type type, Device side, const std::shared_ptr<const void>& memory,
           std::string name);

    Role role() const { return role_; }
    bool settable() const { return role_ == Role::Variable || role_ == Role::Parameter; }

    /// Taints what is downstream, unless the values are those it has already.
    virtual void set(std::span<const double> values);

    /// The same from host memory of any layout and precision. Not for parameters.
    void set(const void* values, const Type& layout);

    /// Take other memory of its own layout, without a copy. Not for parameters.
    void borrow(Device side, const std::shared_ptr<const void>& memory);

    /// For a column: copy so many rows of its own type. Taints like `set`.
    void set_rows(const void* values, Index rows);

    bool adopts_precision() const override {
        return role_ == Role::Number || role_ == Role::Parameter;
    }

   private:
    void require_variable() const;
    void store(std::span<const double> values, bool compare);
    void store(const void* values, const Type& layout, bool compare);

    Role role_;
};

/// A plain number, which formulas absorb.
Output number(double value);
std::optional<double> as_number(const Output& output);

Output constant(std::span<const double> values, Axes axes, std::string name = "",
                DType dtype = DType::float64);
Output variable(std::span<const double> values, Axes axes, std::string name = "",
                DType dtype = DType::float64);

/// A source on an open axis, which comes first. It starts without rows.
std::shared_ptr<Source> column(DType dtype, Axes axes, std::string name = "");

/// A constant of any dtype, from elements of that type with the last axis running fastest.
Output constant_of(const void* elements, DType dtype, Axes axes, std::string name = "");

/// 0, 1, 2, ... along `axis`.
Output positions(const Axis& axis);

/// Stands for an array that only a plan will be given. It has no values.
Output placeholder(Type type, std::string name);

/// A source that a fit may vary, with what is known about it beforehand.
class Parameter : public Source {
   public:
    /// Each vector is empty or has an entry for each element.
    struct Prior {
        std::vector<double> sigma = {};        ///< empty: free
        std::vector<double> correlation = {};  ///< a matrix along the last axis; empty: none
        std::vector<double> lower = {};
        std::vector<double> upper = {};
        bool fixed = false;
        Output central = {};    ///< a variable with its axes; null: a new one, at the first value
        bool periodic = false;  ///< the bounds span one period
        std::vector<double> choices = {};  ///< the only values that a single number can have
    };

    Parameter(std::string name, std::span<const double> values, Axes axes, Prior prior);

    void set(std::span<const double> values) override;

    /// Throws unless the values are finite, within the bounds and among the choices.
    void check(std::span<const double> values);

    /// Moves periodic values by whole periods, until they are within the bounds.
    void wrap(std::span<double> values) const;

    /// "power[R1]" for each element.
    Names element_names();

    const Prior& prior() const { return prior_; }
    bool constrained() const { return prior_.sigma.size() == prior_.lower.size(); }
    void set_fixed(bool fixed) { prior_.fixed = fixed; }

    /// The centre of the constraint.
    const Output& central() const { return prior_.central; }

    /// L with L L^T the correlation matrix, row by row; empty without one.
    const std::vector<double>& correlation_factor() const { return factor_; }

   private:
    void factorise_correlation();
    void check_kind();

    Prior prior_;

    std::vector<double> factor_;
};

using ParameterPtr = std::shared_ptr<Parameter>;

/// A parameter that is a single number.
ParameterPtr parameter(std::string name, double value, Parameter::Prior prior = {});

}  // namespace gna

#pragma once

#include <array>
#include <bit>
#include <deque>
#include <map>

#include "core/graph/traversal.hpp"
#include "core/shapes/formula/operations.hpp"

namespace gna {
class RangeGuard;
}

/// A graph as sums of products, the form in which folding reorders it.
namespace gna::algebra {

/// An axis, known by name and size alone: an entry of `Expressions::axis`.
using Dim = int;

/// A set of a term's indices.
using Mask = std::uint64_t;
inline constexpr std::size_t max_indices = 64;
inline constexpr std::size_t max_factors = 40;

struct Value;

struct Factor {
    const Value* value;
    std::array<std::uint8_t, max_axes> indices;  ///< the term's index for each dim of the value

    /// Cleared once a difference has been multiplied out beside it. To multiply out a second one
    /// would square the cancellation.
    bool may_cancel = true;

    Mask mask() const;
};

/// scale * (the product of the factors, summed over `summed`). The first indices are the dims of
/// the value that the term belongs to.
struct Term {
    double scale = 1;
    std::vector<Factor> factors = {};
    std::vector<Dim> indices;
    Mask summed = 0;
    DType dtype = DType::float64;
};

struct Value {
    enum class Kind : std::uint8_t {
        leaf,       ///< `output`, taken as it is
        number,     ///< `number`
        operation,  ///< `op` on `operands`; Op::input casts to float32
        product,    ///< `terms[0]`
        sum,        ///< of `terms`
        indicator,  ///< 1 where `operands[0]` equals the position along `target`
        identity,   ///< 1 where its two dims agree
        opaque,     ///< `origin`'s output `port`, for the inputs `operands`
    };

    Kind kind = Kind::leaf;
    int id = 0;
    std::vector<Dim> dims = {};  ///< ascending: those that it really depends on
    DType dtype = DType::float64;
    std::vector<const Value*> operands = {};
    std::vector<Term> terms = {};
    Output output = {};
    double number = 0;
    Op op = Op::number;
    Dim target = -1;
    int port = 0;
    Node* origin = nullptr;

    double size = 1;
    bool varies = false;
    bool seeded = false;  ///< linear in an identity, as a tangent is

    /// For a product or a sum: whether part of it is fixed, and its extent once written out.
    bool has_fixed_part = false;
    int depth = 0;
    int width = 1;
    double bulk = 0;  ///< the size of the largest varying array in it that cannot be multiplied out

    mutable int uses = 0;
    mutable bool required = false;  ///< something needs it as an array
    mutable bool closed = false;    ///< never written out within another

    bool composite() const { return kind == Kind::product || kind == Kind::sum; }
};

/// The values behind some outputs, each after those it is made of and none twice.
class Expressions {
   public:
    /// A `careful` reading keeps every operation as it was written.
    Expressions(const Outputs& outputs, const Outputs& vary, bool careful,
                RangeGuard* guard = nullptr);

    const std::deque<Value>& values() const { return values_; }
    const std::vector<const Value*>& results() const { return results_; }

    /// Without labels, and with a name that no other dim has.
    const Axis& axis(Dim dim) const { return axes_[dim]; }
    Dim dim(const Axis& axis);

    /// Another dim of the same size; the same one for the same arguments.
    Dim twin(Dim dim, int count);

   private:
    friend class Lowering;

    std::deque<Value> values_;
    std::vector<const Value*> results_;
    Axes axes_;
    std::map<std::pair<std::string, Index>, Dim> dims_;
};

template <class Action>
void for_each_index(Mask mask, Action action) {
    for (; mask; mask &= mask - 1) action(std::countr_zero(mask));
}

}  // namespace gna::algebra

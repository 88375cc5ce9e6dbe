#pragma once

#include "core/compiler/passes/algebra.hpp"
#include "core/compiler/passes/range_guard.hpp"

namespace gna::algebra {

/// A multiple of a value, or without one a plain number.
struct Scaled {
    double scale = 1;
    const Value* value = nullptr;

    bool varies() const { return value && value->varies; }
    bool seeded() const { return value && value->seeded; }
};

/// Says which sums and products give the same result to rounding, however they are grouped.
class Regrouping {
   public:
    /// `guard`, if given, is told what the answers assume of the inputs' magnitudes.
    explicit Regrouping(RangeGuard* guard) : guard_(guard ? *guard : unread_) {}

    /// Each value must be shown once, after its parts.
    void note(const Value& value);

    /// Whether a + b may be multiplied out. That adds an error of the size of the operands'
    /// rounding. It is harmless where one of them is rounded anyway, but t - t0 is exact.
    bool allows_sum(Scaled a, Scaled b);

    /// Whether no partial product of these can leave the range of numbers. Under a sum the largest
    /// elements count. Elsewhere each does, and nothing is known of those that vary.
    bool allows_product(const std::vector<Scaled>& factors, DType dtype, bool summed);

   private:
    /// Magnitudes are in powers of ten, and as they were when the plan was made.
    struct Traits {
        bool exact = false;        ///< an input, or made of inputs without rounding
        bool given = false;        ///< the values of a source
        bool exponential = false;  ///< it varies, and may have any magnitude
        bool spread = false;       ///< a long fixed array that no offset cancels as a whole
        int factors = 1;           ///< of its longest product
        double magnitude = 0;      ///< of its largest element

        // How far from 1 a product of some of its factors can be:
        double span = 0;          ///< by their largest elements
        double varying_span = 0;  ///< the same, of those that vary
        double fixed_span = 0;    ///< by any element of those that are fixed

        /// By how many the guard lets it move, for each one by which the inputs do.
        double sensitivity = 0;

        void multiply(const Traits& other);
        void add(const Traits& other);
    };

    static Traits of_number(double number);
    Traits of_leaf(const Value& value) const;
    Traits of_operation(const Value& value);
    Traits of_terms(const Value& value);
    Traits of(Scaled x);
    void tell_guard(const Value& value);

    RangeGuard unread_;
    RangeGuard& guard_;

    /// By value. A leaf is looked at only once something is computed from it.
    std::vector<std::optional<Traits>> traits_;
};

}  // namespace gna::algebra

#pragma once

#include <functional>
#include <limits>

#include "core/graph/output.hpp"

/// A complex array is a real one with the axis `complex_axis`, of its two parts. A transformation
/// that passed that axis through would treat each part by itself, which is right only if it is
/// linear. So each says what it does with complex inputs, and all wiring goes by that.
namespace gna {

class Attributes;
class Transformation;

inline const std::string complex_axis = "#complex";

inline bool is_complex(const Type& type) { return type.has(complex_axis); }

/// Wires a registered transformation, as `wire` does. A host program may also note the call.
using Wiring = std::function<Outputs(const std::string& kind, const Outputs&, const Attributes&)>;

/// By default it refuses complex inputs.
struct ComplexRule {
    enum class Kind : std::uint8_t { refuses, linear, multilinear, own };

    /// The outputs for complex inputs, from other transformations; empty to refuse these.
    using Form = std::function<Outputs(const Outputs& inputs, const Wiring& wire)>;

    /// Linear in the inputs from `first` to `last` together, as a sum is. The real ones among
    /// those get an imaginary part, and all others must be real.
    static ComplexRule linear(std::size_t first = 0,
                              std::size_t last = std::numeric_limits<std::size_t>::max()) {
        return {Kind::linear, first, last};
    }
    static ComplexRule linear_in_first() { return linear(0, 0); }

    /// Linear in each input while the others are real, as a product is.
    static ComplexRule multilinear() { return {Kind::multilinear}; }

    /// It knows complex arrays itself.
    static ComplexRule own() { return {Kind::own}; }

    /// The same rule, with a form for the inputs that it would refuse: any, or a registered
    /// transformation of the same inputs.
    ComplexRule or_else(Form other) const { return {kind, first, last, std::move(other)}; }
    ComplexRule or_else(const char* other_kind) const;

    Kind kind = Kind::refuses;
    std::size_t first = 0;
    std::size_t last = 0;
    Form form = {};
};

/// Within it, `complex_axis` is an axis like any other and no rule applies. That is how the engine
/// works on what has passed the rules: in derived nodes, in plans and within a linear node.
class PartsScope {
   public:
    explicit PartsScope(bool on_parts = true);
    ~PartsScope();
    PartsScope(const PartsScope&) = delete;
    PartsScope& operator=(const PartsScope&) = delete;

   private:
    bool outer_;
};

/// Whether any of these is complex, outside derived nodes and any `PartsScope`.
bool needs_complex_rule(const Outputs& inputs);

/// The outputs of the transformation's complex form. Or none if it takes the inputs itself, once
/// this has given them the imaginary parts that they need. Throws if it refuses them.
Outputs follow_complex_rule(const Transformation& transformation, Outputs& inputs,
                            const Wiring& wiring = {});

/// Throws unless the transformation takes these inputs as they are.
void require_complex_rule(const Transformation& transformation, const Outputs& inputs);

/// With an imaginary part of 0, unless it has one.
Output as_complex(const Output& x, const Wiring& wiring = {});

/// The replacement, complex if `old` is. A complex one for a real array is an error.
Output alike_in_parts(const Output& replacement, const Output& old, const Wiring& wiring = {});

/// Throws if it is complex. `what` starts the message.
void require_real(const Output& x, const std::string& what);

}  // namespace gna

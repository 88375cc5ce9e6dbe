#pragma once

#include <functional>
#include <map>
#include <variant>

#include "core/graph/transformation.hpp"

namespace gna {

/// The settings of a transformation, by name.
class Attributes {
   public:
    using Value = std::variant<bool, double, std::string, Names, std::vector<double>, Axis>;

    Attributes() = default;
    Attributes(std::initializer_list<std::pair<const std::string, Value>> values)
        : values_(values) {}

    void set(const std::string& name, Value value) { values_[name] = std::move(value); }
    const std::map<std::string, Value>& all() const { return values_; }
    bool has(const std::string& name) const { return values_.contains(name); }

    template <class T>
    const T& get(const std::string& name) const {
        const auto found = values_.find(name);
        if (found == values_.end())
            throw WiringError(text("it needs the attribute ", quote(name), "."));
        if (const T* value = std::get_if<T>(&found->second)) return *value;
        constexpr const char* kinds[] = {"true or false",   "a number",          "a name",
                                         "a list of names", "a list of numbers", "an axis"};
        throw WiringError(text("its attribute ", quote(name), " must be ",
                               kinds[Value(T{}).index()], ", but is ", kinds[found->second.index()],
                               "."));
    }

    bool flag(const std::string& name) const { return has(name) && get<bool>(name); }

    /// One name or several.
    Names names(const std::string& name) const;

    /// One of `options`; the first if the attribute is absent.
    std::string choice(const std::string& name, const Names& options) const;

   private:
    std::map<std::string, Value> values_;
};

/// A call on which the shared tests check a transformation.
struct Example {
    struct Input {
        Axes axes;
        double low = 0.5;  ///< values are drawn between `low` and `high`...
        double high = 2;
        std::vector<double> values = {};  ///< ...unless they are given
        bool differentiable = true;
    };
    std::vector<Input> inputs;
    Attributes attributes = {};
    bool fits_float32 = true;
};

/// Makes a transformation known by name: to `Node("Kind")` in Python, and to the shared tests.
struct Registration {
    using Factory = std::function<TransformationPtr(const Attributes&)>;

    Registration(std::string kind, std::string summary, Names attributes, Factory make,
                 std::vector<Example> examples);

    std::string kind;
    std::string summary;
    Names attributes;
    Factory make;
    std::vector<Example> examples;
};

const std::map<std::string, Registration>& registry();

/// The kinds that were registered a second time since the last call. The first one stands.
Names take_refused_kinds();

/// Wire a registered transformation: `wire("Sum", {x}, {{"over", "energy"}})`.
Outputs wire(const std::string& kind, const Outputs& inputs, const Attributes& attributes = {});

TransformationPtr make_transformation(const std::string& kind, const Attributes& attributes = {});

/// A transformation that is wired from others.
TransformationPtr composite(std::string kind, Names inputs, Names outputs,
                            std::function<Outputs(const Outputs&)> expand,
                            std::optional<DType> precision = {});

/// The same for one that takes complex arrays. If it is linear, `expand` gets them as real arrays
/// with one more axis.
TransformationPtr composite(std::string kind, Names inputs, Names outputs, ComplexRule rule,
                            std::function<Outputs(const Outputs&)> expand);

/// The same for one whose inputs may be integers or have an open axis.
TransformationPtr composite_on_columns(std::string kind, Names inputs, Names outputs,
                                       std::function<Outputs(const Outputs&)> expand);

}  // namespace gna

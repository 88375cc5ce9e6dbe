#include "core/graph/registry.hpp"

#include <utility>

#include "core/graph/node.hpp"

namespace gna {
namespace {

std::map<std::string, Registration>& entries() {
    static std::map<std::string, Registration> known;
    return known;
}

Names& refused_kinds() {
    static Names kinds;
    return kinds;
}

std::string listing(const Names& names) {
    std::string result;
    for (const auto& name : names) result += (result.empty() ? "" : ", ") + name;
    return result.empty() ? "none" : result;
}

class Composite : public Transformation {
   public:
    Composite(Transformation ports, std::function<Outputs(const Outputs&)> wire,
              std::optional<DType> precision, ComplexRule rule = {})
        : Transformation(ports),
          wire_(std::move(wire)),
          precision_(precision),
          rule_(std::move(rule)) {}

    Outputs expand(const Outputs& inputs) const override { return wire_(inputs); }
    std::optional<DType> precision() const override { return precision_; }
    ComplexRule complex_rule() const override { return rule_; }

   private:
    std::function<Outputs(const Outputs&)> wire_;
    std::optional<DType> precision_;
    ComplexRule rule_;
};

class ColumnComposite : public Composite {
   public:
    using Composite::Composite;
    bool takes_columns() const override { return true; }
};

}  // namespace

Names Attributes::names(const std::string& name) const {
    if (has(name) && std::holds_alternative<std::string>(values_.at(name))) {
        return {get<std::string>(name)};
    }
    return get<Names>(name);
}

std::string Attributes::choice(const std::string& name, const Names& options) const {
    if (!has(name)) return options[0];
    const auto& value = get<std::string>(name);
    if (!contains(options, value)) {
        throw WiringError(
            text(name, " is ", quote(value), ", but must be one of: ", listing(options), "."));
    }
    return value;
}

Registration::Registration(std::string name, std::string description, Names settings,
                           Factory factory, std::vector<Example> calls)
    : kind(std::move(name)),
      summary(std::move(description)),
      attributes(std::move(settings)),
      make(std::move(factory)),
      examples(std::move(calls)) {
    if (!entries().emplace(kind, *this).second) refused_kinds().push_back(kind);
}

const std::map<std::string, Registration>& registry() { return entries(); }

TransformationPtr make_transformation(const std::string& kind, const Attributes& attributes) {
    const auto found = entries().find(kind);
    if (found == entries().end()) {
        Names kinds;
        for (const auto& entry : entries()) kinds.push_back(entry.first);
        throw WiringError(
            text("There is no transformation ", quote(kind), ". There are: ", listing(kinds), "."));
    }
    const Registration& registration = found->second;
    try {
        for (const auto& [name, value] : attributes.all()) {
            if (contains(registration.attributes, name)) continue;
            throw WiringError(text("it has no attribute ", quote(name),
                                   ". It has: ", listing(registration.attributes), "."));
        }
        return registration.make(attributes);
    } catch (const WiringError& error) {
        throw WiringError(text(kind, ": ", error.what()));
    }
}

Names take_refused_kinds() { return std::exchange(refused_kinds(), {}); }

Outputs wire(const std::string& kind, const Outputs& inputs, const Attributes& attributes) {
    return apply_all(make_transformation(kind, attributes), inputs);
}

TransformationPtr composite(std::string kind, Names inputs, Names outputs,
                            std::function<Outputs(const Outputs&)> expand,
                            std::optional<DType> precision) {
    return std::make_shared<Composite>(
        Transformation(std::move(kind), std::move(inputs), std::move(outputs)), std::move(expand),
        precision);
}

TransformationPtr composite(std::string kind, Names inputs, Names outputs, ComplexRule rule,
                            std::function<Outputs(const Outputs&)> expand) {
    return std::make_shared<Composite>(
        Transformation(std::move(kind), std::move(inputs), std::move(outputs)), std::move(expand),
        std::nullopt, std::move(rule));
}

TransformationPtr composite_on_columns(std::string kind, Names inputs, Names outputs,
                                       std::function<Outputs(const Outputs&)> expand) {
    return std::make_shared<ColumnComposite>(
        Transformation(std::move(kind), std::move(inputs), std::move(outputs)), std::move(expand),
        std::nullopt);
}

}  // namespace gna

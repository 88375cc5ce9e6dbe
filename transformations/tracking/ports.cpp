#include "transformations/tracking/ports.hpp"

#include <sstream>

namespace gna::tracking {

Ports::Ports(std::initializer_list<Ports> parts) {
    for (const Ports& part : parts) list.insert(list.end(), part.list.begin(), part.list.end());
}

Ports::Ports(const char* name, DType dtype, const char* axis, std::string_view fields)
    : list{{name, dtype, axis}} {
    std::istringstream names{std::string(fields)};
    for (std::string field; names >> field;) list[0].fields.push_back(field);
}

int whole_number(const Attributes& attributes, const std::string& name, int fallback, int low,
                 int high) {
    const double value = attributes.has(name) ? attributes.get<double>(name) : fallback;
    if (value >= low && value <= high && value == floor(value)) return static_cast<int>(value);
    throw WiringError(
        text(name, " must be a whole number from ", low, " to ", high, ", not ", value, "."));
}

float real_number(const Attributes& attributes, const std::string& name, double fallback,
                  double low, double high) {
    const double value = attributes.has(name) ? attributes.get<double>(name) : fallback;
    if (value >= low && value <= high) return static_cast<float>(value);
    throw WiringError(text(name, " must be from ", low, " to ", high, ", not ", value, "."));
}

TransformationPtr stage(std::string kind, const Ports& inputs, const Ports& outputs,
                        DeviceCode code, std::function<void(Work&)> run) {
    return step({std::move(kind), inputs.list, outputs.list, std::move(code), std::move(run)});
}

}  // namespace gna::tracking

#include "core/graph/transformation.hpp"

namespace gna {

void ColumnCall::run(const void* const* /*inputs*/, void* const* /*outputs*/) {
    throw EvaluationError("it is a step on tables, which a plan cannot run.");
}

Signature Transformation::infer(const std::vector<Type>& /*inputs*/, DType /*precision*/) const {
    throw WiringError("its transformation defines neither infer nor expand.");
}

std::vector<Function> Transformation::functions() const {
    return {{"main", Device::cpu}, {"gpu", Device::cuda}};
}

std::unique_ptr<Call> Transformation::prepare(const Signature& /*signature*/,
                                              const Function& function) const {
    throw EvaluationError(
        text("its transformation does not implement ", quote(function.name), "."));
}

double Transformation::flops(const Signature& signature) const {
    double count = 0;
    for (const Type& type : signature.outputs) count += static_cast<double>(type.size());
    return count;
}

Names numbered(const std::string& stem, std::size_t count) {
    Names names;
    for (std::size_t i = 0; i < count; ++i) names.push_back(stem + std::to_string(i));
    return names;
}

Signature Alias::infer(const std::vector<Type>& inputs, DType /*precision*/) const {
    std::vector<Type> types = inputs;
    for (Type& type : types) type.dtype = precision_.value_or(type.dtype);
    return {types, types};
}

}  // namespace gna

#include "core/compiler/recurrences/recurrence.hpp"

#include <algorithm>

#include "core/shapes/arrays/map.hpp"
#include "core/shapes/machine.hpp"

namespace gna {

Recurrence::Recurrence(BodyPtr body, Steps steps, std::vector<History> histories)
    : Transformation("Recurrence", numbered("x", body->arguments().size()),
                     numbered("result", body->states() + histories.size())),
      body_(std::move(body)),
      steps_(std::move(steps)),
      histories_(std::move(histories)) {}

std::vector<Type> Recurrence::argument_types(const std::vector<Type>& inputs,
                                             DType precision) const {
    const bool needs_float64 = std::ranges::any_of(body_->nodes(), &Node::precision_is_pinned);
    std::vector<Type> types = needs_float64 ? inputs : readable(inputs, precision);
    for (std::size_t k = 0; k < types.size(); ++k) {
        types[k] = entry_type(types[k], steps_.axis.name);
        if (k < body_->states()) types[k].dtype = precision;
    }
    return types;
}

BodyPtr Recurrence::body_for(const std::vector<Type>& inputs, DType precision) const {
    const GraphLock lock;
    return body_->for_types(argument_types(inputs, precision), precision);
}

TransformationPtr Recurrence::adapted(Body::Adaptation rule) const {
    return std::make_shared<Recurrence>(body_->adapted(rule), steps_, histories_);
}

double Recurrence::stored_elements(const Outputs& outputs) const {
    double elements = 0;
    for (std::size_t k = 0; k < body_->states(); ++k)
        elements += static_cast<double>(outputs[k].type().size());
    return elements * static_cast<double>(steps_.axis.size);
}

Signature Recurrence::infer(const std::vector<Type>& inputs, DType precision) const {
    const std::vector<Type> entries = argument_types(inputs, precision);
    Signature signature;
    for (std::size_t k = 0; k < inputs.size(); ++k) {
        // A step can read its entry in any layout, but would waste most of each cache line if the
        // steps lay innermost.
        const Type given = inputs[k].as(entries[k].dtype);
        const bool serves = given.has(steps_.axis.name) && (given.stride(steps_.axis.name) > 1 ||
                                                            given.size() < machine::large_array);
        signature.inputs.push_back(serves ? given : given.with_inner(entries[k].memory_order()));
    }
    const BodyPtr body = body_->for_types(entries, precision);
    for (std::size_t k = 0; k < body->states(); ++k)
        signature.outputs.push_back(body->arguments()[k].type());
    for (const History& history : histories_) {
        const Type& state = body->arguments()[history.state].type();
        Axes axes = state.axes;
        axes.insert(axes.begin(), steps_.axis);
        signature.outputs.push_back(Type(precision, axes).with_inner(state.memory_order()));
    }
    return signature;
}

std::vector<Function> Recurrence::functions() const {
    const auto has_gpu_function = [](const Node* node) {
        return std::ranges::count(node->transformation()->functions(), Device::cuda,
                                  &Function::device) > 0;
    };
    if (std::ranges::all_of(body_->nodes(), has_gpu_function)) return Transformation::functions();
    return {{"main", Device::cpu}};
}

bool Recurrence::needs_calling_thread() const {
    return std::ranges::any_of(body_->nodes(), [](const Node* node) {
        return node->transformation()->needs_calling_thread();
    });
}

bool Recurrence::passes(const std::string& axis) const {
    return axis != steps_.axis.name && body_->passes(axis);
}

double Recurrence::flops(const Signature& signature) const {
    const BodyPtr body = body_for(signature);
    double each = 0;
    for (Node* node : body->nodes()) {
        if (!node->transformation()->is_view())
            each += node->transformation()->flops(node->signature());
    }
    return each * static_cast<double>(steps_.axis.size);
}

Outputs wire_recurrence(const OpenStep& step, const Outputs& initial, const Steps& steps,
                        const std::vector<History>& histories) {
    const auto [body, others] = close_step(step, steps.axis);
    Outputs inputs = initial;
    inputs.insert(inputs.end(), others.begin(), others.end());
    return apply_all(std::make_shared<Recurrence>(body, steps, histories), inputs);
}

}  // namespace gna

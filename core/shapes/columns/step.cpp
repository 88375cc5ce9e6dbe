// How a step is typed and run.

#include <algorithm>

#include "core/shapes/columns/step_call.hpp"
#include "cugna/gpu_array.hpp"

namespace gna {
namespace {

Names port_names(const std::vector<Port>& ports) {
    Names names;
    for (const Port& port : ports) names.push_back(port.name);
    return names;
}

Axes row_axes(const Port& port) {
    return port.fields.empty() ? port.row : Axes{Axis::labelled("field", port.fields)};
}

Type type_at(const Port& port, const std::string& axis) {
    Axes axes = row_axes(port);
    if (!port.axis.empty()) axes.insert(axes.begin(), Axis::opened(axis));
    return Type(port.dtype, axes).row_major();
}

/// The core converts a fixed array of floats, in precision and layout, and no other.
Type type_for(const Port& port, const Type& given) {
    const auto refuse = [&](const std::string& advice) {
        return WiringError(text("input ", quote(port.name), " must be ", to_string(port.dtype), " ",
                                to_string(type_at(port, port.axis).axes), ".", advice));
    };
    if (given.dtype != port.dtype && (given.is_column() || is_integer(port.dtype)))
        throw refuse(" Cast it with astype.");
    const Axes row = row_axes(port);
    const std::size_t leading = port.axis.empty() ? 0 : 1;
    if (given.axes.size() != leading + row.size() || (!leading && given.is_open()))
        throw refuse("");
    for (std::size_t k = 0; k < row.size(); ++k) {
        const Axis& axis = given.axes[leading + k];
        if (axis.size != row[k].size) throw refuse("");
        if (!axis.labels || !row[k].labels || *axis.labels == *row[k].labels) continue;
        std::string listed;
        for (const auto& label : *row[k].labels) listed += (listed.empty() ? "" : ", ") + label;
        throw refuse(" Its fields are " + listed + ", in that order.");
    }
    return given.row_major().as(port.dtype);
}

class Step : public Transformation {
   public:
    explicit Step(std::shared_ptr<const StepDefinition> definition)
        : Transformation(definition->kind, port_names(definition->inputs),
                         port_names(definition->outputs)),
          step_(std::move(definition)) {}

    const StepDefinition& step() const { return *step_; }
    bool takes_columns() const override { return true; }
    std::optional<DType> precision() const override { return DType::float64; }

    Signature infer(const std::vector<Type>& inputs, DType /*precision*/) const override {
        Signature signature;
        for (std::size_t k = 0; k < inputs.size(); ++k)
            signature.inputs.push_back(type_for(step_->inputs[k], inputs[k]));
        for (const Port& port : step_->outputs) {
            const auto same = std::ranges::find(step_->inputs, port.axis, &Port::axis);
            const bool inherits = !port.axis.empty() && same != step_->inputs.end();
            signature.outputs.push_back(type_at(
                port, inherits ? inputs[same - step_->inputs.begin()].axes[0].name : port.axis));
        }
        return signature;
    }

    std::unique_ptr<Call> prepare(const Signature& signature,
                                  const Function& function) const override {
        return std::make_unique<StepCall>(step_, signature, function.device);
    }

   private:
    std::shared_ptr<const StepDefinition> step_;
};

}  // namespace

Port Port::like(std::string name, const Type& column, std::string axis) {
    if (!column.is_open()) return {std::move(name), column.dtype, "", {}, column.axes};
    return {std::move(name),
            column.dtype,
            std::move(axis),
            {},
            Axes(column.axes.begin() + 1, column.axes.end())};
}

TransformationPtr step(StepDefinition definition) {
    if (definition.inputs.empty() || definition.outputs.empty())
        throw WiringError("a step needs at least one input and one output.");
    return std::make_shared<Step>(std::make_shared<const StepDefinition>(std::move(definition)));
}

const StepDefinition* definition_of_step(const Transformation& transformation) {
    const auto* found = dynamic_cast<const Step*>(&transformation);
    return found ? &found->step() : nullptr;
}

StepCall::StepCall(std::shared_ptr<const StepDefinition> definition, Signature signature,
                   Device device)
    : definition_(std::move(definition)),
      signature_(std::move(signature)),
      device_(device),
      code_(definition_->code + shared_code()) {
    if (device == Device::cpu) return;
    for (const FunctorCode& functor : code_) kernels_.emplace_back(functor.source());
}

Index StepCall::input_rows(std::size_t input) const {
    const Type& type = signature_.inputs[input];
    if (definition_->inputs[input].axis.empty()) return 1;
    return type.is_open() ? inputs_[input]->size() / type.row_size() : type.axes[0].size;
}

void StepCall::note_length(const Port& port, const Type& type, Index rows) {
    if (port.axis.empty()) {
        if (rows == 1) return;
        throw EvaluationError(text(quote(port.name), " has one row, not ", rows, "."));
    }
    for (const Length& known : lengths_) {
        if (known.port->axis != port.axis) continue;
        if (known.rows == rows) return;
        throw EvaluationError(text(quote(known.port->name), " has ", known.rows, " rows along ",
                                   quote(known.type->axes[0].name), ", but ", quote(port.name),
                                   " has ", rows, ". They must be columns of one table."));
    }
    lengths_.push_back({&port, &type, rows});
}

void StepCall::run_on(std::span<GpuArray* const> inputs, std::span<GpuArray> outputs) {
    if (!scratch_) scratch_ = Scratch::of_this_thread(device_);
    scratch_->reset();
    inputs_ = inputs;
    outputs_ = outputs;
    lengths_.clear();
    written_.assign(outputs.size(), false);
    for (std::size_t k = 0; k < inputs.size(); ++k)
        note_length(definition_->inputs[k], signature_.inputs[k], input_rows(k));
    try {
        Work work(*this);
        definition_->run(work);
    } catch (const RowError& error) {
        for (const Length& known : lengths_) {
            if (known.port->axis == error.axis)
                throw RowError(known.type->axes[0].name, error.row, error.cause);
        }
        throw;
    }
    for (std::size_t k = 0; k < outputs.size(); ++k) {
        if (written_[k]) continue;
        throw EvaluationError(
            text("its step did not write the output ", quote(definition_->outputs[k].name), "."));
    }
}

}  // namespace gna
